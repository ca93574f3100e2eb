//! Measures events a second in rebuilding the balances, and has the SQL that the rivals write them with.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use sqlx::{Executor, PgPool};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::library::{ACCOUNTS, Entry, Library, Projector, Request, account_id};
use crate::report::Measured;
use crate::server::{Database, Server};

const EVENTS_PER_ACCOUNT: i64 = 20;
const EVENTS: usize = ACCOUNTS * EVENTS_PER_ACCOUNT as usize;

/// These two statements make and fill the same table, in the same way, as the projection of `examples/bank`.
pub const REPLACE_TABLE: &str =
    "DROP TABLE IF EXISTS balances; CREATE TABLE balances (id uuid PRIMARY KEY, balance bigint NOT NULL)";
pub const ADD_CHANGES: &str =
    "INSERT INTO balances SELECT id, sum(by) FROM unnest($1::uuid[], $2::bigint[]) change (id, by) GROUP BY id
     ON CONFLICT (id) DO UPDATE SET balance = balances.balance + excluded.balance";

/// Returns a history in which the accounts take turns, as they do in a real log.
fn history() -> Vec<Entry> {
    let entry = |version: i64, number: usize| {
        let request = match version {
            1 => Request::Open,
            _ if version % 2 == 0 => Request::Deposit(100 + number as u32),
            _ => Request::Withdraw(version as u32),
        };
        Entry { account: account_id(number), version, request }
    };
    (1..=EVENTS_PER_ACCOUNT).flat_map(|version| (0..ACCOUNTS).map(move |number| entry(version, number))).collect()
}

/// A library's database with the history in it.
pub struct Log {
    library: Library,
    database: Database,
    projector: Box<dyn Projector>,
    expected: HashMap<Uuid, i64>,
}

impl Log {
    pub async fn create(server: &mut Server, library: Library) -> Result<Self> {
        eprintln!("Storing the history: {}", library.name());
        let history = history();
        let database = server.create_database().await?;
        let projector = library.store(&database, &history).await?;
        database.execute("VACUUM ANALYZE").await?;
        let mut expected = HashMap::new();
        for entry in history {
            *expected.entry(entry.account).or_default() += entry.request.event().change();
        }
        Ok(Self { library, database, projector, expected })
    }

    fn setting(&self, batch_events: usize) -> String {
        match self.library {
            Library::Plaza => "batches of 50000".to_owned(),
            _ => format!("batches of {batch_events}"),
        }
    }

    /// Returns the events a second of one rebuild, after checking every balance.
    async fn run(&self, batch_events: usize) -> Result<f64> {
        let label = format!("Rebuild: {}, {}", self.library.name(), self.setting(batch_events));
        let started = Instant::now();
        self.projector.rebuild(batch_events).await.context(label.clone())?;
        let rate = EVENTS as f64 / started.elapsed().as_secs_f64();
        self.database
            .check_balances("SELECT id, balance FROM balances", &self.expected)
            .await
            .context(label.clone())?;
        // With the balances spoiled, the next rebuild cannot pass its check by doing nothing.
        self.database.execute("UPDATE balances SET balance = -1").await?;
        eprintln!("{label}: {rate:.0} events a second");
        Ok(rate)
    }

    async fn best_batch(&self) -> Result<usize> {
        let sizes: &[usize] = match self.library {
            // The bank's projection sets its own batch size, so this one trial only warms the caches.
            Library::Plaza => &[EVENTS],
            Library::PostgresEs | Library::Disintegrate => &[50_000, EVENTS],
            // mire gets slower with larger batches.
            Library::Mire => &[500, 2_000, 10_000],
        };
        let mut best_size = 0;
        let mut best_rate = 0.0;
        for &size in sizes {
            let rate = self.run(size).await?;
            if rate > best_rate {
                best_size = size;
                best_rate = rate;
            }
        }
        Ok(best_size)
    }
}

/// Finds each library's best batch size, and then lets the libraries take turns at those sizes.
pub async fn measure(logs: &[Log], rounds: u8) -> Result<Vec<Measured>> {
    let mut sizes = Vec::new();
    let mut results = Vec::new();
    for log in logs {
        let size = log.best_batch().await?;
        results.push(Measured { library: log.library, setting: log.setting(size), rates: Vec::new() });
        sizes.push(size);
    }
    for round in 1..=rounds {
        eprintln!("Round {round}");
        for (index, log) in logs.iter().enumerate() {
            results[index].rates.push(log.run(sizes[index]).await?);
        }
    }
    Ok(results)
}

#[derive(Default)]
struct Batch {
    accounts: Vec<Uuid>,
    changes: Vec<i64>,
}

/// Collects single events into batches, for a library that hands over no batches itself.
///
/// A task of its own writes the batches, so the library reads on meanwhile. All batches share one transaction.
pub struct BufferedBalances {
    batch: Batch,
    batch_events: usize,
    full_batches: mpsc::Sender<Batch>,
    writer: JoinHandle<Result<()>>,
}

impl BufferedBalances {
    pub fn start(pool: PgPool, batch_events: usize) -> Self {
        let (full_batches, mut received) = mpsc::channel::<Batch>(2);
        let writer = tokio::spawn(async move {
            let mut transaction = pool.begin().await?;
            transaction.execute(REPLACE_TABLE).await?;
            while let Some(batch) = received.recv().await {
                transaction.execute(sqlx::query(ADD_CHANGES).bind(batch.accounts).bind(batch.changes)).await?;
            }
            Ok(transaction.commit().await?)
        });
        Self { batch: Batch::default(), batch_events, full_batches, writer }
    }

    pub async fn add(&mut self, account: Uuid, change: i64) {
        self.batch.accounts.push(account);
        self.batch.changes.push(change);
        if self.batch.accounts.len() >= self.batch_events {
            self.flush().await;
        }
    }

    async fn flush(&mut self) {
        // Sending fails only after the writer has failed, and `finish` returns that error.
        self.full_batches.send(std::mem::take(&mut self.batch)).await.ok();
    }

    pub async fn finish(mut self) -> Result<()> {
        self.flush().await;
        drop(self.full_batches);
        self.writer.await?
    }
}
