//! The engine's loop: take what is waiting, decide, append, answer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, Postgres};
use tokio::task::yield_now;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::batch::{Batch, Known, StoredRecords};
use super::job::Job;
use super::lanes::Lanes;
use super::load::{self, ColdJobs};
use super::memory::Memory;
use super::snapshots::Snapshotter;
use super::unit_of_work::Draft;
use super::{CommandError, EngineSettings, Refusal};
use crate::log::{self, Append, Appended, Nudge, OwnCommit, idempotency};
use crate::postgres::{Pool, Transaction, WriteHealth};
use crate::{Error, Result, Timed};

/// While the log is locked, a round fails only if a unit of work reads stale data that it had not read in the round
/// before.
const LOCKED_ROUNDS: usize = 8;
/// A connection that has been idle for this long goes back through the pool, which tests it.
const TRUST_CONNECTION_FOR: Duration = Duration::from_millis(500);
/// After a batch of at least this many refusals, the next batch is not checked sooner than [`CHECK_CROWD_EVERY`].
const CROWD: usize = 8;
/// A batch without events waits for no disk, so it would otherwise stay small, and cost a round trip for every few jobs.
const CHECK_CROWD_EVERY: Duration = Duration::from_millis(1);
/// Readers get a larger commit from Postgres, so that the commits which wait for them take little memory.
const HANDED_OVER_BYTES: usize = 1 << 20;

type Connection = PoolConnection<Postgres>;

pub(super) struct Writer<R> {
    pool: Pool,
    /// The connection is kept between batches, because the pool spends a round trip on each connection that it gets
    /// back.
    connection: Option<(Connection, Instant)>,
    memory: Memory,
    /// The jobs that go before those in the lanes: their loads have ended, or their batch was given up.
    ready: VecDeque<Job<R>>,
    /// The batch that is being filled.
    next: Batch<R>,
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
            next: Batch::default(),
            cold: ColdJobs::new(reads.clone(), settings.loads),
            snapshotter: Snapshotter::start(reads),
            nudge,
        }
    }

    pub async fn run(mut self, lanes: &mut Lanes<R>) {
        let batch_size = metrics::histogram!(self.pool.namespace().metric("engine_batch_units"));
        loop {
            // A caller may have stopped waiting since its job was decided.
            if self.next.jobs.iter().any(|job| job.unit.is_abandoned()) {
                self.give_up_next();
            }
            self.fill_next(lanes, &Draft::default());
            if self.next.jobs.is_empty() {
                if !self.wait_for_jobs(lanes).await {
                    return;
                }
                continue;
            }
            let mut batch = std::mem::take(&mut self.next);
            let started = Instant::now();
            match self.commit(&mut batch, lanes).await {
                Ok(appended) => {
                    batch_size.record(batch.jobs.len() as f64);
                    let is_refused_crowd = batch.jobs.len() >= CROWD && batch.append.events.is_empty();
                    self.settle(batch, appended);
                    if is_refused_crowd && self.next.append.events.is_empty() && !self.next.is_full() {
                        tokio::time::sleep(CHECK_CROWD_EVERY.saturating_sub(started.elapsed())).await;
                    }
                }
                Err(error) => {
                    self.give_up_next();
                    self.fail(error, batch.jobs);
                }
            }
            if self.ready.is_empty() || self.memory.is_far_over() {
                self.memory.trim();
            }
        }
    }

    /// Waits until a job arrives or a load ends. It returns false if neither can happen any more.
    async fn wait_for_jobs(&mut self, lanes: &mut Lanes<R>) -> bool {
        tokio::select! {
            Some(loaded) = self.cold.next_loaded() => self.ready.extend(self.cold.wake(loaded, &mut self.memory)),
            Some(job) = lanes.next() => self.ready.push_back(job),
            else => return false,
        }
        true
    }

    /// Waits until the next batch may be able to take another job.
    async fn wait_for_jobs_that_fit(&mut self, lanes: &mut Lanes<R>) {
        // Yielding lets the other tasks run first, so that several jobs arrive together.
        yield_now().await;
        let may_fit = match self.ready.front() {
            Some(job) => self.next.has_room_for(job),
            None => !self.next.is_full() && self.wait_for_jobs(lanes).await,
        };
        if !may_fit {
            std::future::pending().await
        }
    }

    /// Decides the waiting jobs on a draft, so that memory holds only what has committed and a lost race has nothing
    /// to undo. It drops the jobs whose callers have stopped waiting.
    fn fill_next(&mut self, lanes: &mut Lanes<R>, previous: &Draft) {
        while let Some(loaded) = self.cold.try_next_loaded() {
            self.ready.extend(self.cold.wake(loaded, &mut self.memory));
        }
        let mut known = Known { memory: &mut self.memory, previous, records: &StoredRecords::default() };
        while !self.next.is_full()
            && let Some(job) = self.ready.pop_front().or_else(|| lanes.try_next())
        {
            if !self.next.has_room_for(&job) {
                self.ready.push_front(job);
                break;
            }
            if !job.unit.is_abandoned()
                && let Some((job, needs)) = self.next.add(job, &mut known)
            {
                self.cold.park(job, needs);
            }
        }
        self.cold.start_loads();
    }

    /// Forgets how the jobs of the next batch were decided, so that they are decided again.
    fn give_up_next(&mut self) {
        let jobs = std::mem::take(&mut self.next).jobs;
        jobs.into_iter().rev().for_each(|job| self.ready.push_front(job));
    }

    /// Commits a batch, and decides the next one meanwhile.
    ///
    /// The next batch's append checks what that batch has read, as every append does. So it cannot be stored unless
    /// this batch was.
    async fn commit(&mut self, batch: &mut Batch<R>, lanes: &mut Lanes<R>) -> Result<Appended> {
        batch.close();
        let append = std::mem::take(&mut batch.append);
        let pool = self.pool.clone();
        let kept = self.connection.take().filter(|(_, used)| used.elapsed() < TRUST_CONNECTION_FOR);
        // The append is a task of its own, so that it is not polled again for each job that arrives.
        let mut appending = AbortOnDropHandle::new(tokio::spawn(async move {
            let outcome = pool.breaker().guard(execute(&append, &pool, kept.map(|(kept, _)| kept))).await;
            (append, outcome.flatten())
        }));
        let (append, outcome) = loop {
            tokio::select! {
                biased;
                ended = &mut appending => break ended.map_err(|error| Error::Interrupted(error.to_string()))?,
                () = self.wait_for_jobs_that_fit(lanes) => self.fill_next(lanes, &batch.draft),
            }
        };
        batch.append = append;
        match outcome? {
            (connection, Some(appended)) => {
                self.connection = Some((connection, Instant::now()));
                Ok(appended)
            }
            (connection, None) => {
                self.give_up_next();
                let postgres = self.pool.breaker().clone();
                postgres.guard(self.commit_after_conflict(batch, connection)).await.flatten()
            }
        }
    }

    /// Decides a batch again and commits it, after another writer has committed first. The engine catches up before it
    /// takes the lock, so that it holds the lock only briefly.
    async fn commit_after_conflict(&mut self, batch: &mut Batch<R>, mut connection: Connection) -> Result<Appended> {
        metrics::counter!(self.pool.namespace().metric("engine_conflicts_total")).increment(1);
        let mut records = StoredRecords::default();
        let refreshed = self.refresh(&mut connection, &batch.draft, &batch.append, &mut records).await;
        refreshed.inspect_err(|_| connection.close_on_drop())?;
        drop(connection);
        let mut transaction = Transaction::begin(&self.pool).await?;
        log::lock(&mut transaction).await?;
        for _ in 0..LOCKED_ROUNDS {
            self.refresh(transaction.connection(), &batch.draft, &batch.append, &mut records).await?;
            self.decide_again(batch, &records);
            if let Some(appended) = batch.append.execute(transaction.connection()).await? {
                transaction.commit().await?;
                return Ok(appended);
            }
        }
        Err(Error::Busy)
    }

    fn decide_again(&mut self, batch: &mut Batch<R>, records: &StoredRecords) {
        let mut undecided = std::mem::take(batch).jobs.into_iter();
        let mut known = Known { memory: &mut self.memory, previous: &Draft::default(), records };
        while !batch.is_full()
            && let Some(job) = undecided.next()
        {
            if let Some((job, needs)) = batch.add(job, &mut known) {
                self.cold.park(job, needs);
            }
        }
        undecided.rev().for_each(|job| self.ready.push_front(job));
        self.cold.start_loads();
        batch.close();
    }

    /// Reads again all that a batch was decided on.
    async fn refresh(
        &mut self,
        connection: &mut PgConnection,
        draft: &Draft,
        append: &Append,
        known: &mut StoredRecords,
    ) -> Result<()> {
        let streams = draft.aggregates.keys();
        let behind = streams.filter_map(|stream| Some((*stream, self.memory.aggregate(*stream)?.clone()))).collect();
        for (stream, folded) in load::catch_up(connection, behind).await? {
            match folded {
                Ok(aggregate) => self.memory.remember(stream, aggregate),
                // The units of work that need this aggregate will load it again, and get the error then.
                Err(_) => self.memory.forget(stream),
            }
        }
        for (claim, holder) in load::holders(connection, draft.claims.keys().cloned().collect()).await? {
            self.memory.remember_holder(claim, holder);
        }
        let found = idempotency::find(connection, &append.unused_idempotency_keys).await?;
        known.extend(found.into_iter().map(|record| (record.idempotency.key, record)));
        Ok(())
    }

    fn settle(&mut self, batch: Batch<R>, Appended { after, recorded_at }: Appended) {
        let Append { commit_id, events, .. } = batch.append;
        if !events.is_empty() {
            if batch.bytes <= HANDED_OVER_BYTES {
                let commit = OwnCommit { after, commit_id, recorded_at, events };
                // This fails if no reader runs in this process.
                let _ = self.pool.database().signals.commits.send(Arc::new(commit));
            }
            self.nudge.send();
        }
        for (job, verdict) in batch.jobs.into_iter().zip(batch.verdicts) {
            job.answer(verdict.at(after.position));
        }
        for (stream, mut draft) in batch.draft.aggregates {
            if draft.now.end != draft.seen {
                self.snapshotter.consider(stream, &mut draft.now);
                if let Some(next) = self.next.draft.aggregates.get_mut(&stream) {
                    next.now.snapshot_at = draft.now.snapshot_at;
                }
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

async fn execute(append: &Append, pool: &Pool, kept: Option<Connection>) -> Result<(Connection, Option<Appended>)> {
    let mut connection = match kept {
        Some(connection) => connection,
        None => pool.acquire().timed().await?,
    };
    let appended = append.execute(&mut connection).await.inspect_err(|_| connection.close_on_drop())?;
    Ok((connection, appended))
}
