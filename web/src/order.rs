//! What the pages derive from an order: its labels, its debts, and the actions that it allows.

use plaza_api::queries::orders::{self, OrderRedemption};

use crate::views::WithPlace;
use crate::visit::Visit;

pub(crate) type Order = WithPlace<orders::Order>;

impl Order {
    /// Returns the codes of the labels that describe the order. The status is left out if it would mislead: an order is
    /// not shown as "refunded" while money is owed, or as "ready to use" while its code would be refused.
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

    /// Returns the tag that decides the colour of the order's card.
    pub fn main_tag(&self) -> &str {
        self.tags().first().copied().unwrap_or(&self.status)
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

    /// Whether the order's code can be redeemed. This does not check the order's validity period.
    pub fn is_usable(&self) -> bool {
        self.status == "paid" && !self.test && !self.disputed && (self.amount == 0 || self.unrefunded_amount > 0)
    }

    /// Whether the refund of the whole remaining amount has failed. The buyer may then use the voucher instead, which
    /// cancels the debt.
    pub fn use_cancels_debt(&self) -> bool {
        self.is_usable() && self.failed_refund_amount > 0 && self.failed_refund_amount >= self.unrefunded_amount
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

    pub fn redemption_to_undo(&self) -> Option<&OrderRedemption> {
        self.redemptions.last().filter(|last| last.undone_at.is_none() && self.status == "redeemed" && !self.test)
    }
}
