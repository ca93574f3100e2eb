//! A sports challenge at a place. Its participants are kept in a separate aggregate,
//! [`Participation`](crate::participation::Participation).

mod event;
mod terms;
#[cfg(test)]
mod tests;

use chrono::{SubsecRound, TimeDelta};
use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, handled_by_deciding};
use serde::{Deserialize, Serialize};

pub use event::{ChallengeChange, ChallengeEvent, Scheduled, Venue};
pub use terms::{ChallengeEdit, ChallengeStatus, ChallengeTerms, SignUp};

use crate::time::Time;
use crate::{ChallengeId, Invalid, PlaceId, Refusal};

const REMIND_BEFORE: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Challenge {
    scheduled: Option<Box<Scheduled>>,
}

#[derive(Clone, Debug)]
pub struct ChallengeCommand {
    pub action: ChallengeAction,
    /// The challenge's place as it is now. `None` if the place is closed.
    pub venue: Option<Venue>,
    pub now: Time,
}

#[derive(Clone, Debug)]
pub enum ChallengeAction {
    Create {
        place_id: PlaceId,
        terms: ChallengeTerms,
    },
    Change(ChallengeTerms),
    Cancel,
    /// Brings the challenge up to date with the current time and with any change to its place.
    Review,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChallengeError {
    #[error("there is no such challenge")]
    NotFound,
    #[error("this challenge exists already")]
    AlreadyExists,
    #[error("this challenge was cancelled")]
    Cancelled,
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<ChallengeError> for Refusal {
    fn from(error: ChallengeError) -> Self {
        match error {
            ChallengeError::NotFound => Self::NotFound("challenge"),
            ChallengeError::Invalid(invalid) => invalid.into(),
            rule => Self::rule(rule),
        }
    }
}

impl Challenge {
    pub fn scheduled(&self) -> Result<&Scheduled, ChallengeError> {
        self.scheduled.as_deref().ok_or(ChallengeError::NotFound)
    }
}

/// Returns when to remind the participants. A challenge that is announced at short notice sends its reminder halfway to
/// its start, so that people have had time to join.
fn remind_at(starts_at: Time, now: Time) -> Option<Time> {
    (now < starts_at).then(|| (starts_at - REMIND_BEFORE.min((starts_at - now) / 2)).trunc_subsecs(3))
}

/// A working copy of a challenge, with the events that one command has produced so far.
struct Steps {
    challenge: Scheduled,
    events: Vec<ChallengeEvent>,
}

impl Steps {
    fn take(&mut self, change: ChallengeChange, step: impl FnOnce(&mut Scheduled)) {
        let before = self.challenge.clone();
        step(&mut self.challenge);
        if self.challenge != before {
            self.events.push(ChallengeEvent { change, challenge: self.challenge.clone().into() });
        }
    }

    fn change(&mut self, terms: ChallengeTerms, now: Time) {
        self.take(ChallengeChange::ChallengeChanged, |challenge| {
            if terms != challenge.terms {
                let is_moved = terms.starts_at != challenge.terms.starts_at;
                let pending = if is_moved { remind_at(terms.starts_at, now) } else { challenge.remind_at };
                challenge.status = terms.status(now);
                challenge.remind_at = pending.filter(|_| now < terms.starts_at);
                challenge.terms = terms;
            }
        });
    }

    /// The status only moves forward, whatever this node's clock says.
    fn pass_time(&mut self, now: Time) {
        use ChallengeStatus::{Ended, Running, Upcoming};
        let due = self.challenge.terms.status(now);
        if due == Upcoming && self.challenge.reminder().is_some_and(|at| at <= now) {
            self.take(ChallengeChange::ChallengeStartingSoon, |challenge| challenge.remind_at = None);
        }
        for (status, change) in [(Running, ChallengeChange::ChallengeStarted), (Ended, ChallengeChange::ChallengeEnded)]
        {
            if self.challenge.status < status && status <= due {
                self.take(change, |challenge| (challenge.status, challenge.remind_at) = (status, None));
            }
        }
    }
}

impl Decide for Challenge {
    type Id = ChallengeId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: ChallengeCommand) -> Result<Vec<ChallengeEvent>, ChallengeError> {
        let ChallengeCommand { action, venue, now } = command;
        if let (None, ChallengeAction::Create { place_id, terms }) = (&self.scheduled, &action) {
            let place_id = *place_id;
            let terms = terms.clone().cleaned()?;
            let status = terms.status(now);
            let remind_at = remind_at(terms.starts_at, now);
            let challenge = Scheduled { place_id, venue, terms, status, remind_at }.into();
            return Ok(vec![ChallengeEvent { change: ChallengeChange::ChallengeCreated, challenge }]);
        }
        let mut steps = Steps { challenge: self.scheduled()?.clone(), events: Vec::new() };
        steps.take(ChallengeChange::ChallengeVenueChanged, |challenge| challenge.venue = venue);
        match action {
            ChallengeAction::Create { .. } => return Err(ChallengeError::AlreadyExists),
            ChallengeAction::Change(_) if steps.challenge.status == ChallengeStatus::Cancelled => {
                return Err(ChallengeError::Cancelled);
            }
            ChallengeAction::Change(terms) => steps.change(terms.cleaned()?, now),
            ChallengeAction::Cancel => steps.take(ChallengeChange::ChallengeCancelled, |challenge| {
                challenge.status = ChallengeStatus::Cancelled;
                challenge.remind_at = None;
            }),
            ChallengeAction::Review => steps.pass_time(now),
        }
        Ok(steps.events)
    }
}

impl Aggregate for Challenge {
    const TYPE: &'static str = "challenge";
    type Command = ChallengeCommand;
    type Event = ChallengeEvent;
    type Error = ChallengeError;
    handled_by_deciding!();

    fn apply(&mut self, event: ChallengeEvent) {
        self.scheduled = Some(event.challenge);
    }
}
