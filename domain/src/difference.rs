//! A disagreement between a provider's daily bill and the log. It stays open until finance has dealt with it.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::time::{Day, Time};
use crate::{DifferenceId, Money, OrderId, PaymentId, RefundId, Refusal, UserId, pair};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DifferenceKind {
    /// The bill has a payment that no order has started, or a refund of one. A restore can cause this.
    Unknown,
    /// The bill has a payment or a refund of an order, and the log lacked it. Plaza takes it in.
    Unrecorded,
    AmountDiffers,
    /// One side has a refund as made, and the other as failed.
    StatusDiffers,
    /// The money went to another account than the one that Plaza asked for.
    AccountDiffers,
    /// The log has a payment or a refund that no bill shows.
    NotInBill,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub kind: DifferenceKind,
    pub provider: String,
    /// The merchant's own account, if the payment did not go to the site's.
    pub account: Option<String>,
    pub bill_day: Day,
    pub order_id: Option<OrderId>,
    pub payment_id: PaymentId,
    /// Set if the difference is about a refund of that payment.
    pub refund_id: Option<RefundId>,
    /// The provider's own number for the payment.
    pub transaction: Option<String>,
    pub billed: Option<Money>,
    pub logged: Option<Money>,
}

impl DifferenceKind {
    /// The id derives from what differs, so that matching a bill again finds nothing twice.
    pub fn id(self, payment_id: PaymentId, refund_id: Option<RefundId>) -> DifferenceId {
        pair::of_bytes(refund_id.map_or(payment_id.0, Uuid::from).as_bytes(), <&str>::from(self).as_bytes())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Difference {
    is_found: bool,
    is_resolved: bool,
}

/// Each event is also the command that asks for it. A repeated command gives no event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum DifferenceEvent {
    /// A provider's bill and the log disagree.
    DifferenceFound { finding: Finding, at: Time },
    /// Finance has dealt with that. Without `by`, a later bill has shown what was missing.
    DifferenceResolved { by: Option<UserId>, at: Time },
}

domain_event!(DifferenceEvent);

impl Difference {
    pub fn is_open(&self) -> bool {
        self.is_found && !self.is_resolved
    }
}

impl Decide for Difference {
    type Id = DifferenceId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, event: DifferenceEvent) -> Result<Vec<DifferenceEvent>, Refusal> {
        let is_new = match event {
            DifferenceEvent::DifferenceFound { .. } => !self.is_found,
            DifferenceEvent::DifferenceResolved { .. } if !self.is_found => {
                return Err(Refusal::NotFound("difference"));
            }
            DifferenceEvent::DifferenceResolved { .. } => !self.is_resolved,
        };
        Ok(Vec::from_iter(is_new.then_some(event)))
    }
}

impl Aggregate for Difference {
    const TYPE: &'static str = "difference";
    type Command = DifferenceEvent;
    type Event = DifferenceEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: DifferenceEvent) {
        match event {
            DifferenceEvent::DifferenceFound { .. } => self.is_found = true,
            DifferenceEvent::DifferenceResolved { .. } => self.is_resolved = true,
        }
    }
}
