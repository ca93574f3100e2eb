//! What the pages conclude from an order.

use plaza_api::queries::orders::{self, OrderRedemption};

use crate::views::WithPlace;
use crate::visit::Visit;

pub(crate) type Order = WithPlace<orders::Order>;

impl Order {
    /// The codes of the labels that describe the order. The status is left out where it would mislead: an order is not
    /// "refunded" while money is owed, and not "ready to use" while the till would refuse it.
    pub fn tags(&self) -> Vec<&str> {
        if self.test {
            return vec!["test"];
        }
        let shows_status = match self.status.as_str() {
            "paid" => self.is_usable(),
            "refunded" => self.owed.is_empty(),
            _ => true,
        };
        let has_failed = self.has_failed_refund();
        let tags = [
            shows_status.then_some(self.status.as_str()),
            self.disputed.then_some("disputed"),
            has_failed.then_some("owed"),
            (!has_failed && self.is_being_refunded()).then_some("refunding"),
        ];
        tags.into_iter().flatten().collect()
    }

    /// The tag that gives the ticket its colour.
    pub fn main_tag(&self) -> &str {
        self.tags().first().copied().unwrap_or(&self.status)
    }

    pub fn is_being_refunded(&self) -> bool {
        !self.test && self.refunds.iter().any(|refund| refund.status == "requested")
    }

    pub fn has_failed_refund(&self) -> bool {
        self.owed.iter().any(|debt| debt.failed_amount > 0)
    }

    /// All that is owed, as text.
    pub fn owed_text(&self, visit: &Visit) -> String {
        Vec::from_iter(self.owed.iter().map(|debt| visit.money(&debt.amount, &debt.currency))).join(" + ")
    }

    /// What failed refunds have left owing, as text.
    pub fn failed_text(&self, visit: &Visit) -> String {
        let failed = self.owed.iter().filter(|debt| debt.failed_amount > 0);
        Vec::from_iter(failed.map(|debt| visit.money(&debt.failed_amount, &debt.currency))).join(" + ")
    }

    /// Whether the till takes the order's code, during its validity.
    pub fn is_usable(&self) -> bool {
        self.status == "paid" && !self.test && !self.disputed && (self.amount == 0 || self.unrefunded_amount > 0)
    }

    /// Whether the whole refund has failed, so that the buyer may use the voucher instead.
    pub fn use_cancels_debt(&self) -> bool {
        self.is_usable() && self.failed_refund_amount > 0 && self.failed_refund_amount >= self.unrefunded_amount
    }

    /// A bank's inquiry does not prevent a refund, but a dispute that has taken the money does.
    pub fn staff_may_refund(&self) -> bool {
        let is_taken = self.disputed && self.disputes.iter().any(|it| matches!(it.status, "open" | "lost"));
        let has_rest = match self.status.as_str() {
            "paid" | "redeemed" => self.amount == 0 || self.unrefunded_amount > 0,
            "voided" => self.unrefunded_amount > 0,
            _ => false,
        };
        has_rest && !self.test && !is_taken
    }

    pub fn redemption_to_undo(&self) -> Option<&OrderRedemption> {
        self.redemptions.last().filter(|last| last.undone_at.is_none() && self.status == "redeemed" && !self.test)
    }
}
