//! Disputes: a buyer's bank questions a payment, and may take its money back.

use super::placed::Steps;
use super::{Dispute, DisputeStatusUpdate, OrderChange, OrderError};
use crate::{Money, PaymentId};

const MAX_DISPUTES: usize = 100;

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
