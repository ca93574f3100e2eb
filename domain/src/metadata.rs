//! Who caused an event, and why: the metadata beside every payload.

use std::fmt;

use plaza_eventsourcing::{EventMetadata, TraceParent};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use uuid::Uuid;

use crate::{Duty, PlaceId, Role, UserId};

/// Someone who is signed in, or a place's API key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The user's id. For an API key, this is the key's id.
    pub id: UserId,
    pub role: Role,
    /// For an API key, its place. The key counts as that place's owner, on the routes that its scopes allow.
    pub key_of: Option<PlaceId>,
    /// A suspended person has no role, on the site or at any place.
    pub is_suspended: bool,
    /// Whether the account has a phone number. Every stored number has been verified.
    pub has_phone: bool,
    /// Whether the account's role on the site is on hold until its owner sets up an authenticator app.
    pub needs_totp: bool,
}

impl Caller {
    pub fn new(id: UserId, role: Role) -> Self {
        Self { id, role, key_of: None, is_suspended: false, has_phone: false, needs_totp: false }
    }

    pub fn suspended(id: UserId) -> Self {
        Self { is_suspended: true, ..Self::new(id, Role::User) }
    }

    pub fn actor(self) -> Actor {
        if self.key_of.is_some() { Actor::Key(self.id.0) } else { Actor::User(self.id) }
    }

    pub fn has(self, duty: Duty) -> bool {
        self.role.has(duty)
    }

    /// Whether this caller may see and act on what belongs to `owner`.
    pub fn may_act_for(self, owner: UserId) -> bool {
        self.id == owner || self.role == Role::Admin
    }
}

/// Who gave a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    User(UserId),
    /// An API key.
    Key(Uuid),
    /// Someone at the command line.
    Operator,
    /// A payment provider, by name.
    Provider(&'static str),
    /// A reactor, by name.
    Reactor(&'static str),
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(id) => write!(formatter, "user:{id}"),
            Self::Key(id) => write!(formatter, "key:{id}"),
            Self::Operator => formatter.write_str("operator"),
            Self::Provider(name) => write!(formatter, "provider:{name}"),
            Self::Reactor(name) => write!(formatter, "reactor:{name}"),
        }
    }
}

/// The origin of a command. It is stored for ever, so it holds nothing that a caller can choose freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub actor: Actor,
    /// The id of the request or run that started the chain of events.
    pub correlation_id: Uuid,
    /// The position of the event that led to this command, if an event did.
    pub event_position: Option<i64>,
    /// The ids of the trace and of the span that the command is part of, if it is traced.
    pub trace: Option<TraceParent>,
}

impl Metadata {
    /// Returns the metadata of a command that no event has caused.
    pub fn new(actor: Actor, correlation_id: Uuid) -> Self {
        Self { actor, correlation_id, event_position: None, trace: None }
    }
}

impl EventMetadata for Metadata {
    fn trace(&self) -> Option<TraceParent> {
        self.trace
    }

    /// This covers the usual command, a user's untraced request. Its values are ids, which need no escaping.
    fn to_json(&self) -> Option<String> {
        let Self { actor: Actor::User(user), event_position: None, trace: None, .. } = self else { return None };
        let mut buffers = [Uuid::encode_buffer(); 2];
        let [user_text, request_text] = &mut buffers;
        let user = user.0.hyphenated().encode_lower(user_text);
        let request = &*self.correlation_id.hyphenated().encode_lower(request_text);
        Some(
            [r#"{"actor":"user:"#, user, r#"","correlation_id":""#, request, r#"","causation_id":""#, request, r#""}"#]
                .concat(),
        )
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("actor", &format_args!("{}", self.actor))?;
        map.serialize_entry("correlation_id", &self.correlation_id)?;
        match self.event_position {
            Some(position) => map.serialize_entry("causation_id", &format_args!("{position}"))?,
            None => map.serialize_entry("causation_id", &self.correlation_id)?,
        }
        if let Some(trace) = &self.trace {
            map.serialize_entry("traceparent", trace)?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_metadata_is_written_directly_just_as_it_is_serialized() {
        let metadata = Metadata::new(Actor::User(UserId(Uuid::from_u128(1))), Uuid::from_u128(2));

        assert_eq!(metadata.to_json(), serde_json::to_string(&metadata).ok());
    }
}
