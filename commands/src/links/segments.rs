//! Numbers that are unique across all nodes. A node leases them from Postgres in segments, and leases each segment
//! before it is needed.

use std::ops::Range;

use futures_util::FutureExt;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, Timed};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

/// How many numbers a segment has. A node that stops leaves up to two segments unused.
const SIZE: u64 = 4096;

pub struct Segments {
    pool: Pool,
    name: &'static str,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    left: Range<u64>,
    next: Option<JoinHandle<Result<Range<u64>>>>,
}

impl Segments {
    pub fn new(pool: Pool, name: &'static str) -> Self {
        Self { pool, name, held: Mutex::default() }
    }

    /// Starts leasing the first segment, so that even the first caller does not have to wait.
    pub async fn prepare(&self) {
        self.held.lock().await.next.get_or_insert_with(|| tokio::spawn(self.lease()));
    }

    pub async fn next(&self) -> Result<u64> {
        let mut held = self.held.lock().map(Result::<_>::Ok).timed().await?;
        loop {
            if let Some(number) = held.left.next() {
                held.next.get_or_insert_with(|| tokio::spawn(self.lease()));
                return Ok(number);
            }
            let ahead = match held.next.take() {
                Some(leasing) => leasing.await.ok().and_then(Result::ok),
                None => None,
            };
            held.left = match ahead {
                Some(segment) => segment,
                None => self.lease().await?,
            };
        }
    }

    /// Gives up the rest of the segment that this number is from.
    pub async fn abandon(&self, number: u64) {
        let mut held = self.held.lock().await;
        if (held.left.end.saturating_sub(SIZE)..held.left.end).contains(&number) {
            held.left = 0..0;
        }
    }

    fn lease(&self) -> impl Future<Output = Result<Range<u64>>> + use<> {
        let pool = self.pool.clone();
        let name = self.name;
        async move {
            let lease = sqlx::query_scalar(
                "INSERT INTO id_segments VALUES ($1, $2)
                 ON CONFLICT (name) DO UPDATE SET next = id_segments.next + $2 RETURNING next",
            );
            let end: i64 = lease.bind(name).bind(SIZE as i64).fetch_one(&pool).timed().await?;
            Ok(end as u64 - SIZE..end as u64)
        }
    }
}
