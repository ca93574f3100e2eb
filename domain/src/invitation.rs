//! An invitation to work at a place. It can be accepted once. A phone number that it is meant for is not in the log.

use chrono::TimeDelta;
use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::staff::StaffRole;
use crate::time::Time;
use crate::{InvitationId, PlaceId, Refusal, UserId};

pub const VALID_FOR: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub place_id: PlaceId,
    pub role: StaffRole,
    pub inviter_id: UserId,
    pub expires_at: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invitation {
    offer: Option<Offer>,
    accepted_by: Option<UserId>,
    is_withdrawn: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum InvitationCommand {
    Create(Offer),
    Accept { user_id: UserId, now: Time },
    Withdraw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum InvitationEvent {
    /// An owner or an admin invited someone to work at a place.
    InvitationCreated(Offer),
    /// A user accepted it.
    InvitationAccepted { place_id: PlaceId, user_id: UserId },
    /// The invitation can no longer be accepted.
    InvitationWithdrawn { place_id: PlaceId },
}

domain_event!(InvitationEvent);

impl Invitation {
    pub fn offer(&self) -> Result<Offer, Refusal> {
        self.offer.ok_or(Refusal::NotFound("invitation"))
    }
}

impl Decide for Invitation {
    type Id = InvitationId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: InvitationCommand) -> Result<Vec<InvitationEvent>, Refusal> {
        let is_open = self.accepted_by.is_none() && !self.is_withdrawn;
        Ok(match command {
            InvitationCommand::Create(offer) => vec![InvitationEvent::InvitationCreated(offer)],
            InvitationCommand::Accept { user_id, .. } if self.accepted_by == Some(user_id) => Vec::new(),
            InvitationCommand::Accept { user_id, now } => match self.offer()? {
                Offer { place_id, expires_at, .. } if is_open && now < expires_at => {
                    vec![InvitationEvent::InvitationAccepted { place_id, user_id }]
                }
                _ => return Err(Refusal::NotFound("invitation")),
            },
            InvitationCommand::Withdraw => Vec::from_iter(
                is_open.then_some(InvitationEvent::InvitationWithdrawn { place_id: self.offer()?.place_id }),
            ),
        })
    }
}

impl Aggregate for Invitation {
    const TYPE: &'static str = "invitation";
    type Command = InvitationCommand;
    type Event = InvitationEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: InvitationEvent) {
        match event {
            InvitationEvent::InvitationCreated(offer) => self.offer = Some(offer),
            InvitationEvent::InvitationAccepted { user_id, .. } => self.accepted_by = Some(user_id),
            InvitationEvent::InvitationWithdrawn { .. } => self.is_withdrawn = true,
        }
    }
}
