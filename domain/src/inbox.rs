//! Which notifications one user has read. Notifications are derived from other events, and each is identified by the
//! position of its event.

use cqrs_es::Aggregate;
use imbl::OrdSet;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::time::Time;
use crate::{NotificationId, Refusal, UserId};

const SEAL_BITS: u32 = 30;
const SEAL: u128 = (1 << SEAL_BITS) - 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inbox {
    read_through: i64,
    read_since: OrdSet<i64>,
}

#[derive(Clone, Copy, Debug)]
pub enum MarkRead {
    One(i64),
    Through(i64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum InboxEvent {
    /// A user read their notification of the event at this position.
    NotificationRead { position: i64 },
    /// The user read all their notifications up to this position.
    NotificationsRead { through: i64 },
}

domain_event!(InboxEvent);

/// A notification's id is a UUIDv7. It holds the time and position of the event, and part of a keyed hash of these and
/// the user. So a command can check who owns a notification without a read model.
impl NotificationId {
    pub const ENCRYPTION_PURPOSE: &str = "notification";

    /// `digest` is the site's keyed hash.
    pub fn new(user: UserId, at: Time, position: i64, digest: impl Fn(&[&[u8]]) -> u128) -> Self {
        let millis = at.timestamp_millis() as u128;
        let position_bits = position as u128;
        let unsigned = millis << 80 | 7 << 76 | (position_bits >> 32 & 0xfff) << 64 | 2 << 62;
        Self::signed(user, unsigned | (position_bits & 0xffff_ffff) << SEAL_BITS, digest)
    }

    /// Returns the position of the notification's event, if the notification belongs to this user.
    pub fn position_for(self, user: UserId, digest: impl Fn(&[&[u8]]) -> u128) -> Option<i64> {
        let bits = self.0.as_u128();
        let position = (bits >> 64 & 0xfff) << 32 | bits >> SEAL_BITS & 0xffff_ffff;
        (Self::signed(user, bits & !SEAL, digest) == self).then_some(position as i64)
    }

    fn signed(user: UserId, unsigned: u128, digest: impl Fn(&[&[u8]]) -> u128) -> Self {
        Self(Uuid::from_u128(unsigned | digest(&[user.0.as_bytes(), &unsigned.to_be_bytes()]) & SEAL))
    }
}

impl Decide for Inbox {
    type Id = UserId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: MarkRead) -> Result<Vec<InboxEvent>, Refusal> {
        Ok(match command {
            MarkRead::One(position) if position > self.read_through && !self.read_since.contains(&position) => {
                vec![InboxEvent::NotificationRead { position }]
            }
            MarkRead::Through(through) if through > self.read_through => {
                vec![InboxEvent::NotificationsRead { through }]
            }
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Inbox {
    const TYPE: &'static str = "inbox";
    type Command = MarkRead;
    type Event = InboxEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: InboxEvent) {
        match event {
            InboxEvent::NotificationRead { position } => drop(self.read_since.insert(position)),
            InboxEvent::NotificationsRead { through } => {
                self.read_through = through;
                self.read_since = self.read_since.range(through + 1..).copied().collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, id};

    #[test]
    fn an_id_is_a_uuid_v7_that_gives_its_position_only_to_its_user() {
        let digest =
            |parts: &[&[u8]]| parts.concat().iter().fold(0, |sum, byte| sum * 31 % 1_000_003 + u128::from(*byte));
        for position in [1, 1 << 32, (1 << 44) - 1] {
            let made = NotificationId::new(id(1), at(0), position, digest);

            assert_eq!(made.0.get_timestamp().unwrap().to_unix().0 as i64, at(0).timestamp());
            assert_eq!([id(1), id(2)].map(|user| made.position_for(user, digest)), [Some(position), None]);
        }
    }
}
