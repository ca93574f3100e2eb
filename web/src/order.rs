//! An order as the API answers it, and what the pages conclude from that.

use plaza_domain::Currency;
use plaza_domain::time::Time;
use serde::Deserialize;
use uuid::Uuid;

use crate::views::Place;
use crate::visit::Visit;

#[derive(Deserialize)]
pub(crate) struct Order {
    pub id: Uuid,
    pub user_id: Uuid,
    pub voucher_id: Uuid,
    pub place_id: Uuid,
    pub title: String,
    pub status: String,
    pub test: bool,
    pub disputed: bool,
    pub amount: i64,
    pub currency: Currency,
    pub refunded_amount: i64,
    pub unrefunded_amount: i64,
    pub owed: Vec<Debt>,
    pub failed_refund_amount: i64,
    pub refund_retry_at: Option<Time>,
    pub cancellation_fee: Option<i64>,
    pub redemption_code: Option<String>,
    pub created_at: Time,
    pub pay_by: Time,
    pub paid_at: Option<Time>,
    pub redeemed_at: Option<Time>,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    pub refundable: bool,
    pub refunds: Vec<Refund>,
    pub redemptions: Vec<Redemption>,
    pub disputes: Vec<Dispute>,
    #[serde(skip)]
    pub place: Option<Place>,
}

#[derive(Deserialize)]
pub(crate) struct Debt {
    pub amount: i64,
    pub failed_amount: i64,
    pub currency: Currency,
}

#[derive(Deserialize)]
pub(crate) struct Refund {
    pub amount: i64,
    pub currency: Currency,
    pub status: String,
    pub origin: String,
    pub reason: Option<String>,
    pub requested_at: Time,
}

#[derive(Deserialize)]
pub(crate) struct Redemption {
    pub id: Uuid,
    pub undone_at: Option<Time>,
}

#[derive(Deserialize)]
pub(crate) struct Dispute {
    pub amount: i64,
    pub currency: Currency,
    pub status: String,
}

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
        let is_taken = self.disputed && self.disputes.iter().any(|it| matches!(it.status.as_str(), "open" | "lost"));
        let has_rest = match self.status.as_str() {
            "paid" | "redeemed" => self.amount == 0 || self.unrefunded_amount > 0,
            "voided" => self.unrefunded_amount > 0,
            _ => false,
        };
        has_rest && !self.test && !is_taken
    }

    pub fn redemption_to_undo(&self) -> Option<&Redemption> {
        self.redemptions.last().filter(|last| last.undone_at.is_none() && self.status == "redeemed" && !self.test)
    }
}
