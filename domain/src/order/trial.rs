//! Orders that were made with play money, and what becomes of them when the site takes real money.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::placed::Steps;
use super::{OrderChange, OrderError, OrderStatus, Payment, Placed};

/// The kind of money that a provider handles. The modes are ordered from the lowest, `Sandbox`, to the highest, `Live`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
pub enum PaymentMode {
    Sandbox,
    /// A real provider's test mode.
    Test,
    Live,
}

impl PaymentMode {
    pub const SANDBOX_PROVIDER: &str = "sandbox";

    /// The prefix that Plaza gives to the references of a provider's test mode, unless the provider has its own.
    pub const TEST_PREFIX: &str = "test_";

    /// Returns the mode that a checkout's reference shows. Stripe's references have their own prefix in test mode.
    pub fn of_reference(reference: &str) -> Self {
        if reference.starts_with("cs_test_") || reference.starts_with(Self::TEST_PREFIX) {
            Self::Test
        } else {
            Self::Live
        }
    }
}

impl Payment {
    /// `None` if the provider never opened a checkout, in which case no money can arrive.
    fn mode(&self) -> Option<PaymentMode> {
        match self.provider.as_str() {
            PaymentMode::SANDBOX_PROVIDER => Some(PaymentMode::Sandbox),
            _ => self.reference.as_deref().map(PaymentMode::of_reference),
        }
    }
}

impl Placed {
    /// Whether this order was made in a lower payment mode than the site's. This is true even before the order is
    /// marked as a test.
    pub fn is_test_for(&self, site: PaymentMode) -> bool {
        let deciding = self.payments.iter().filter(|payment| self.ledger.paying.is_none_or(|id| id == payment.id));
        let mut modes = deciding.filter_map(Payment::mode).peekable();
        self.is_test || (modes.peek().is_some() && modes.all(|mode| mode < site))
    }

    pub fn require_real(&self, site: PaymentMode) -> Result<(), OrderError> {
        if self.is_test_for(site) { Err(OrderError::TestOrder) } else { Ok(()) }
    }
}

impl Steps {
    pub fn mark_if_test(&mut self, site: PaymentMode) -> Result<(), OrderError> {
        if !self.order.is_test_for(site) {
            return Ok(());
        }
        if self.order.status == OrderStatus::Pending {
            self.take(OrderChange::OrderCancelled);
        }
        let counts_as_sale = matches!(self.order.status, OrderStatus::Paid | OrderStatus::Redeemed);
        let paid_on = self.order.paid_on.filter(|_| counts_as_sale);
        self.take(OrderChange::OrderMarkedAsTest { paid_on, returns_unit: self.order.held_units > 0 });
        Ok(())
    }
}
