//! The events that an order's row keeps, and its refunds.

use std::collections::BTreeMap;

use plaza_domain::order::{OrderChange, OrderEvent, Refund, RefundOrigin, RefundStatus, Surplus};
use plaza_domain::time::{Day, Time};
use serde::{Deserialize, Serialize};

use super::OrderView;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub at: Time,
    pub day: Day,
    pub change: OrderChange,
}

#[derive(Clone, Debug)]
pub struct RefundView {
    pub refund: Refund,
    pub origin: RefundOrigin,
    /// Set if the order could not take the payment that is refunded.
    pub surplus: Option<Surplus>,
    pub status: RefundStatus,
    pub reason: Option<String>,
    pub requested_at: Time,
}

impl Entry {
    pub fn of(event: &OrderEvent) -> Option<Self> {
        use OrderChange::*;
        let is_kept = matches!(
            event.change,
            OrderRefundRequested { .. }
                | OrderRefundConfirmed { .. }
                | OrderRefundFailed { .. }
                | OrderRefundResubmitted { .. }
                | OrderSurplusReceived { .. }
                | OrderRefunded { .. }
                | OrderDisputeChanged { .. }
                | OrderVoided { .. }
                | OrderMarkedAsTest { .. }
                | OrderUnitsReturned { .. }
                | OrderRedeemed { .. }
                | OrderRedemptionUndone { .. }
        );
        is_kept.then(|| Self { at: event.at, day: event.day, change: event.change.clone() })
    }
}

impl OrderView {
    /// Returns the order's refunds, oldest first.
    pub fn refunds(&self) -> Vec<RefundView> {
        let mut refunds = Vec::<RefundView>::new();
        let mut surpluses = BTreeMap::new();
        for Entry { at, change, .. } in self.history.iter().flatten().cloned() {
            let mut end = |refund: Refund, status, reason: Option<String>| {
                refunds
                    .iter_mut()
                    .filter(|view| view.refund.id == refund.id)
                    .for_each(|view| (view.status, view.reason) = (status, reason.clone()));
            };
            match change {
                OrderChange::OrderRefundConfirmed { refund } => end(refund, RefundStatus::Confirmed, None),
                OrderChange::OrderRefundResubmitted { refund } => end(refund, RefundStatus::Requested, None),
                OrderChange::OrderRefundFailed { refund, reason, .. } => end(refund, RefundStatus::Failed, reason),
                OrderChange::OrderRefundRequested { refund, origin, .. } => {
                    refunds.push(RefundView {
                        refund,
                        origin,
                        surplus: surpluses.get(&refund.payment_id.0).copied(),
                        status: RefundStatus::Requested,
                        reason: None,
                        requested_at: at,
                    });
                }
                OrderChange::OrderSurplusReceived { payment_id, reason, .. } => {
                    surpluses.insert(payment_id.0, reason);
                }
                _ => {}
            }
        }
        refunds
    }
}
