//! One user's role at one place.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caller, Invalid, PlaceId, Refusal, Role, StaffId, UserId};

/// Each may do what the one before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum StaffRole {
    /// Can only redeem codes.
    Cashier,
    Staff,
    Owner,
}

impl StaffRole {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        typed.trim().parse().map_err(|_| Invalid::new("role", "must be owner, staff or cashier"))
    }

    /// Returns the caller's role at a place if it is known without a lookup. That is so for an admin, an API key and a
    /// suspended person. The outer `None` means that the role must be looked up.
    pub fn evident(caller: Caller, place: PlaceId) -> Option<Option<Self>> {
        match caller.key_of {
            Some(own) => Some((own == place).then_some(Self::Owner)),
            None if caller.is_suspended => Some(None),
            None => (caller.role == Role::Admin).then_some(Some(Self::Owner)),
        }
    }

    /// Checks that `holds`, the caller's role, is this role or a higher one.
    pub fn admit(self, holds: Option<Self>) -> Result<(), Refusal> {
        match self {
            _ if holds >= Some(self) => Ok(()),
            Self::Cashier => Err(Refusal::Forbidden("someone who works at this place, or an admin")),
            Self::Staff => Err(Refusal::Forbidden("this place's staff or an admin")),
            Self::Owner => Err(Refusal::Forbidden("this place's owner or an admin")),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Staff {
    role: Option<StaffRole>,
}

#[derive(Clone, Copy, Debug)]
pub struct SetStaff {
    pub place_id: PlaceId,
    pub user_id: UserId,
    pub role: Option<StaffRole>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum StaffEvent {
    /// A user got a role at a place, or another one.
    StaffAppointed { place_id: PlaceId, user_id: UserId, role: StaffRole },
    /// The person no longer has a role at the place.
    StaffRemoved { place_id: PlaceId, user_id: UserId },
}

domain_event!(StaffEvent);

impl Staff {
    pub fn role(&self) -> Option<StaffRole> {
        self.role
    }
}

impl Decide for Staff {
    type Id = StaffId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetStaff { place_id, user_id, role }: SetStaff) -> Result<Vec<StaffEvent>, Refusal> {
        Ok(match role {
            same if same == self.role => Vec::new(),
            Some(role) => vec![StaffEvent::StaffAppointed { place_id, user_id, role }],
            None => vec![StaffEvent::StaffRemoved { place_id, user_id }],
        })
    }
}

impl Aggregate for Staff {
    const TYPE: &'static str = "staff";
    type Command = SetStaff;
    type Event = StaffEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: StaffEvent) {
        self.role = if let StaffEvent::StaffAppointed { role, .. } = event { Some(role) } else { None };
    }
}
