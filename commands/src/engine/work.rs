//! What a unit can do: read aggregates and claims, and stage commands.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use cqrs_es::DomainEvent;
use foldhash::HashMap;
use plaza_domain::{Claim, Decide, Refusal};
use plaza_infra::log::NewEvent;
use plaza_infra::log::streams::{StreamEnd, StreamId};
use uuid::Uuid;

use super::CommandError;
use super::load::Need;
use super::memory::Memory;
use super::state::Versioned;

/// Why a unit stopped. Pass it up with `?`. A refusal, or an aggregate's error, converts into one.
pub struct Halt(pub(super) Reason);

pub(super) enum Reason {
    /// The unit runs again once this is loaded.
    Cold(Need),
    Refused(Refusal),
    Failed(CommandError),
}

impl Halt {
    pub(crate) fn fault(reason: impl ToString) -> Self {
        Self(Reason::Failed(CommandError::Fault(reason.to_string())))
    }
}

impl<E: Into<Refusal>> From<E> for Halt {
    fn from(refusal: E) -> Self {
        Self(Reason::Refused(refusal.into()))
    }
}

/// A batch's own copy of all that it has read, with its earlier units' events applied.
#[derive(Default)]
pub(super) struct Draft {
    pub aggregates: HashMap<StreamId, DraftAggregate>,
    pub claims: HashMap<Claim, DraftClaim>,
}

pub(super) struct DraftAggregate {
    pub seen: StreamEnd,
    pub now: Versioned,
}

pub(super) struct DraftClaim {
    pub seen: Option<Uuid>,
    pub now: Option<Uuid>,
}

/// What one unit will do if it runs to its end.
#[derive(Default)]
pub(super) struct Staged {
    pub events: Vec<NewEvent>,
    pub claims: Vec<(Claim, Uuid)>,
    pub changes: Vec<(StreamId, Change)>,
}

/// Applies a command's events. A stream that the unit creates has none, as it is not kept in memory.
pub(super) type Change = Option<Box<dyn FnOnce(&mut Versioned)>>;

/// A unit's view of the log. Its own commands take effect together when it returns, so it does not see them.
pub struct Work<'a> {
    pub(super) memory: &'a mut Memory,
    pub(super) draft: &'a mut Draft,
    pub(super) metadata: &'a Arc<str>,
    pub(super) staged: Staged,
}

impl Work<'_> {
    /// An aggregate's present state, which is its default if it has no events.
    pub fn read<A: Decide>(&mut self, id: A::Id) -> Result<&A, Halt> {
        let aggregate = self.versioned::<A>(stream::<A>(id))?.aggregate::<A>();
        aggregate.map(|aggregate| &*aggregate).ok_or_else(|| Halt::fault("two aggregates share one type name"))
    }

    /// Stages a command, and tells whether it caused any event. A unit may change each aggregate once.
    pub fn execute<A: Decide>(&mut self, id: A::Id, command: A::Command) -> Result<bool, Halt>
    where
        A::Error: Into<Refusal>,
    {
        let events = self.read::<A>(id)?.decide(command)?;
        self.record::<A>(id, events)
    }

    /// The second half of [`Self::execute`], for a unit that must look at what the aggregate has decided.
    pub(crate) fn record<A: Decide>(&mut self, id: A::Id, events: Vec<A::Event>) -> Result<bool, Halt> {
        if events.is_empty() {
            return Ok(false);
        }
        let stream = stream::<A>(id);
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

    /// Stages the first command of an aggregate whose id was made for this unit, which saves looking for it.
    pub fn create<A: Decide>(&mut self, id: A::Id, command: A::Command) -> Result<(), Halt>
    where
        A::Error: Into<Refusal>,
    {
        self.stage::<A>(stream::<A>(id), 0, &A::default().decide(command)?)?;
        self.staged.changes.push((stream::<A>(id), None));
        Ok(())
    }

    /// The id of the aggregate that holds a claim.
    pub fn holder(&mut self, claim: Claim) -> Result<Option<Uuid>, Halt> {
        match self.draft.claims.entry(claim) {
            Entry::Occupied(entry) => Ok(entry.get().now),
            Entry::Vacant(entry) => match self.memory.holder(entry.key()) {
                Some(seen) => Ok(entry.insert(DraftClaim { seen, now: seen }).now),
                None => Err(Halt(Reason::Cold(Need::Claim(entry.into_key())))),
            },
        }
    }

    /// Takes a claim to be free unless it is known not to be, which saves looking. If that is wrong, the append fails
    /// and the unit runs again, knowing better.
    pub fn presume_free(&mut self, claim: Claim) {
        if self.memory.holder(&claim).is_none() {
            self.draft.claims.entry(claim).or_insert(DraftClaim { seen: None, now: None });
        }
    }

    fn versioned<A: Decide>(&mut self, stream: StreamId) -> Result<&mut Versioned, Halt> {
        match self.draft.aggregates.entry(stream) {
            Entry::Occupied(entry) => Ok(&mut entry.into_mut().now),
            Entry::Vacant(entry) => match self.memory.aggregate(stream) {
                Some(known) => Ok(&mut entry.insert(DraftAggregate { seen: known.end, now: known.clone() }).now),
                None => Err(Halt(Reason::Cold(Need::Aggregate(stream, Versioned::new(Box::new(A::default())))))),
            },
        }
    }

    fn stage<A: Decide>(&mut self, stream: StreamId, last_sequence: i64, events: &[A::Event]) -> Result<(), Halt> {
        if self.staged.changes.iter().any(|(changed, _)| *changed == stream) {
            return Err(Halt::fault(format!("a unit changed one {} twice", A::TYPE)));
        }
        for (sequence, event) in (last_sequence + 1..).zip(events) {
            let kind = (event.event_type(), event.event_version());
            let stored = NewEvent::new(stream, sequence, kind, event, self.metadata.clone());
            self.staged.events.push(stored.map_err(|error| Halt(Reason::Failed(CommandError::Unstorable(error))))?);
            for claim in A::claims(event) {
                let staged = self.staged.claims.iter().find(|(staged, _)| *staged == claim).map(|(_, holder)| *holder);
                match staged.or(self.holder(claim.clone())?) {
                    None => self.staged.claims.push((claim, stream.id)),
                    Some(holder) if holder == stream.id => {}
                    Some(_) => {
                        return Err(Refusal::Rule { code: "taken", detail: format!("{} is taken", claim.key) }.into());
                    }
                }
            }
        }
        Ok(())
    }
}

fn stream<A: Decide>(id: A::Id) -> StreamId {
    StreamId { aggregate_type: A::TYPE, id: id.into() }
}
