//! The cache's layer in Redis, which all nodes share. When Redis fails or is slow, every lookup counts as a miss.
//!
//! A value has the form `<position> <time> <expiry> <JSON>`. A node uses the value only if its own stamp for the key
//! has that position and time.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use plaza_eventsourcing::projection::Spec;
use plaza_eventsourcing::{Redis, Timed};
use redis::Script;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Stamp;

const ANSWER_WITHIN: Duration = Duration::from_millis(250);

static PUT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("put.lua")));

pub(super) struct Copy<V> {
    pub value: Option<V>,
    pub expires_ms: i64,
}

/// A key, its value, and its lifetime in milliseconds.
type Encoded = (String, String, u64);

pub(super) struct Shared {
    redis: Redis,
    prefix: String,
}

fn prefix(stamp: Stamp) -> String {
    format!("{} {} ", stamp.position, stamp.micros)
}

impl Shared {
    pub fn new(redis: &Redis, spec: Spec, generation: i64) -> Self {
        Self {
            redis: redis.clone(),
            prefix: redis.key_group(format_args!("cache:{}:{}:{generation}:", spec.name, spec.version)),
        }
    }

    pub async fn get<V: DeserializeOwned>(&self, keys: &[(impl Display, Stamp)]) -> Vec<Option<Copy<V>>> {
        let mut command = redis::cmd("MGET");
        let mut values = Vec::<Option<String>>::new();
        keys.iter().for_each(|(key, _)| _ = command.arg(format!("{}{key}", self.prefix)));
        if !keys.is_empty() {
            values = command.query_async(&mut self.redis.connection()).within(ANSWER_WITHIN).await.unwrap_or_default();
        }
        values.resize(keys.len(), None);
        let decode = |(value, (_, stamp)): (Option<String>, &(_, Stamp))| {
            let (expires_ms, json) = value.as_ref()?.strip_prefix(&prefix(*stamp))?.split_once(' ')?;
            Some(Copy { value: serde_json::from_str(json).ok()?, expires_ms: expires_ms.parse().ok()? })
        };
        values.into_iter().zip(keys).map(decode).collect()
    }

    pub fn encode(
        &self,
        key: &impl Display,
        stamp: Stamp,
        copy: &Copy<impl Serialize>,
        lifetime: Duration,
    ) -> Option<Encoded> {
        let value = format!("{}{} {}", prefix(stamp), copy.expires_ms, serde_json::to_string(&copy.value).ok()?);
        Some((format!("{}{key}", self.prefix), value, lifetime.as_millis() as u64))
    }

    pub async fn put(&self, copies: Vec<Encoded>) {
        let mut invocation = PUT.prepare_invoke();
        copies.iter().for_each(|(key, value, lifetime_ms)| _ = invocation.key(key).arg(value).arg(lifetime_ms));
        if !copies.is_empty() {
            let _ = invocation.invoke_async::<()>(&mut self.redis.connection()).within(ANSWER_WITHIN).await;
        }
    }
}
