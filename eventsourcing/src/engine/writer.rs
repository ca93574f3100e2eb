//! The engine's loop: take what is waiting, decide, append, answer.

use std::collections::VecDeque;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, Postgres};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::batch::{Batch, StoredRecords};
use super::job::Job;
use super::load::{self, ColdJobs};
use super::memory::Memory;
use super::snapshots::Snapshotter;
use super::{CommandError, EngineSettings, Refusal};
use crate::log::{self, Append, Nudge, idempotency};
use crate::postgres::{Pool, Transaction, WriteHealth};
use crate::{Error, Result, Timed};

const BATCH_JOBS: usize = 1024;
/// While the log is locked, a round fails only if a unit of work reads stale data that it had not read in the round
/// before.
const LOCKED_ROUNDS: usize = 8;
/// A connection that has been idle for this long goes back through the pool, which tests it.
const TRUST_CONNECTION_FOR: Duration = Duration::from_millis(500);

pub(super) struct Writer<R> {
    pool: Pool,
    /// The connection is kept between batches, because the pool spends a round trip on each connection that it gets
    /// back.
    connection: Option<(PoolConnection<Postgres>, Instant)>,
    memory: Memory,
    ready: VecDeque<Job<R>>,
    cold: ColdJobs<R>,
    snapshotter: Snapshotter,
    nudge: Nudge,
    health: WriteHealth,
}

impl<R: Refusal> Writer<R> {
    pub fn new(pool: Pool, reads: Pool, settings: EngineSettings, nudge: Nudge, health: WriteHealth) -> Self {
        let counters = pool.namespace().cache_counters("aggregates", "memory");
        Self {
            health,
            pool,
            connection: None,
            memory: Memory::new(settings.cache, counters),
            ready: VecDeque::new(),
            cold: ColdJobs::new(reads.clone(), settings.loads),

            snapshotter: Snapshotter::start(reads),
            nudge,
        }
    }

    pub async fn run(mut self, queue: &mut mpsc::Receiver<Job<R>>) {
        let batch_size = metrics::histogram!(self.pool.namespace().metric("engine_batch_units"));
        let postgres = self.pool.breaker().clone();
        loop {
            self.cold.start_loads();
            if self.ready.is_empty() {
                tokio::select! {
                    Some(loaded) = self.cold.next_loaded() => self.ready.extend(self.cold.wake(loaded, &mut self.memory)),
                    Some(job) = queue.recv() => self.ready.push_back(job),
                    else => return,
                }
            }
            while let Some(loaded) = self.cold.try_next_loaded() {
                self.ready.extend(self.cold.wake(loaded, &mut self.memory));
            }
            self.ready.extend(std::iter::from_fn(|| queue.try_recv().ok()));

            let mut jobs = self.next_jobs();
            match postgres.guard(self.commit(&mut jobs)).await.flatten() {
                Ok(Some((batch, base))) => {
                    batch_size.record(jobs.len() as f64);
                    self.settle(batch, base, jobs);
                }
                Ok(None) => {}
                Err(error) => self.fail(error, jobs),
            }
            if self.ready.is_empty() || self.memory.is_far_over() {
                self.memory.trim();
            }
        }
    }

    /// Takes the jobs of the next batch, and drops those whose callers have stopped waiting.
    fn next_jobs(&mut self) -> Vec<Job<R>> {
        let sharing = self.ready.iter().take(BATCH_JOBS).take_while(|job| !job.runs_alone).count();
        let count = sharing.max(1).min(self.ready.len());
        self.ready.drain(..count).filter(|job| !job.unit.is_abandoned()).collect()
    }

    /// Commits the jobs that can be decided now, and leaves only those in `jobs`. It returns the batch and the position
    /// before the batch's first event.
    async fn commit(&mut self, jobs: &mut Vec<Job<R>>) -> Result<Option<(Batch<R>, i64)>> {
        let mut records = StoredRecords::default();
        let mut batch = self.decide(jobs, &records);
        if jobs.is_empty() {
            return Ok(None);
        }
        let mut connection = match self.connection.take().filter(|(_, used)| used.elapsed() < TRUST_CONNECTION_FOR) {
            Some((connection, _)) => connection,
            None => self.pool.acquire().timed().await?,
        };
        if let Some(base) = batch.append.execute(&mut connection).await.inspect_err(|_| connection.close_on_drop())? {
            self.connection = Some((connection, Instant::now()));
            return Ok(Some((batch, base)));
        }

        // Another writer committed first. The engine catches up before it takes the lock, so that it holds the lock
        // only briefly.
        metrics::counter!(self.pool.namespace().metric("engine_conflicts_total")).increment(1);
        self.refresh(&mut connection, &batch, &mut records).await.inspect_err(|_| connection.close_on_drop())?;
        drop(connection);
        let mut transaction = Transaction::begin(&self.pool).await?;
        log::lock(&mut transaction).await?;
        for _ in 0..LOCKED_ROUNDS {
            self.refresh(transaction.connection(), &batch, &mut records).await?;
            batch = self.decide(jobs, &records);
            if let Some(base) = batch.append.execute(transaction.connection()).await? {
                transaction.commit().await?;
                return Ok(Some((batch, base)));
            }
        }
        Err(Error::Busy)
    }

    /// Runs the jobs on a draft, so that memory holds only what has committed and a lost race has nothing to undo.
    fn decide(&mut self, jobs: &mut Vec<Job<R>>, records: &StoredRecords) -> Batch<R> {
        let mut batch = Batch::new();
        let mut undecided = std::mem::take(jobs).into_iter();
        while !batch.is_full()
            && let Some(mut job) = undecided.next()
        {
            match batch.add(&mut job, &mut self.memory, records) {
                Ok(()) => jobs.push(job),
                Err(need) => self.cold.park(job, need),
            }
        }
        undecided.rev().for_each(|job| self.ready.push_front(job));
        self.cold.start_loads();
        batch.close();
        batch
    }

    /// Reads again all that a batch was decided on.
    async fn refresh(
        &mut self,
        connection: &mut PgConnection,
        batch: &Batch<R>,
        known: &mut StoredRecords,
    ) -> Result<()> {
        let streams = batch.draft.aggregates.keys();
        let behind = streams.filter_map(|stream| Some((*stream, self.memory.aggregate(*stream)?.clone()))).collect();
        for (stream, folded) in load::catch_up(connection, behind).await? {
            match folded {
                Ok(aggregate) => self.memory.remember(stream, aggregate),
                // The units of work that need this aggregate will load it again, and get the error then.
                Err(_) => self.memory.forget(stream),
            }
        }
        for (claim, holder) in load::holders(connection, batch.draft.claims.keys().cloned().collect()).await? {
            self.memory.remember_holder(claim, holder);
        }
        let found = idempotency::find(connection, &batch.append.unused_idempotency_keys).await?;
        known.extend(found.into_iter().map(|record| (record.idempotency.key, record)));
        Ok(())
    }

    fn settle(&mut self, batch: Batch<R>, base: i64, jobs: Vec<Job<R>>) {
        if !batch.append.events.is_empty() {
            self.nudge.send();
        }
        for (job, verdict) in jobs.into_iter().zip(batch.verdicts) {
            job.answer(verdict.at(base));
        }
        for (stream, mut draft) in batch.draft.aggregates {
            if draft.now.end != draft.seen {
                self.snapshotter.consider(stream, &mut draft.now);
                self.memory.remember(stream, draft.now);
            }
        }
        for (claim, draft) in batch.draft.claims {
            self.memory.remember_holder(claim, draft.now);
        }
    }

    /// The cache needs no repair, even if the commit succeeded and its answer was lost. The next append notices that
    /// the cache is out of date.
    fn fail(&mut self, error: Error, mut jobs: Vec<Job<R>>) {
        self.health.note(&error);
        let culprit = Append::unit_not_written(&error);
        if !error.is_temporary() && jobs.len() > 1 {
            // Unless Postgres has named the job that it refused, each job is tried alone to find it.
            for (index, job) in jobs.iter_mut().enumerate() {
                job.runs_alone = culprit.is_none_or(|culprit| culprit == index);
            }
            return jobs.into_iter().rev().for_each(|job| self.ready.push_front(job));
        }
        let error = if culprit.is_some() {
            CommandError::NotWritten
        } else {
            tracing::warn!(%error, units = jobs.len(), "a batch failed");
            CommandError::from(error)
        };
        jobs.into_iter().for_each(|job| job.answer(Err(error.clone())));
    }
}
