//! The projection that maintains the sorted sets and the feeds' inboxes in Redis.

use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::follow::Follow;
use plaza_domain::like::Like;
use plaza_domain::post::{Post, PostEvent};
use plaza_eventsourcing::projection::{RedisAnswers, RedisCommands, RedisModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, aggregates, events_of};
use uuid::Uuid;

use super::Relationship;

events_of!(Subscribed: Account, Post);

/// Each id with its position.
pub(super) type Members = Vec<(Uuid, i64)>;

pub(super) struct Sets;

pub(super) fn members(stored: Vec<(String, i64)>) -> Result<Members> {
    let members = stored.into_iter().map(|(id, position)| Some((id.parse().ok()?, position)));
    members.collect::<Option<_>>().ok_or_else(|| Error::Unusable("a set is damaged; replay follows".into()))
}

impl RedisModel for Sets {
    const SPEC: Spec = Spec { name: "follows", version: 1, aggregates: aggregates![Follow, Like, Post, Account] };

    fn apply(events: &[&Recorded], _: RedisAnswers, commands: &mut RedisCommands) -> Result<()> {
        let hex = |id: Uuid| id.simple().to_string();
        for Recorded { position, event, .. } in events {
            if let Some((relationship, (user, other), holds)) = Relationship::changed(event) {
                for (relationship, user, other) in [(relationship, user, other)]
                    .into_iter()
                    .chain(relationship.reverse().map(|relationship| (relationship, other, user)))
                {
                    match holds {
                        true => commands.push("ZADD", relationship.key(user), (position, hex(other))),
                        false => commands.push("ZREM", relationship.key(user), hex(other)),
                    }
                }
                if relationship == Relationship::Following {
                    commands.push("DEL", format_args!("cache:inbox:{}", user.simple()), None::<&str>);
                }
            }
            match Subscribed::of(event) {
                Subscribed::Post(id, PostEvent::PostPublished(post)) => {
                    commands.push("POST", "", (hex(post.author_id.0), hex(id.0), position));
                }
                Subscribed::Post(_, PostEvent::PostRestored { shown: true, parent_id: None, .. }) => {
                    commands.push("SET", "cache:since", (position, "XX"));
                }
                Subscribed::Account(id, AccountEvent::AccountErased) => commands.push("FORGET", "", hex(id.0)),
                _ => {}
            }
        }
        Ok(())
    }
}
