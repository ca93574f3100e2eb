//! How clicks reach the log.
//!
//! A redirect hands its click to a [`Counter`] and does not wait. The node's [`Collector`] adds the clicks up and
//! splits them into batches. A batch goes to the workers over NATS, or directly to the log if NATS fails. It has the
//! same id on both routes, so it is counted only once.

mod collector;
mod counter;

use bytes::Bytes;
use plaza_domain::clicks::{self, Batch};
use plaza_domain::{Actor, BatchId};
use plaza_eventsourcing::nats::{Bus, Queue};
use plaza_eventsourcing::{Error, Result, retry};

pub use collector::{ClickSettings, Collector};
pub use counter::{Counter, Visit};

use crate::{CommandError, CommandResult, Engine, UseCases};

#[derive(Clone)]
pub struct Clicks {
    pub(crate) engine: Engine,
}

/// The name of the NATS queue that carries batches of clicks.
pub const QUEUE: &str = "clicks";

fn queue(bus: &Bus) -> Queue {
    bus.queue(QUEUE)
}

impl UseCases {
    pub fn clicks(&self) -> &Clicks {
        self.shared(|with| Clicks { engine: with.engine.clone() })
    }
}

impl Clicks {
    async fn record(&self, id: BatchId, batch: Batch) -> CommandResult<bool> {
        let context = crate::started_by(Actor::Reactor("clicks"));
        self.engine.run(context, move |work| work.execute::<clicks::Clicks>(id, batch.clone())).await
    }

    /// Takes batches from NATS and writes them to the log, until it is cancelled. Any number of workers may run this.
    pub async fn receive(&self, bus: &Bus) {
        let queue = queue(bus);
        retry::forever(bus.namespace(), "clicks", || queue.serve(|message| self.take(message))).await;
    }

    async fn take(&self, message: Bytes) -> Result<()> {
        let cause = match serde_json::from_slice(&message) {
            Err(error) => error.to_string(),
            Ok((id, batch)) => match self.record(id, batch).await {
                Err(CommandError::Unstorable(error)) => error.to_string(),
                done => return done.map(drop).map_err(|error| Error::Interrupted(error.to_string())),
            },
        };
        tracing::warn!(cause, "a message that is no batch of clicks was dropped");
        Ok(())
    }
}
