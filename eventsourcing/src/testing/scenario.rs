//! Given-when-then over several aggregates, in memory.

use std::fmt::Debug;
use std::sync::Arc;

use metrics::Counter;

use crate::engine::Reason;
use crate::engine::memory::Need;
use crate::engine::memory::{Memory, Versioned};
use crate::engine::unit_of_work::Draft;
use crate::log::NewEvent;
use crate::log::streams::StreamId;
use crate::{Abort, CommandError, Decide, UnitOfWork};

/// The events that have happened before a unit of work is tried. The README has an example.
///
/// The unit runs on the same [`UnitOfWork`] as in the engine, with the same checks of claims. Its statements on your
/// own tables are not run.
pub struct Scenario {
    memory: Memory,
}

impl Default for Scenario {
    fn default() -> Self {
        Self { memory: Memory::new(usize::MAX / 2, [Counter::noop(), Counter::noop()]) }
    }
}

impl Scenario {
    /// Returns a scenario in which nothing has happened.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds past events of one aggregate.
    pub fn given<A: Decide>(mut self, id: A::Id, events: impl IntoIterator<Item = A::Event>) -> Self {
        let stream = StreamId::of::<A>(id);
        let mut known =
            self.memory.aggregate(stream).cloned().unwrap_or_else(|| Versioned::new(Box::new(A::default())));
        for event in events {
            for claim in A::claims(&event) {
                self.memory.remember_holder(claim, Some(stream.id));
            }
            known.end.sequence += 1;
            let Some(aggregate) = known.aggregate::<A>() else { panic!("two aggregates share the type {}", A::TYPE) };
            aggregate.apply(event);
        }
        self.memory.remember(stream, known);
        self
    }

    /// Runs a unit of work.
    pub fn when<T, R>(mut self, unit: impl Fn(&mut UnitOfWork<'_, R>) -> Result<T, Abort<R>>) -> Outcome<T, R> {
        let metadata = Arc::from("{}");
        let previous = Draft::default();
        loop {
            let mut draft = Draft::default();
            let mut work = UnitOfWork::new(&mut self.memory, &previous, &mut draft, &metadata);
            match unit(&mut work) {
                Ok(value) => return Outcome { result: Ok(value), unchecked: work.staged.events },
                Err(Abort(Reason::Cold(needs))) => needs.into_iter().for_each(|need| match need {
                    Need::Aggregate(stream, empty) => self.memory.remember(stream, empty),
                    Need::Claim(claim) => self.memory.remember_holder(claim, None),
                }),
                Err(Abort(reason)) => return Outcome { result: Err(reason.into_error(0)), unchecked: Vec::new() },
            }
        }
    }
}

/// What a unit of work did in a [`Scenario`]. Its methods panic if that is not what they expect.
#[must_use = "end with `and_nothing_else`, `then_refused` or `error`, so that no event goes unchecked"]
pub struct Outcome<T, R> {
    result: Result<T, CommandError<R>>,
    unchecked: Vec<NewEvent>,
}

impl<T, R: Debug> Outcome<T, R> {
    /// Expects the unit to have succeeded, and to have given one aggregate exactly these events.
    #[track_caller]
    pub fn then<A: Decide>(mut self, id: A::Id, expected: impl IntoIterator<Item = A::Event>) -> Self {
        if let Err(error) = &self.result {
            panic!("events were expected, but the unit failed: {error:?}");
        }
        let stream = StreamId::of::<A>(id);
        let mut written: Vec<A::Event> = Vec::new();
        for event in self.unchecked.extract_if(.., |event| event.stream == stream) {
            match serde_json::from_str(&event.payload) {
                Ok(event) => written.push(event),
                Err(error) => panic!("{} cannot be read back: {error}", event.payload),
            }
        }
        assert_eq!(written, Vec::from_iter(expected), "the events of {} {}", A::TYPE, stream.id);
        self
    }

    /// Expects the unit to have succeeded with no events but those already checked, and returns its result.
    #[track_caller]
    pub fn and_nothing_else(self) -> T {
        let others = Vec::from_iter(self.unchecked.iter().map(|event| &event.payload));
        assert!(others.is_empty(), "the unit also wrote {others:?}");
        match self.result {
            Ok(value) => value,
            Err(error) => panic!("the unit failed: {error:?}"),
        }
    }

    /// Expects the application's rules to have refused the unit for this reason.
    #[track_caller]
    pub fn then_refused(self, expected: R)
    where
        R: PartialEq,
    {
        match self.error() {
            CommandError::Refused { refusal, .. } => assert_eq!(refusal, expected),
            other => panic!("the refusal {expected:?} was expected, but the unit failed with {other:?}"),
        }
    }

    /// Expects the unit to have failed, and returns the error that the engine would have given.
    #[track_caller]
    pub fn error(self) -> CommandError<R> {
        let Err(error) = self.result else { panic!("a failure was expected, but the unit succeeded") };
        error
    }
}
