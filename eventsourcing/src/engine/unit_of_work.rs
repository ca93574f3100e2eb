//! What a unit of work can do: read aggregates and claims, and stage commands and rows.

use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::sync::Arc;

use cqrs_es::DomainEvent;
use foldhash::HashMap;
use serde::Serialize;
use uuid::Uuid;

use super::error::Reason;
use super::memory::Need;
use super::memory::{Memory, Versioned};
use super::{Abort, CommandError};
use crate::log::streams::{StreamEnd, StreamId};
use crate::log::{NewEvent, Statement};
use crate::{Claim, Decide};

/// A batch's own copy of all that it has read, with the events of its earlier units applied.
#[derive(Default)]
pub(crate) struct Draft {
    pub aggregates: HashMap<StreamId, DraftAggregate>,
    pub claims: HashMap<Claim, DraftClaim>,
}

impl Draft {
    fn aggregate(&self, stream: StreamId) -> Option<&Versioned> {
        self.aggregates.get(&stream).map(|draft| &draft.now)
    }

    fn holder(&self, claim: &Claim) -> Option<Option<Uuid>> {
        self.claims.get(claim).map(|draft| draft.now)
    }
}

pub(crate) struct DraftAggregate {
    /// Where the stream ended when the batch first read it.
    pub seen: StreamEnd,
    pub now: Versioned,
}

pub(crate) struct DraftClaim {
    /// Who held the claim when the batch first read it.
    pub seen: Option<Uuid>,
    pub now: Option<Uuid>,
}

/// What one unit will write if it runs to its end.
#[derive(Default)]
pub(crate) struct Staged {
    pub events: Vec<NewEvent>,
    pub claims: Vec<(Claim, Uuid)>,
    pub statements: Vec<Statement>,
    pub changes: Vec<(StreamId, Change)>,
}

/// Applies a command's events to the draft. A stream that the unit creates has none, as it is not kept in memory.
pub(crate) type Change = Option<Box<dyn FnOnce(&mut Versioned)>>;

fn need<A: Decide>(stream: StreamId) -> Need {
    Need::Aggregate(stream, Versioned::new(Box::new(A::default())))
}

/// The view of the log that one unit of work has.
///
/// The commands that a unit stages take effect together when the unit returns, so its own reads do not show them.
pub struct UnitOfWork<'a, R> {
    memory: &'a mut Memory,
    /// The draft of the batch that is being committed. It is newer than the memory.
    previous: &'a Draft,
    draft: &'a mut Draft,
    metadata: &'a Arc<str>,
    pub(crate) staged: Staged,
    refusal: PhantomData<fn() -> R>,
}

impl<'a, R> UnitOfWork<'a, R> {
    pub(crate) fn new(
        memory: &'a mut Memory,
        previous: &'a Draft,
        draft: &'a mut Draft,
        metadata: &'a Arc<str>,
    ) -> Self {
        Self { memory, previous, draft, metadata, staged: Staged::default(), refusal: PhantomData }
    }

    /// Returns an aggregate's current state, which is its default if it has no events.
    ///
    /// The commit succeeds only if the aggregate is still unchanged then, so a decision may safely depend on it.
    pub fn read<A: Decide>(&mut self, id: A::Id) -> Result<&A, Abort<R>> {
        let aggregate = self.versioned::<A>(StreamId::of::<A>(id))?.aggregate::<A>();
        aggregate.map(|aggregate| &*aggregate).ok_or_else(|| Abort::fault("two aggregates share one type name"))
    }

    /// Loads many aggregates together, for a unit that goes on to read them. Without this, the unit would wait for each
    /// in turn, and start again after each.
    pub fn load<A: Decide>(&mut self, ids: impl IntoIterator<Item = A::Id>) -> Result<(), Abort<R>> {
        let streams = ids.into_iter().map(StreamId::of::<A>);
        let cold = Vec::from_iter(streams.filter(|stream| self.versioned::<A>(*stream).is_err()).map(need::<A>));
        if cold.is_empty() { Ok(()) } else { Err(Abort(Reason::Cold(cold))) }
    }

    /// Stages a command, and tells whether it caused any event. A unit may change each aggregate once.
    pub fn execute<A: Decide>(&mut self, id: A::Id, command: A::Command) -> Result<bool, Abort<R>>
    where
        A::Error: Into<R>,
    {
        let events = self.read::<A>(id)?.decide(command)?;
        self.record::<A>(id, events)
    }

    /// Stages events that the aggregate has decided on, and tells whether there were any. This is the second half of
    /// [`Self::execute`], for a unit that must look at the events first.
    pub fn record<A: Decide>(&mut self, id: A::Id, events: Vec<A::Event>) -> Result<bool, Abort<R>> {
        if events.is_empty() {
            return Ok(false);
        }
        let stream = StreamId::of::<A>(id);
        let sequence = self.versioned::<A>(stream)?.end.sequence;
        self.stage::<A>(stream, sequence, &events)?;
        let apply = move |versioned: &mut Versioned| {
            versioned.end.sequence += events.len() as i64;
            if let Some(aggregate) = versioned.aggregate::<A>() {
                events.into_iter().for_each(|event| aggregate.apply(event));
            }
        };
        self.staged.changes.push((stream, Some(Box::new(apply))));
        Ok(true)
    }

    /// Stages the first command of an aggregate whose id was made for this unit. It saves looking for the aggregate.
    pub fn create<A: Decide>(&mut self, id: A::Id, command: A::Command) -> Result<(), Abort<R>>
    where
        A::Error: Into<R>,
    {
        let stream = StreamId::of::<A>(id);
        self.stage::<A>(stream, 0, &A::default().decide(command)?)?;
        self.staged.changes.push((stream, None));
        Ok(())
    }

    /// Stages a statement on a table of your own, which commits together with the unit's events.
    ///
    /// It is for data that must not be in the log, such as what you may have to erase. The statement gets `argument` as
    /// `$1`, of the type `jsonb`. It runs after the events are appended and while the log is locked, so keep it quick.
    pub fn write(&mut self, sql: &'static str, argument: &impl Serialize) -> Result<(), Abort<R>> {
        self.stage_statement(sql, argument, false)
    }

    /// Like [`Self::write`], but the whole unit fails with [`CommandError::NotWritten`] if the statement changes no
    /// row.
    ///
    /// Use it with a `WHERE` or an `ON CONFLICT DO NOTHING` to make the unit depend on the table.
    pub fn require_write(&mut self, sql: &'static str, argument: &impl Serialize) -> Result<(), Abort<R>> {
        self.stage_statement(sql, argument, true)
    }

    /// Returns the id of the aggregate that holds a claim, if any does.
    pub fn holder(&mut self, claim: Claim) -> Result<Option<Uuid>, Abort<R>> {
        match self.draft.claims.entry(claim) {
            Entry::Occupied(entry) => Ok(entry.get().now),
            Entry::Vacant(entry) => match self.previous.holder(entry.key()).or_else(|| self.memory.holder(entry.key()))
            {
                Some(seen) => Ok(entry.insert(DraftClaim { seen, now: seen }).now),
                None => Err(Abort(Reason::Cold(vec![Need::Claim(entry.into_key())]))),
            },
        }
    }

    /// Assumes that a claim is free unless the engine knows otherwise, which saves looking it up. If the assumption is
    /// wrong, the commit notices, and the unit runs again with the true holder.
    pub fn presume_free(&mut self, claim: Claim) {
        if self.previous.holder(&claim).is_none() && self.memory.holder(&claim).is_none() {
            self.draft.claims.entry(claim).or_insert(DraftClaim { seen: None, now: None });
        }
    }

    fn versioned<A: Decide>(&mut self, stream: StreamId) -> Result<&mut Versioned, Abort<R>> {
        match self.draft.aggregates.entry(stream) {
            Entry::Occupied(entry) => Ok(&mut entry.into_mut().now),
            Entry::Vacant(entry) => match self.previous.aggregate(stream).or_else(|| self.memory.aggregate(stream)) {
                Some(known) => Ok(&mut entry.insert(DraftAggregate { seen: known.end, now: known.clone() }).now),
                None => Err(Abort(Reason::Cold(vec![need::<A>(stream)]))),
            },
        }
    }

    fn stage<A: Decide>(&mut self, stream: StreamId, last_sequence: i64, events: &[A::Event]) -> Result<(), Abort<R>> {
        if self.staged.changes.iter().any(|(changed, _)| *changed == stream) {
            return Err(Abort::fault(format!("a unit changed one {} twice", A::TYPE)));
        }
        for (sequence, event) in (last_sequence + 1..).zip(events) {
            let kind = (event.event_type(), event.event_version());
            let stored = NewEvent::new(stream, sequence, kind, event, self.metadata.clone());
            self.staged.events.push(stored.map_err(|error| Abort::failed(CommandError::Unstorable(error)))?);
            for claim in A::claims(event) {
                self.stage_claim(claim, stream.id)?;
            }
        }
        Ok(())
    }

    fn stage_claim(&mut self, claim: Claim, claimant: Uuid) -> Result<(), Abort<R>> {
        let staged = self.staged.claims.iter().find(|(staged, _)| *staged == claim).map(|(_, holder)| *holder);
        match staged.or(self.holder(claim.clone())?) {
            None => self.staged.claims.push((claim, claimant)),
            Some(holder) if holder == claimant => {}
            Some(_) => return Err(Abort(Reason::Taken(claim))),
        }
        Ok(())
    }

    fn stage_statement(
        &mut self,
        sql: &'static str,
        argument: &impl Serialize,
        must_write: bool,
    ) -> Result<(), Abort<R>> {
        let statement = Statement::new(sql, argument, must_write);
        self.staged.statements.push(statement.map_err(|error| Abort::failed(CommandError::Unstorable(error)))?);
        Ok(())
    }
}
