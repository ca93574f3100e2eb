//! Play money: a payment arrives when someone says so, and a refund always succeeds.

use async_trait::async_trait;
use plaza_domain::order::Refund;

use super::{Checkout, PaymentProvider, ProviderError, RefundProgress};

pub struct Sandbox {
    /// The site's address, without a slash at the end.
    pub public_url: String,
}

impl Sandbox {
    pub const NAME: &str = "sandbox";
}

#[async_trait]
impl PaymentProvider for Sandbox {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn checkout(&self, checkout: Checkout) -> Result<String, ProviderError> {
        Ok(format!("{}/v1/payments/sandbox/{}", self.public_url, checkout.payment_id))
    }

    async fn refund(&self, _: Refund) -> Result<RefundProgress, ProviderError> {
        Ok(RefundProgress::Confirmed)
    }
}
