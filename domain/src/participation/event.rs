//! What happens to a challenge's slots, waiting list and points.

use plaza_eventsourcing::domain_event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::{Day, Time};
use crate::{PlaceId, UserId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParticipationEvent {
    #[serde(flatten)]
    pub change: ParticipationChange,
    pub place_id: PlaceId,
    /// When the command was given, by the clock of the node that took it.
    pub at: Time,
    /// The same as a date in the site's time zone.
    pub day: Day,
}

/// How many of the participants got their slot on one day.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SignUps {
    pub day: Day,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ParticipationChange {
    /// A challenge got its slots, or another number of them.
    SlotsSet { slots: u32 },
    /// Someone took a free slot.
    ParticipantJoined { user_id: UserId },
    /// Someone found none, and went to the end of the waiting list.
    ParticipantWaitlisted { user_id: UserId },
    /// The first on the waiting list got slots, in this order.
    ParticipantsMovedUp { user_ids: Vec<UserId> },
    /// Someone gave up the slot that they got on `joined_on`. Without that, they left the waiting list.
    ParticipantLeft { user_id: UserId, joined_on: Option<Day> },
    /// Staff recorded that someone completed it.
    PointsAwarded { user_id: UserId, points: u32 },
    /// Each of these users lost what they were awarded, by a corrected result or a cancellation.
    PointsTakenBack { user_ids: Vec<UserId>, points: u32, awarded_on: Day },
    /// The challenge was cancelled, so its sign-ups no longer count.
    SignUpsVoided { sign_ups: Vec<SignUps> },
}

impl From<&ParticipationEvent> for &'static str {
    fn from(event: &ParticipationEvent) -> Self {
        (&event.change).into()
    }
}

domain_event!(ParticipationEvent);
