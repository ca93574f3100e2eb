//! What a provider says of one payment, in a notice or when it is asked.
//!
//! A payment and a refund each only move on through the variants of their status. A report that is late, repeated or
//! out of order therefore changes nothing, and any order of reports has the same end.

use serde::{Deserialize, Serialize};

use super::DisputeStatus;
use crate::{DisputeId, Money, PaymentId, RefundId};

#[derive(Clone, Debug, PartialEq)]
pub struct PaymentStatusUpdate {
    pub payment_id: PaymentId,
    /// The provider's name for its checkout.
    pub reference: Option<String>,
    pub status: PaymentStatus,
    /// What arrived, if it is paid. `None` from a provider that only ever takes what was asked.
    pub received: Option<Money>,
    /// Any of its refunds.
    pub refunds: Vec<RefundStatusUpdate>,
    /// Any of its disputes.
    pub disputes: Vec<DisputeStatusUpdate>,
}

impl PaymentStatusUpdate {
    pub fn new(payment_id: PaymentId, status: PaymentStatus) -> Self {
        Self { payment_id, reference: None, status, received: None, refunds: Vec::new(), disputes: Vec::new() }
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
    /// The provider's code for why it failed.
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
