//! What the pages derive from an order: its labels, its debts, and the actions that it allows.

use plaza_api::queries::orders::{self, OrderRedemption};

use crate::views::WithPlace;
use crate::visit::Visit;

pub(crate) type Order = WithPlace<orders::Order>;

impl Order {
    /// Returns the codes of the labels that describe the order: its state, and then what the state does not say.
    pub fn tags(&self) -> Vec<&str> {
        let money = match self.state {
            "test" | "owed" | "refunding" => None,
            _ if self.has_failed_refund() => Some("owed"),
            _ if self.is_being_refunded() => Some("refund_under_way"),
            _ if self.is_partly_refunded() => Some("partly_refunded"),
            _ => None,
        };
        let dispute = (self.disputed && !["test", "disputed"].contains(&self.state)).then_some("disputed");
        [Some(self.state), dispute, money].into_iter().flatten().collect()
    }

    fn is_partly_refunded(&self) -> bool {
        (self.is_unused() || self.state == "redeemed") && self.unrefunded_amount < self.amount
    }

    /// Returns how often the order's page is refreshed, in milliseconds. Staff, a provider or the passing of time can
    /// change an order without a notification.
    pub fn poll_ms(&self) -> u32 {
        if self.status == "pending" || self.is_being_refunded() { 2000 } else { 10_000 }
    }

    pub fn is_being_refunded(&self) -> bool {
        !self.test && self.refunds.iter().any(|refund| refund.status == "requested")
    }

    pub fn has_failed_refund(&self) -> bool {
        self.owed.iter().any(|debt| debt.failed_amount > 0)
    }

    /// Formats all the money that is owed to the buyer, with one amount for each currency.
    pub fn owed_text(&self, visit: &Visit) -> String {
        Vec::from_iter(self.owed.iter().map(|debt| visit.money(&debt.amount, &debt.currency))).join(" + ")
    }

    /// Formats the money that is owed because a refund has failed, with one amount for each currency.
    pub fn failed_text(&self, visit: &Visit) -> String {
        let failed = self.owed.iter().filter(|debt| debt.failed_amount > 0);
        Vec::from_iter(failed.map(|debt| visit.money(&debt.failed_amount, &debt.currency))).join(" + ")
    }

    /// Whether the voucher is paid and still has a value, even if it is outside its validity.
    pub fn is_unused(&self) -> bool {
        matches!(self.state, "ready" | "not_yet_valid" | "lapsed")
    }

    /// Whether the refund of the whole remaining amount has failed. The buyer may then use the voucher instead, which
    /// cancels the debt.
    pub fn use_cancels_debt(&self) -> bool {
        self.state == "ready" && self.failed_refund_amount > 0 && self.failed_refund_amount >= self.unrefunded_amount
    }

    /// Whether staff may refund the order. A bank's inquiry does not prevent a refund, but a dispute in which the bank
    /// has taken the money does.
    pub fn staff_may_refund(&self) -> bool {
        let is_taken = self.disputed && self.disputes.iter().any(|it| matches!(it.status, "open" | "lost"));
        let has_rest = match self.status.as_str() {
            "paid" | "redeemed" => self.amount == 0 || self.unrefunded_amount > 0,
            "voided" => self.unrefunded_amount > 0,
            _ => false,
        };
        has_rest && !self.test && !is_taken
    }

    /// Returns the redemptions that have not been undone, oldest first.
    pub fn uses(&self) -> impl Iterator<Item = &OrderRedemption> {
        self.redemptions.iter().filter(|redemption| redemption.undone_at.is_none())
    }

    pub fn can_undo_redemptions(&self) -> bool {
        matches!(self.status.as_str(), "paid" | "redeemed") && !self.test
    }
}
