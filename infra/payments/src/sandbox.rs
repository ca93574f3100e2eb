//! Play money: a payment arrives when someone says so, and a refund always succeeds.

use async_trait::async_trait;
use plaza_domain::order::{
    Payment, PaymentMode, PaymentStatus, PaymentStatusUpdate, Refund, RefundStatus, RefundStatusUpdate,
};

use super::{Checkout, Opened, Payer, PaymentProvider, Prompt, ProviderError, Urgency};

pub struct Sandbox {
    /// The site's address, without a slash at the end.
    pub public_url: String,
}

impl Sandbox {
    pub const NAME: &str = PaymentMode::SANDBOX_PROVIDER;
}

#[async_trait]
impl PaymentProvider for Sandbox {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn mode(&self) -> PaymentMode {
        PaymentMode::Sandbox
    }

    async fn checkout(&self, checkout: &Checkout, _: &Payer) -> Result<Opened, ProviderError> {
        Ok(Opened {
            prompt: Prompt::Page(format!("{}/checkout/{}", self.public_url, checkout.payment_id)),
            reference: None,
        })
    }

    async fn inquire(&self, payment: &Payment, _: bool, _: Urgency) -> Result<PaymentStatusUpdate, ProviderError> {
        Ok(PaymentStatusUpdate::new(payment.id, PaymentStatus::Open))
    }

    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError> {
        let refunds = vec![RefundStatusUpdate {
            id: refund.id,
            amount: refund.money.amount,
            status: RefundStatus::Confirmed,
            reason: None,
        }];
        Ok(PaymentStatusUpdate { refunds, ..PaymentStatusUpdate::new(payment.id, PaymentStatus::Paid) })
    }
}
