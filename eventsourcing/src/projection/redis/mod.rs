//! Read models in Redis. Each generation has its own prefix, and one script does every operation atomically.

mod check;
mod with_fallback;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use redis::{AsyncCommands, FromRedisValue, Script, ToRedisArgs};

pub use with_fallback::RedisWithFallback;

use super::{Generation, Generations, Progress, Projection, Spec};
use crate::log::Checkpoint;
use crate::subscription::{Reader, Selection};
use crate::{Differences, Error, Recorded, Redis, Result, Timed};

/// The prefix of keys that do not derive from the log alone, and are therefore not compared with it.
const CACHE: &str = "cache:";

/// Defines a read model in Redis, by the commands that events cause.
pub trait RedisModel: Send + Sync {
    /// The name, the version and the subscription of the read model.
    const SPEC: Spec;

    /// Adds the commands that read what [`Self::apply`] must know of the state before these events. Each command must
    /// return a list of strings.
    fn reads(_events: &[&Recorded], _commands: &mut RedisCommands) {}

    /// Adds the commands that apply a batch of events. They run atomically, together with the move of the checkpoint.
    /// `read` has the answers to the commands of [`Self::reads`].
    fn apply(events: &[&Recorded], read: RedisAnswers, commands: &mut RedisCommands) -> Result<()>;
}

/// The answers to the commands of [`RedisModel::reads`], with one list for each command, in order.
pub type RedisAnswers = Vec<Vec<Option<String>>>;

/// Commands on one generation's keys, which are named without their prefix.
#[derive(Debug, Default)]
pub struct RedisCommands(Vec<Vec<u8>>);

impl RedisCommands {
    /// Adds a command on one key. `arguments` are those that follow the key.
    pub fn push(&mut self, command: &str, key: impl std::fmt::Display, arguments: impl ToRedisArgs) {
        let arguments = arguments.to_redis_args();
        self.0.extend([arguments.len().to_string(), command.to_owned(), key.to_string()].map(String::into_bytes));
        self.0.extend(arguments);
    }
}

/// The [`Projection`] that keeps the generations of a [`RedisModel`].
pub struct RedisProjection<M> {
    redis: Redis,
    meta_key: String,
    version: i32,
    script: Script,
    model: std::marker::PhantomData<M>,
}

impl<M> RedisProjection<M> {
    /// Returns a projection that keeps its read model in this Redis.
    pub fn new(redis: Redis) -> Self
    where
        M: RedisModel,
    {
        Self::with_commands(redis, "")
    }

    /// Like [`Self::new`], with commands of your own. `lua` adds them as functions to the Lua table `OWN`. Each
    /// function gets a key's full name and then the command's arguments, and must not return nil or false.
    pub fn with_commands(redis: Redis, lua: &str) -> Self
    where
        M: RedisModel,
    {
        let meta_key = redis.key_group(format_args!("read:{}", M::SPEC.name));
        let script = Script::new(&include_str!("store.lua").replace("-- OWN COMMANDS", lua));
        Self { meta_key, version: M::SPEC.version, script, redis, model: std::marker::PhantomData }
    }

    /// Runs reading commands on the live generation. It returns the generation's position and the answer to each
    /// command.
    pub async fn read<T: FromRedisValue>(&self, commands: RedisCommands) -> Result<(i64, Vec<T>)> {
        let read: Option<(i64, Vec<redis::Value>)> = self.run("read", (self.version, commands.0)).await?;
        let (position, answers) = read.ok_or(Error::Building)?;
        let parse = |answer| T::from_redis_value(answer).map_err(|error| Error::Unusable(error.to_string()));
        Ok((position, answers.into_iter().map(parse).collect::<Result<_>>()?))
    }

    /// Returns the commands that apply these events, or `None` if the generation is gone or is not in the expected
    /// state.
    async fn commands(&self, number: i64, expected: Option<&str>, events: &[&Recorded]) -> Result<Option<RedisCommands>>
    where
        M: RedisModel,
    {
        let mut reads = RedisCommands::default();
        let mut commands = RedisCommands::default();
        let mut answers = Vec::new();
        M::reads(events, &mut reads);
        if !reads.0.is_empty() {
            match self.run::<Option<(String, RedisAnswers)>>("read from", (number, reads.0)).await? {
                Some((state, read)) if expected.is_none_or(|expected| expected == state) => answers = read,
                _ => return Ok(None),
            }
        }
        M::apply(events, answers, &mut commands).map(|()| Some(commands))
    }

    async fn run<T: FromRedisValue + Send>(&self, operation: &str, arguments: impl ToRedisArgs) -> Result<T> {
        let mut invocation = self.script.key(&self.meta_key);
        if self.redis.is_cluster() {
            // While a cluster moves the keys to another server, each server has only some of them. Both refuse a script
            // that names one key that they have and one that they lack, so it never runs on half of a read model.
            invocation.key(format!("{}:absent", self.meta_key));
        }
        invocation.arg(operation).arg(arguments).invoke_async(&mut self.redis.connection()).timed().await
    }

    async fn meta(&self) -> Result<HashMap<String, String>> {
        self.redis.connection().hgetall(&self.meta_key).timed().await
    }

    /// Deletes the keys of generations that have been replaced or discarded, and of trials that have ended.
    async fn delete_old_keys(&self) -> Result<()> {
        let (last, kept): (i64, Vec<i64>) = self.run("kept", None::<&str>).await?;
        // A scan goes through every key of the server, so it is skipped unless the generations have changed since the
        // last scan.
        let mark = format!("{}:swept", self.meta_key);
        let generations = format!("{last} {kept:?}");
        if self.redis.connection().get::<_, Option<String>>(&mark).timed().await?.as_ref() == Some(&generations) {
            return Ok(());
        }
        let prefix = format!("{}:", self.meta_key);
        let mut cursor = Some(0);
        let is_old = |key: &String| {
            let number = key.strip_prefix(&prefix).and_then(|rest| rest.split(':').next()).unwrap_or_default();
            number.parse::<i64>().is_ok_and(|number| number <= last && !kept.contains(&number))
        };
        while let Some(at) = cursor {
            let mut keys;
            (cursor, keys) = self.redis.scan_group(&prefix, at).await?;
            keys.retain(is_old);
            if !keys.is_empty() {
                self.redis.connection().unlink::<_, ()>(keys).timed().await?;
            }
        }
        self.redis.connection().set(mark, generations).timed().await
    }
}

fn state(version: i32, Checkpoint { position, commit_id }: Checkpoint) -> String {
    format!("{version} {position} {commit_id}")
}

/// A generation that is marked dirty counts as lost.
fn generation(meta: &HashMap<String, String>, role: &str) -> Option<Generation> {
    let number = meta.get(role)?;
    parse(number.parse().ok()?, meta.get(number)?)
}

fn parse(number: i64, state: &str) -> Option<Generation> {
    let mut state = state.split(' ');
    let version = state.next()?.parse().ok()?;
    let checkpoint = Checkpoint { position: state.next()?.parse().ok()?, commit_id: state.next()?.parse().ok()? };
    Some(Generation { number, version, checkpoint })
}

#[async_trait]
impl<M: RedisModel> Projection for RedisProjection<M> {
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
        self.delete_old_keys().await
    }

    async fn apply(&self, generation: Generation, selection: &Selection<'_>) -> Result<bool> {
        let [from, to] = [generation.checkpoint, selection.end].map(|checkpoint| state(generation.version, checkpoint));
        let Some(commands) = self.commands(generation.number, Some(&from), &selection.events).await? else {
            return Ok(false);
        };
        self.run("apply", (generation.number, from, to, commands.0)).await
    }

    async fn rehearse(&self, generation: Generation, events: &[&Recorded]) -> Result<()> {
        self.commands(generation.number, None, events).await.map(drop)
    }

    async fn hold_live(&self, duration: Duration) -> Result<()> {
        self.run("hold", duration.as_millis() as u64).await
    }

    async fn promote(&self, number: i64) -> Result<bool> {
        let promoted = self.run("promote", number).await?;
        if promoted {
            self.delete_old_keys().await?;
        }
        Ok(promoted)
    }

    async fn discard(&self, number: i64) -> Result<()> {
        self.run::<()>("discard", number).await?;
        self.delete_old_keys().await
    }

    async fn sweep(&self) -> Result<()> {
        self.delete_old_keys().await
    }

    async fn differences(&self, reader: &Reader, progress: Progress<'_>) -> Result<Differences> {
        check::differences(self, reader, progress).await
    }
}
