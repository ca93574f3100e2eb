//! Units of work that are decided one after another, and the one commit that they add up to.

use foldhash::HashMap;
use uuid::Uuid;

use super::error::Reason;
use super::job::Job;
use super::memory::Memory;
use super::memory::Need;
use super::unit_of_work::{Draft, Staged};
use super::{Abort, CommandError, Refusal, UnitOfWork};
use crate::log::NewIdempotencyRecord;
use crate::log::claims::ClaimHolder;
use crate::log::idempotency::IdempotencyRecord;
use crate::log::{Append, MAX_COMMIT_EVENTS, NewEvent, Statement};

const MAX_JOBS: usize = 1024;
/// A batch closes at half of a commit's limits, because its last unit of work may need the other half.
const HALF_EVENTS: usize = MAX_COMMIT_EVENTS / 2;
const HALF_BYTES: usize = 4 << 20;

/// Stored idempotency records, by key. A key that is not here is assumed to be unused, and the append confirms that.
pub(super) type StoredRecords = HashMap<Uuid, IdempotencyRecord>;

#[derive(Clone, Copy)]
enum Position {
    /// After this many of the batch's events.
    AfterEvents(usize),
    /// The position of a stored idempotency record.
    Earlier(i64),
}

/// What a unit will be told if the batch commits.
pub(super) struct Verdict<R> {
    outcome: Result<Position, Reason<R>>,
    /// How many events the batch had when the unit was decided.
    events_before: usize,
}

impl<R> Verdict<R> {
    /// `base` is the position before the batch's first event.
    pub fn at(self, base: i64) -> Result<i64, CommandError<R>> {
        match self.outcome {
            Ok(Position::AfterEvents(count)) => Ok(base + count as i64),
            Ok(Position::Earlier(position)) => Ok(position),
            Err(reason) => Err(reason.into_error(base + self.events_before as i64)),
        }
    }
}

pub(super) struct Batch<R> {
    pub draft: Draft,
    pub append: Append,
    pub jobs: Vec<Job<R>>,
    /// There is one verdict for each job, in the same order.
    pub verdicts: Vec<Verdict<R>>,
    /// Indexes into the append's idempotency records, by key.
    new_records: HashMap<Uuid, usize>,
    pub bytes: usize,
}

/// What a batch is decided on.
pub(super) struct Known<'a> {
    pub memory: &'a mut Memory,
    /// The draft of the batch that is being committed. It is empty if there is no such batch.
    pub previous: &'a Draft,
    pub records: &'a StoredRecords,
}

impl<R> Default for Batch<R> {
    fn default() -> Self {
        Self {
            draft: Draft::default(),
            append: Append::default(),
            jobs: Vec::new(),
            verdicts: Vec::new(),
            new_records: HashMap::default(),
            bytes: 0,
        }
    }
}

impl<R: Refusal> Batch<R> {
    pub fn is_full(&self) -> bool {
        self.jobs.len() >= MAX_JOBS
            || self.append.events.len() >= HALF_EVENTS
            || self.bytes >= HALF_BYTES
            || self.jobs.first().is_some_and(|job| job.runs_alone)
    }

    pub fn has_room_for(&self, job: &Job<R>) -> bool {
        self.jobs.is_empty() || !(self.is_full() || job.runs_alone)
    }

    /// Decides one more job. If something must be loaded first, the job does not join the batch, and is given back
    /// together with what it needs.
    pub fn add(&mut self, mut job: Job<R>, known: &mut Known<'_>) -> Option<(Job<R>, Vec<Need>)> {
        let outcome = match self.decide(&mut job, known) {
            Err(Abort(Reason::Cold(needs))) => return Some((job, needs)),
            decided => decided.map_err(|abort| abort.0),
        };
        // The key of a refused job is checked too. The job may repeat a request that succeeded, and be refused only
        // because of that success.
        let unused_key = job.idempotency.map(|sent| sent.key).filter(|key| !known.records.contains_key(key));
        self.append.unused_idempotency_keys.extend(unused_key);
        self.verdicts.push(Verdict { outcome, events_before: self.append.events.len() });
        self.jobs.push(job);
        None
    }

    /// Adds what the units have read, which the append must confirm.
    pub fn close(&mut self) {
        self.append.seen_streams = self.draft.aggregates.iter().map(|(stream, draft)| (*stream, draft.seen)).collect();
        let seen_claims = self.draft.claims.iter().map(|(claim, draft)| ClaimHolder {
            namespace: claim.namespace,
            key: claim.key.clone(),
            holder: draft.seen,
        });
        self.append.seen_claims = seen_claims.collect();
    }

    fn decide(&mut self, job: &mut Job<R>, known: &mut Known<'_>) -> Result<Position, Abort<R>> {
        if let Some(sent) = job.idempotency
            && let Some((request, answer, position)) = self.record_of(sent.key, known.records)
        {
            if request != sent.request {
                return Err(Abort::failed(CommandError::KeyReused));
            }
            return job.unit.restore_result(answer).map(|()| position);
        }

        let mut work = UnitOfWork::new(known.memory, known.previous, &mut self.draft, &job.metadata);
        job.unit.run(&mut work)?;
        let staged = work.staged;
        let bytes = staged.events.iter().map(NewEvent::payload_bytes).sum::<usize>()
            + staged.statements.iter().map(Statement::argument_bytes).sum::<usize>();
        if staged.events.len() > HALF_EVENTS || bytes > HALF_BYTES {
            return Err(Abort::failed(CommandError::TooLarge));
        }
        let events_before = self.append.events.len() + staged.events.len();
        if let Some(idempotency) = job.idempotency {
            let answer = job.unit.save_result()?;
            self.new_records.insert(idempotency.key, self.append.idempotency_records.len());
            let record = NewIdempotencyRecord { idempotency, answer, events_before: events_before as i64 };
            self.append.idempotency_records.push(record);
        }
        self.bytes += bytes;
        self.accept(staged);
        Ok(Position::AfterEvents(events_before))
    }

    /// Returns the request, the answer and the position that a key was first used for, in the log or in this batch.
    fn record_of<'a>(&'a self, key: Uuid, stored: &'a StoredRecords) -> Option<(Uuid, &'a str, Position)> {
        if let Some(stored) = stored.get(&key) {
            return Some((stored.idempotency.request, &stored.answer, Position::Earlier(stored.position)));
        }
        let new = &self.append.idempotency_records[*self.new_records.get(&key)?];
        Some((new.idempotency.request, &new.answer, Position::AfterEvents(new.events_before as usize)))
    }

    fn accept(&mut self, staged: Staged) {
        self.append.events.extend(staged.events);
        let job_index = self.verdicts.len();
        self.append.statements.extend(staged.statements.into_iter().map(|statement| (job_index, statement)));
        for (stream, change) in staged.changes {
            if let Some((apply, draft)) = change.zip(self.draft.aggregates.get_mut(&stream)) {
                apply(&mut draft.now);
                draft.now.end.commit_id = self.append.commit_id;
            }
        }
        for (claim, holder) in staged.claims {
            if let Some(draft) = self.draft.claims.get_mut(&claim) {
                draft.now = Some(holder);
            }
            self.append.claims.push(ClaimHolder { namespace: claim.namespace, key: claim.key, holder: Some(holder) });
        }
    }
}
