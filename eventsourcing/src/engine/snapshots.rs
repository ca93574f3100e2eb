//! Saves snapshots of long streams, outside the engine's loop.

use tokio::sync::mpsc;

use super::memory::Versioned;
use crate::log::snapshots::{self, Snapshot};
use crate::log::streams::StreamId;
use crate::postgres::Pool;

const FIRST_AT: i64 = 256;
const QUEUE: usize = 8;

pub(super) struct Snapshotter(mpsc::Sender<(StreamId, Versioned)>);

impl Snapshotter {
    pub fn start(pool: Pool) -> Self {
        let (sender, mut queue) = mpsc::channel::<(StreamId, Versioned)>(QUEUE);
        tokio::spawn(async move {
            while let Some((stream, aggregate)) = queue.recv().await {
                if let Err(error) = save(&pool, stream, aggregate).await {
                    tracing::warn!(%error, aggregate = stream.aggregate_type, "a snapshot was not saved");
                }
            }
        });
        Self(sender)
    }

    /// Takes a snapshot whenever the stream has grown by half. All snapshots together then cost three times as much as
    /// the last.
    pub fn consider(&self, stream: StreamId, aggregate: &mut Versioned) {
        let due = aggregate.end.sequence - aggregate.snapshot_at >= FIRST_AT.max(aggregate.snapshot_at / 2);
        if due && let Ok(slot) = self.0.try_reserve() {
            aggregate.snapshot_at = aggregate.end.sequence;
            slot.send((stream, aggregate.clone()));
        }
    }
}

async fn save(pool: &Pool, stream: StreamId, aggregate: Versioned) -> Result<(), Box<dyn std::error::Error>> {
    let end = aggregate.end;
    let format = aggregate.state.snapshot_format();
    let state = tokio::task::spawn_blocking(move || aggregate.state.to_bytes()).await??;
    let snapshot = Snapshot { end, format, state };
    Ok(snapshots::save(pool, stream, snapshot).await?)
}
