//! The status of one payment, as a provider sends it in a callback or in answer to an inquiry.
//!
//! The status of a payment or a refund only moves forward through the variants of its enum. So an update that is late
//! or repeated changes nothing, and updates give the same result in any order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DisputeId, Money, PaymentId, RefundId};

#[derive(Clone, Debug, PartialEq)]
pub struct PaymentStatusUpdate {
    pub payment_id: PaymentId,
    /// The merchant's own account, if the payment is not to the site's. It must be the one that Plaza asked for.
    pub account: Option<String>,
    /// The provider's id for the checkout.
    pub reference: Option<String>,
    pub status: PaymentStatus,
    /// The amount received, if the payment is paid. `None` from a provider that always takes the requested amount.
    pub received: Option<Money>,
    /// Some or all of the payment's refunds.
    pub refunds: Vec<RefundStatusUpdate>,
    /// Some or all of the payment's disputes.
    pub disputes: Vec<DisputeStatusUpdate>,
}

impl PaymentStatusUpdate {
    pub fn new(payment_id: PaymentId, status: PaymentStatus) -> Self {
        Self {
            payment_id,
            account: None,
            reference: None,
            status,
            received: None,
            refunds: Vec::new(),
            disputes: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentStatus {
    Open,
    /// The buyer has done their part, and the money is on its way.
    Processing,
    Closed,
    Paid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RefundStatusUpdate {
    pub id: RefundId,
    /// In the payment's currency.
    pub amount: i64,
    pub status: RefundStatus,
    /// The provider's code for the reason why the refund failed.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefundStatus {
    Requested,
    Confirmed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DisputeStatusUpdate {
    pub id: DisputeId,
    /// In the payment's currency.
    pub amount: i64,
    pub status: DisputeStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    pub id: DisputeId,
    pub payment_id: PaymentId,
    #[serde(flatten)]
    pub money: Money,
    pub status: DisputeStatus,
}

/// A dispute only moves down this list, so the order in which its notifications arrive does not matter.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DisputeStatus {
    /// The bank is asking questions, and has taken nothing.
    Inquiry,
    /// The inquiry ended without a dispute.
    Dropped,
    /// The bank holds the money until it has decided.
    Open,
    /// The buyer keeps the money.
    Lost,
    /// The money has come back.
    Won,
}

impl DisputeStatus {
    pub fn takes_money(self) -> bool {
        matches!(self, Self::Open | Self::Lost)
    }

    pub fn stops_voucher(self) -> bool {
        self.takes_money() || self == Self::Inquiry
    }
}
