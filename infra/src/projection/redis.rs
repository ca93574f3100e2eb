//! Read models in Redis. Each generation has its own prefix, and one script does every operation atomically.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use redis::{AsyncCommands, FromRedisValue, Script, ToRedisArgs};

use super::{Generation, Generations, Projection, Spec};
use crate::feed::{Recorded, Selection};
use crate::log::Checkpoint;
use crate::{Error, Redis, Result, Timed};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redis.lua")));

pub trait RedisModel<E>: Send + Sync {
    const SPEC: Spec;

    fn apply(events: &[&Recorded<E>], commands: &mut RedisCommands) -> Result<()>;
}

/// Commands on one generation's keys, which are named without their prefix.
#[derive(Debug, Default)]
pub struct RedisCommands(Vec<Vec<u8>>);

impl RedisCommands {
    pub fn push(&mut self, command: &str, key: impl std::fmt::Display, arguments: impl ToRedisArgs) {
        let arguments = arguments.to_redis_args();
        self.0.extend([arguments.len().to_string(), command.to_owned(), key.to_string()].map(String::into_bytes));
        self.0.extend(arguments);
    }
}

pub struct RedisProjection<M> {
    redis: Redis,
    meta_key: String,
    model: std::marker::PhantomData<M>,
}

impl<M> RedisProjection<M> {
    pub fn new<E>(redis: Redis) -> Self
    where
        M: RedisModel<E>,
    {
        Self { meta_key: redis.key(format_args!("read:{}", M::SPEC.name)), redis, model: std::marker::PhantomData }
    }

    /// The live generation's answer to each command.
    pub async fn read<T: FromRedisValue>(&self, commands: RedisCommands) -> Result<Vec<T>> {
        let answers: Option<Vec<redis::Value>> = self.run("read", commands.0).await?;
        let parse = |answer| T::from_redis_value(answer).map_err(|error| Error::Unusable(error.to_string()));
        answers.ok_or(Error::Building)?.into_iter().map(parse).collect()
    }

    async fn run<T: FromRedisValue + Send>(&self, operation: &str, arguments: impl ToRedisArgs) -> Result<T> {
        let mut invocation = SCRIPT.key(&self.meta_key);
        invocation.arg(operation).arg(arguments).invoke_async(&mut self.redis.connection()).timed().await
    }

    async fn meta(&self) -> Result<HashMap<String, String>> {
        self.redis.connection().hgetall(&self.meta_key).timed().await
    }

    /// Deletes the keys of generations that have been replaced or discarded.
    async fn sweep(&self) -> Result<()> {
        let meta = self.meta().await?;
        let last: i64 = meta.get("last").and_then(|last| last.parse().ok()).unwrap_or(0);
        let prefix = format!("{}:", self.meta_key);
        let is_old = |key: &String| {
            let number = key.strip_prefix(&prefix).and_then(|rest| rest.split(':').next()).unwrap_or_default();
            !meta.contains_key(number) && number.parse::<i64>().is_ok_and(|number| number <= last)
        };
        let (mut connection, mut cursor) = (self.redis.connection(), 0_u64);
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(2000);
            let (next, mut keys): (u64, Vec<String>) = scan.query_async(&mut connection).timed().await?;
            keys.retain(is_old);
            if !keys.is_empty() {
                connection.unlink::<_, ()>(keys).timed().await?;
            }
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }
}

fn state(version: i32, Checkpoint { position, commit_id }: Checkpoint) -> String {
    format!("{version} {position} {commit_id}")
}

/// A generation that is marked dirty counts as lost.
fn generation(meta: &HashMap<String, String>, role: &str) -> Option<Generation> {
    let number = meta.get(role)?;
    let mut state = meta.get(number)?.split(' ');
    let version = state.next()?.parse().ok()?;
    let checkpoint = Checkpoint { position: state.next()?.parse().ok()?, commit_id: state.next()?.parse().ok()? };
    Some(Generation { number: number.parse().ok()?, version, checkpoint })
}

#[async_trait]
impl<E: Send + Sync, M: RedisModel<E>> Projection<E> for RedisProjection<M> {
    fn spec(&self) -> Spec {
        M::SPEC
    }

    async fn generations(&self) -> Result<Generations> {
        let meta = self.meta().await?;
        Ok(Generations { live: generation(&meta, "live"), next: generation(&meta, "next") })
    }

    async fn begin(&self) -> Result<()> {
        self.redis.check().await?;
        self.run::<()>("begin", state(M::SPEC.version, Checkpoint::default())).await?;
        self.sweep().await
    }

    async fn apply(&self, generation: Generation, selection: &Selection<'_, E>) -> Result<bool> {
        let mut commands = RedisCommands::default();
        M::apply(&selection.events, &mut commands)?;
        let [from, to] = [generation.checkpoint, selection.end].map(|checkpoint| state(generation.version, checkpoint));
        self.run("apply", (generation.number, from, to, commands.0)).await
    }

    async fn hold_live(&self, duration: Duration) -> Result<()> {
        self.run("hold", duration.as_millis() as u64).await
    }

    async fn promote(&self, number: i64) -> Result<bool> {
        let promoted = self.run("promote", number).await?;
        if promoted {
            self.sweep().await?;
        }
        Ok(promoted)
    }

    async fn discard(&self, number: i64) -> Result<()> {
        self.run::<()>("discard", number).await?;
        self.sweep().await
    }
}
