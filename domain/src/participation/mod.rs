//! A challenge's participants, its waiting list and its awarded points. This aggregate has the same id as the
//! challenge.

mod event;
mod rules;
#[cfg(test)]
mod tests;

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, handled_by_deciding};
use serde::{Deserialize, Serialize};

pub use event::{ParticipationChange, ParticipationEvent, SignUps};

use crate::challenge::{ChallengeStatus, ChallengeTerms, SignUp};
use crate::time::{Day, Moment};
use crate::{ChallengeId, Invalid, PlaceId, Refusal, UserId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Participation {
    slots: Option<u32>,
    /// The participants, each with the day on which they got their slot.
    joined: OrdMap<UserId, Day>,
    awards: OrdMap<UserId, (Day, u32)>,
    /// The waiting list: `tickets` is indexed by user, and `queue` is in order. A new ticket is higher than all others.
    tickets: OrdMap<UserId, u64>,
    queue: OrdMap<u64, UserId>,
    is_void: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ParticipantStatus {
    Joined,
    Waiting,
}

/// What the challenge allows at the moment of a command.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub place_id: PlaceId,
    pub sign_up: SignUp,
    pub has_started: bool,
    pub points: u32,
    pub now: Moment,
}

impl Conditions {
    pub fn new(place_id: PlaceId, terms: &ChallengeTerms, now: Moment) -> Self {
        let has_started = terms.status(now.at) != ChallengeStatus::Upcoming;
        Self { place_id, sign_up: terms.sign_up(now.at), has_started, points: terms.points, now }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ParticipationAction {
    /// Sets the number of slots, and gives free slots to the waiting list. `None` keeps the number but still gives out
    /// free slots, which is needed when sign-up has reopened.
    SetSlots(Option<u32>),
    Join {
        user_id: UserId,
        waitlist: bool,
    },
    Leave(UserId),
    Record {
        user_id: UserId,
        completed: bool,
    },
    /// Sent together with the challenge's cancellation.
    Void,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ParticipationError {
    #[error("every slot is taken; send \"waitlist\": true to wait for one")]
    Full,
    #[error("the waiting list holds {0} people, and is full")]
    WaitlistFull(usize),
    #[error("sign-up has not opened yet")]
    SignupNotOpen,
    #[error("sign-up has closed, or the venue has")]
    SignupClosed,
    #[error("this challenge was cancelled")]
    Cancelled,
    #[error("the slots cannot be cut below those taken, which are {0}")]
    SlotsBelowTaken(usize),
    #[error("you have completed this challenge, so you cannot leave it")]
    AlreadyCompleted,
    #[error("a result can be recorded only once the challenge has started")]
    NotStarted,
    #[error("this user has no slot in this challenge")]
    NotJoined,
    #[error("at most {0} people can complete one challenge")]
    TooManyResults(usize),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<ParticipationError> for Refusal {
    fn from(error: ParticipationError) -> Self {
        match error {
            ParticipationError::Invalid(invalid) => invalid.into(),
            rule => Self::rule(rule),
        }
    }
}

impl Participation {
    pub fn slots(&self) -> u32 {
        self.slots.unwrap_or(0)
    }

    pub fn is_void(&self) -> bool {
        self.is_void
    }

    fn leave_queue(&mut self, user_id: UserId) {
        if let Some(ticket) = self.tickets.remove(&user_id) {
            self.queue.remove(&ticket);
        }
    }
}

impl Decide for Participation {
    type Id = ChallengeId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, (action, conditions): Self::Command) -> Result<Vec<ParticipationEvent>, ParticipationError> {
        let changes = match action {
            ParticipationAction::Void => self.void(),
            _ if self.is_void => return Err(ParticipationError::Cancelled),
            ParticipationAction::SetSlots(slots) => self.set_slots(slots, conditions)?,
            ParticipationAction::Join { user_id, waitlist } => self.join(user_id, waitlist, conditions)?,
            ParticipationAction::Leave(user_id) => self.leave(user_id, conditions)?,
            ParticipationAction::Record { user_id, completed } => self.record(user_id, completed, conditions)?,
        };
        let Conditions { place_id, now: Moment { at, day }, .. } = conditions;
        Ok(changes.into_iter().map(|change| ParticipationEvent { change, place_id, at, day }).collect())
    }
}

impl Aggregate for Participation {
    const TYPE: &'static str = "participation";
    type Command = (ParticipationAction, Conditions);
    type Event = ParticipationEvent;
    type Error = ParticipationError;
    handled_by_deciding!();

    fn apply(&mut self, ParticipationEvent { change, day, .. }: ParticipationEvent) {
        match change {
            ParticipationChange::SlotsSet { slots } => self.slots = Some(slots),
            ParticipationChange::ParticipantJoined { user_id } => _ = self.joined.insert(user_id, day),
            ParticipationChange::ParticipantWaitlisted { user_id } => {
                let ticket = self.queue.get_max().map_or(0, |(last, _)| last + 1);
                self.tickets.insert(user_id, ticket);
                self.queue.insert(ticket, user_id);
            }
            ParticipationChange::ParticipantsMovedUp { user_ids } => {
                for user_id in user_ids {
                    self.leave_queue(user_id);
                    self.joined.insert(user_id, day);
                }
            }
            ParticipationChange::ParticipantLeft { user_id, .. } => {
                self.leave_queue(user_id);
                self.joined.remove(&user_id);
            }
            ParticipationChange::PointsAwarded { user_id, points } => _ = self.awards.insert(user_id, (day, points)),
            ParticipationChange::PointsTakenBack { user_ids, .. } => {
                user_ids.iter().for_each(|user_id| _ = self.awards.remove(user_id));
            }
            ParticipationChange::SignUpsVoided { .. } => self.is_void = true,
        }
    }
}
