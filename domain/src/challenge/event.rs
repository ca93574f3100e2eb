//! What happens to a challenge.

use plaza_eventsourcing::domain_event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ChallengeStatus, ChallengeTerms, SignUp};
use crate::place::PlaceDetails;
use crate::time::Time;
use crate::{PlaceId, Point};

/// What a challenge shows of its place, and is found by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Venue {
    pub name: String,
    pub category: String,
    pub district: Option<String>,
    pub address: Option<String>,
    pub point: Option<Point>,
}

impl From<&PlaceDetails> for Venue {
    fn from(place: &PlaceDetails) -> Self {
        let [name, category] = [&place.name, &place.category].map(String::clone);
        let district = place.known_district().map(str::to_owned);
        Self { name, category, district, address: place.address.clone(), point: place.point }
    }
}

/// The whole of a challenge. Every event gives it as it is afterwards, so that a consumer needs no other event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scheduled {
    pub place_id: PlaceId,
    /// `null` while the place is closed.
    pub venue: Option<Venue>,
    pub terms: ChallengeTerms,
    pub status: ChallengeStatus,
    /// When participants are to hear that it starts soon, if that is still to come.
    pub remind_at: Option<Time>,
}

impl Scheduled {
    /// Returns the status at the given time. It can be ahead of the stored status until the next event is written.
    pub fn status_at(&self, now: Time) -> ChallengeStatus {
        if self.status == ChallengeStatus::Cancelled { self.status } else { self.terms.status(now) }
    }

    pub fn is_open_to_join(&self, now: Time) -> bool {
        self.status != ChallengeStatus::Cancelled && self.venue.is_some() && self.terms.sign_up(now) == SignUp::Open
    }

    /// Returns the next time at which the challenge is due for an event: its reminder, its start or its end.
    pub fn due_at(&self) -> Option<Time> {
        match self.status {
            ChallengeStatus::Upcoming => self.reminder().or(Some(self.terms.starts_at)),
            ChallengeStatus::Running => Some(self.terms.ends_at),
            ChallengeStatus::Ended | ChallengeStatus::Cancelled => None,
        }
    }

    /// Returns the time of the reminder. There is no reminder while the place is closed.
    pub(super) fn reminder(&self) -> Option<Time> {
        self.remind_at.filter(|_| self.venue.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChallengeEvent {
    #[serde(flatten)]
    pub change: ChallengeChange,
    #[serde(flatten)]
    pub challenge: Box<Scheduled>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ChallengeChange {
    /// A place announced a challenge. It has a `participation` aggregate with the same id.
    ChallengeCreated,
    /// Its terms were replaced, as a whole.
    ChallengeChanged,
    /// Its place was edited, closed or reopened.
    ChallengeVenueChanged,
    /// Its start is near.
    ChallengeStartingSoon,
    /// Its start has passed.
    ChallengeStarted,
    /// Its end has passed.
    ChallengeEnded,
    /// The challenge will not take place, or does not count.
    ChallengeCancelled,
}

impl From<&ChallengeEvent> for &'static str {
    fn from(event: &ChallengeEvent) -> Self {
        event.change.into()
    }
}

domain_event!(ChallengeEvent);
