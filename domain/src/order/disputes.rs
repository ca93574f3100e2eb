//! Disputes: a buyer's bank questions a payment, and may take its money back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::placed::Steps;
use super::{DisputeStatusUpdate, OrderChange, OrderError};
use crate::{DisputeId, Money, PaymentId};

const MAX_DISPUTES: usize = 100;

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

impl Steps {
    pub(super) fn take_in_disputes(
        &mut self,
        payment_id: PaymentId,
        reports: Vec<DisputeStatusUpdate>,
    ) -> Result<(), OrderError> {
        for DisputeStatusUpdate { id, amount, status } in reports {
            let received = self.order.left(payment_id)?;
            let known = self.order.ledger.disputes();
            match known.iter().find(|dispute| dispute.id == id) {
                Some(dispute) if dispute.status >= status => continue,
                None if known.len() >= MAX_DISPUTES => return Err(OrderError::TooManyDisputes(MAX_DISPUTES)),
                _ => {}
            }
            let dispute = Dispute { id, payment_id, money: Money { amount, ..received }, status };
            self.take(OrderChange::OrderDisputeChanged { dispute });
        }
        Ok(())
    }
}
