//! Boards in Redis.
//!
//! A board is a sorted set. A member is a prefix followed by an id. The earlier a score was reached, the higher the
//! prefix is, which orders members with equal scores. The hash `<board>:members` holds each id's prefix and standing.

use std::sync::Arc;

use plaza_eventsourcing::projection::{RedisAnswers, RedisCommands, RedisModel, RedisProjection, Spec};
use plaza_eventsourcing::{Error, Recorded, Result};
use uuid::Uuid;

use super::scoring::{AGGREGATES, Board, scored};
use super::standing::Standing;
use super::{Entry, ranked};

const PREFIX_CHARS: usize = 12;
/// Lua limits how many arguments a script can pass to one command.
const MEMBERS_PER_COMMAND: usize = 1000;

/// Reads boards from Redis. Each result comes with the position at which it was read.
#[derive(Clone)]
pub(super) struct Sets(pub Arc<RedisProjection<Self>>);

impl Sets {
    pub async fn range(&self, board: Board, first: i64, count: i64) -> Result<(i64, Vec<Entry>)> {
        let mut read = RedisCommands::default();
        read.push("ZREVRANGE", board, (first, first + count - 1, "WITHSCORES"));
        let (position, mut answers) = self.0.read(read).await?;
        Ok((position, entries(first, answers.pop().unwrap_or_default())?))
    }

    pub async fn around(&self, board: Board, id: Uuid, count: i64) -> Result<(i64, Vec<Entry>)> {
        let mut read = RedisCommands::default();
        read.push("ZREVAROUND", board, (field(&id), count));
        let (position, mut answers) = self.0.read::<Vec<redis::Value>>(read).await?;
        let answer = redis::Value::Array(answers.pop().unwrap_or_default());
        let (first, members) = redis::from_redis_value(answer).map_err(|_| damaged())?;
        Ok((position, entries(first, members)?))
    }
}

fn entries(first: i64, members: Vec<(String, i64)>) -> Result<Vec<Entry>> {
    let scores = members.iter().map(|(member, score)| Some((member.get(PREFIX_CHARS..)?.parse().ok()?, *score)));
    Ok(ranked(first, scores.collect::<Option<_>>().ok_or_else(damaged)?))
}

fn damaged() -> Error {
    Error::Unusable("a board is damaged; replay leaderboards".into())
}

fn field(id: &Uuid) -> String {
    id.simple().to_string()
}

fn push<T: redis::ToRedisArgs>(commands: &mut RedisCommands, command: &str, key: &str, members: &[T]) {
    members.chunks(MEMBERS_PER_COMMAND).for_each(|chunk| commands.push(command, key, chunk));
}

impl RedisModel for Sets {
    const SPEC: Spec = Spec { name: "leaderboards", version: 1, aggregates: AGGREGATES };

    fn reads(events: &[&Recorded], commands: &mut RedisCommands) {
        for (board, members) in scored(events) {
            push(commands, "HMGET", &format!("{board}:members"), &Vec::from_iter(members.keys().map(field)));
        }
    }

    fn apply(events: &[&Recorded], read: RedisAnswers, commands: &mut RedisCommands) -> Result<()> {
        let mut read = read.into_iter().flatten();
        for (board, members) in scored(events) {
            let (mut old, mut new, mut gone, mut stored) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for ((id, steps), before) in members.iter().zip(&mut read) {
                let field = field(id);
                let before = before.as_deref().map(|it| it.split_once(' ').ok_or_else(damaged)).transpose()?;
                old.extend(before.map(|(prefix, _)| format!("{prefix}{field}")));
                let standing = steps.after(before.map_or(Ok(Standing::default()), |(_, it)| Standing::parse(it))?);
                let Some((score, since)) = standing.top() else {
                    gone.push(field);
                    continue;
                };
                let prefix = format!("{:0PREFIX_CHARS$x}", (1 << (4 * PREFIX_CHARS)) - since);
                new.push((score, format!("{prefix}{field}")));
                stored.push((field, format!("{prefix} {standing}")));
            }
            let set = board.to_string();
            let hash = format!("{board}:members");
            push(commands, "ZREM", &set, &old);
            push(commands, "ZADD", &set, &new);
            push(commands, "HDEL", &hash, &gone);
            push(commands, "HSET", &hash, &stored);
        }
        Ok(())
    }
}
