//! An order's state for people: what its buyer can do with it now.

use plaza_domain::order::OrderStatus;
use plaza_domain::time::Time;

use super::OrderView;

/// Unlike the status, the state takes the time, refunds and disputes into account. A code is accepted exactly while its
/// order is [`Self::Ready`].
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OrderState {
    ToPay,
    /// The buyer has paid in a way that takes time.
    Paying,
    NotYetValid,
    Ready,
    Lapsed,
    /// All that was left of the price is on its way back.
    Refunding,
    /// The order was refunded, but the money has come back and is still owed.
    Owed,
    Disputed,
    Redeemed,
    Refunded,
    Voided,
    Cancelled,
    Expired,
    Test,
}

impl OrderView {
    pub fn state(&self, now: Time) -> OrderState {
        let standing = &self.standing;
        let rights = self.rights.unwrap_or_default();
        match self.status.parse().unwrap_or(OrderStatus::Cancelled) {
            _ if self.is_test => OrderState::Test,
            OrderStatus::Pending if self.delayed.iter().flatten().any(|(_, is_on_way)| *is_on_way) => {
                OrderState::Paying
            }
            OrderStatus::Pending => OrderState::ToPay,
            OrderStatus::Paid if standing.is_disputed => OrderState::Disputed,
            OrderStatus::Paid if self.amount > 0 && standing.value <= 0 => OrderState::Refunding,
            OrderStatus::Paid if rights.valid_from.is_some_and(|from| now < from) => OrderState::NotYetValid,
            OrderStatus::Paid if rights.valid_until.is_some_and(|until| now >= until) => OrderState::Lapsed,
            OrderStatus::Paid => OrderState::Ready,
            OrderStatus::Refunded if standing.debts.iter().any(|debt| debt.failed > 0) => OrderState::Owed,
            OrderStatus::Refunded if !standing.debts.is_empty() => OrderState::Refunding,
            OrderStatus::Refunded => OrderState::Refunded,
            OrderStatus::Redeemed => OrderState::Redeemed,
            OrderStatus::Voided => OrderState::Voided,
            OrderStatus::Cancelled => OrderState::Cancelled,
            OrderStatus::Expired => OrderState::Expired,
        }
    }
}
