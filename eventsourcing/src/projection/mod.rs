//! Read models: kept current exactly once, and rebuilt beside the live generation.

mod advance;
mod drift;
pub mod on_nodes;
mod postgres;
mod read_model;
mod rebuild;
#[cfg(feature = "redis")]
mod redis;
pub mod requests;
mod runner;

use std::time::Duration;

use async_trait::async_trait;

pub use self::postgres::{PostgresModel, PostgresProjection};
pub use drift::repair_drift;
pub use read_model::ReadModel;
pub use rebuild::{is_outdated, prepare, rebuild};
pub use runner::keep_current;

use crate::log::Checkpoint;
use crate::subscription::{Reader, Selection};
use crate::{AggregateType, Differences, Recorded, Result};

#[cfg(feature = "redis")]
pub use self::redis::{RedisAnswers, RedisCommands, RedisModel, RedisProjection, RedisWithFallback};

/// Is told the position that long work has reached, and the one that it aims for.
pub type Progress<'a> = &'a (dyn Fn(i64, i64) + Sync);

/// What every read model says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Lower-case letters and underscores.
    pub name: &'static str,
    /// Raise this when what it stores changes. It then rebuilds itself.
    pub version: i32,
    /// The types of aggregate whose events it gets.
    pub aggregates: &'static [AggregateType],
}

/// One filling of a read model.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::FromRow)]
pub struct Generation {
    pub number: i64,
    pub version: i32,
    #[sqlx(flatten)]
    pub checkpoint: Checkpoint,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Generations {
    /// The one that queries read.
    pub live: Option<Generation>,
    /// The one that a rebuild is filling.
    pub next: Option<Generation>,
}

/// A read model together with the store that keeps its generations.
#[async_trait]
pub trait Projection: Send + Sync {
    fn spec(&self) -> Spec;

    async fn generations(&self) -> Result<Generations>;

    /// Makes an empty next generation, unless there is one.
    async fn begin(&self) -> Result<()>;

    /// Stores the events and the new checkpoint together. False, with nothing stored, if the generation is gone or
    /// is held or no longer at the checkpoint given.
    async fn apply(&self, generation: Generation, selection: &Selection<'_>) -> Result<bool>;

    /// Fails as [`Self::apply`] would because of these events, and stores nothing.
    async fn rehearse(&self, generation: Generation, events: &[&Recorded]) -> Result<()>;

    /// Adds what only queries need to a next generation that is nearly full.
    async fn complete(&self, _number: i64) -> Result<()> {
        Ok(())
    }

    /// Keeps the live generation where it is, until the switch or for this long.
    async fn hold_live(&self, duration: Duration) -> Result<()>;

    /// Makes the next generation the live one and removes the old. False if it is gone, or is behind the live one,
    /// so that reads would go backwards.
    async fn promote(&self, number: i64) -> Result<bool>;

    async fn discard(&self, number: i64) -> Result<()>;

    /// Removes what is left of generations that are gone.
    async fn sweep(&self) -> Result<()>;

    /// Compares the live generation with a fresh rebuild at the same position, without holding it still.
    async fn differences(&self, reader: &Reader, progress: Progress<'_>) -> Result<Differences>;
}
