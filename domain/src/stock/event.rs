//! What happens to a voucher's stock, and to those who wait for it.

use plaza_eventsourcing::domain_event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pick, Quota};
use crate::event_fields::{is_one, one};
use crate::time::Day;
use crate::{OrderId, UserId};

/// How someone came to get a unit without buying it at that moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Award {
    Draw,
    WaitingList,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum StockEvent {
    /// A voucher's sales began to be counted.
    StockOpened(Quota),
    /// The whole stock or the limit changed.
    StockChanged(Quota),
    /// The round of a recurring sale that opened on this date began. No unit is taken, and nobody waits.
    StockRenewed { round: Day },
    /// An order took units. If `awarded`, they went to the next person in the draw, or on the waiting list.
    StockReserved {
        user_id: UserId,
        order_id: OrderId,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        quantity: u32,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        awarded: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pick: Option<Pick>,
    },
    /// An order gave units back, because it ended unpaid or they were refunded.
    StockReleased {
        user_id: UserId,
        order_id: OrderId,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        quantity: u32,
        /// Whether they were sold in an earlier round. The present round's stock does not get them.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        of_past_round: bool,
    },
    /// The units will be given out by a draw. `commitment` is the SHA-256 of its seed.
    DrawOpened { commitment: String },
    /// Someone entered the draw. Tickets are numbered from 1, and a person who enters again keeps theirs.
    DrawEntered { user_id: UserId, ticket: u32 },
    /// Entries have closed. The seed and the number of tickets decide the order of all entrants.
    DrawHeld { seed: String, tickets: u32 },
    /// Someone waits for a unit, behind everyone who waits already.
    WaitingListJoined { user_id: UserId },
    /// The entrant left the draw or the waiting list, or deleted their account.
    EntryWithdrawn { user_id: UserId },
    /// Their turn came and they got nothing: they had withdrawn, or they hold as many units as one person may.
    EntrySkipped {
        user_id: UserId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pick: Option<Pick>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        withdrawn: bool,
    },
}

domain_event!(StockEvent);
