//! Keeps the sorted sets, and the inboxes that stand beside them.

use plaza_domain::AnyEvent;
use plaza_domain::account::AccountEvent;
use plaza_domain::post::PostEvent;
use plaza_infra::projection::{RedisAnswers, RedisCommands, RedisModel, Spec};
use plaza_infra::{Error, Result};
use uuid::Uuid;

use super::Tie;
use crate::Event;

/// Each id with its position.
pub(super) type Members = Vec<(Uuid, i64)>;

pub(super) struct Sets;

pub(super) fn members(stored: Vec<(String, i64)>) -> Result<Members> {
    let members = stored.into_iter().map(|(id, position)| Some((id.parse().ok()?, position)));
    members.collect::<Option<_>>().ok_or_else(|| Error::Unusable("a set is damaged; replay follows".into()))
}

impl RedisModel<AnyEvent> for Sets {
    const SPEC: Spec = Spec { name: "follows", version: 1, follows: &["follow", "like", "post", "account"] };

    fn apply(events: &[&Event], _: RedisAnswers, commands: &mut RedisCommands) -> Result<()> {
        let hex = |id: Uuid| id.simple().to_string();
        for Event { position, event, .. } in events {
            if let Some((tie, (user, other), holds)) = Tie::changed(event) {
                for (tie, user, other) in
                    [(tie, user, other)].into_iter().chain(tie.reverse().map(|tie| (tie, other, user)))
                {
                    match holds {
                        true => commands.push("ZADD", tie.key(user), (position, hex(other))),
                        false => commands.push("ZREM", tie.key(user), hex(other)),
                    }
                }
                if tie == Tie::Following {
                    commands.push("DEL", format_args!("cache:inbox:{}", user.simple()), None::<&str>);
                }
            }
            match event {
                AnyEvent::Post(id, PostEvent::PostPublished(post)) => {
                    commands.push("POST", "", (hex(post.author_id.0), hex(id.0), position));
                }
                AnyEvent::Post(_, PostEvent::PostRestored { shown: true, .. }) => {
                    commands.push("SET", "cache:since", (position, "XX"));
                }
                AnyEvent::Account(id, AccountEvent::AccountErased) => commands.push("FORGET", "", hex(id.0)),
                _ => {}
            }
        }
        Ok(())
    }
}
