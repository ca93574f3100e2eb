//! An order's refunds and redemptions, from the events that its row keeps.

use std::collections::BTreeMap;

use plaza_domain::order::{OrderChange, OrderEvent, Refund, RefundOrigin, RefundStatus, Surplus};
use plaza_domain::time::{Day, Time};
use plaza_domain::{RedemptionId, UserId};
use serde::{Deserialize, Serialize};

use super::OrderView;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    at: Time,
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

#[derive(Clone, Copy, Debug)]
pub struct RedemptionView {
    pub id: RedemptionId,
    pub at: Time,
    pub by: UserId,
    pub undone: Option<(Time, UserId)>,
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
                | OrderRedeemed { .. }
                | OrderRedemptionUndone { .. }
        );
        is_kept.then(|| Self { at: event.at, day: event.day, change: event.change.clone() })
    }
}

impl OrderView {
    /// Returns the order's refunds and its redemptions, both oldest first.
    pub fn refunds_and_redemptions(&self) -> (Vec<RefundView>, Vec<RedemptionView>) {
        let mut refunds = Vec::<RefundView>::new();
        let mut redemptions = Vec::<RedemptionView>::new();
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
                OrderChange::OrderRedeemed { by, redemption_id, .. } => {
                    let id = redemption_id.unwrap_or(RedemptionId(self.id.0));
                    redemptions.push(RedemptionView { id, at, by, undone: None });
                }
                OrderChange::OrderRedemptionUndone { by, .. } => {
                    redemptions.last_mut().into_iter().for_each(|last| last.undone = Some((at, by)))
                }
                _ => {}
            }
        }
        (refunds, redemptions)
    }
}
