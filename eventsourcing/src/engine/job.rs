//! A unit of work on its way through the engine, with the caller who waits for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Abort, CommandError, Committed, Refusal, UnitOfWork};
use crate::log::idempotency::Idempotency;

type Answer<T, R> = Result<Committed<T>, CommandError<R>>;

pub(crate) struct Job<R> {
    pub unit: Box<dyn Unit<R>>,
    /// The command's metadata, as JSON.
    pub metadata: Arc<str>,
    pub idempotency: Option<Idempotency>,
    /// Set when Postgres has refused a batch and this job may be the cause. It then gets a batch of its own.
    pub runs_alone: bool,
    permit: OwnedSemaphorePermit,
}

impl<R: Refusal> Job<R> {
    pub fn new<T, U>(
        metadata: Arc<str>,
        idempotency: Option<Idempotency>,
        unit: U,
        permit: OwnedSemaphorePermit,
    ) -> (Self, oneshot::Receiver<Answer<T, R>>)
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        U: Fn(&mut UnitOfWork<'_, R>) -> Result<T, Abort<R>> + Send + 'static,
    {
        let (caller, answer) = oneshot::channel();
        let unit = Box::new(TypedUnit { unit, value: None, caller });
        (Self { unit, metadata, idempotency, runs_alone: false, permit }, answer)
    }

    /// Frees the job's place in the queue before it answers, so that the caller finds the place free.
    pub fn answer(self, position: Result<i64, CommandError<R>>) {
        drop(self.permit);
        self.unit.answer(position);
    }
}

/// A unit of work with the type of its result hidden. It keeps its latest result until it is answered.
pub(crate) trait Unit<R>: Send {
    fn run(&mut self, work: &mut UnitOfWork<'_, R>) -> Result<(), Abort<R>>;
    /// Returns the result as JSON, for the idempotency record.
    fn save_result(&self) -> Result<String, Abort<R>>;
    /// Takes the result from an idempotency record, instead of running.
    fn restore_result(&mut self, json: &str) -> Result<(), Abort<R>>;
    fn is_abandoned(&self) -> bool;
    fn answer(self: Box<Self>, position: Result<i64, CommandError<R>>);
}

struct TypedUnit<T, U, R> {
    unit: U,
    value: Option<T>,
    caller: oneshot::Sender<Answer<T, R>>,
}

impl<T, U, R: Refusal> Unit<R> for TypedUnit<T, U, R>
where
    T: Serialize + DeserializeOwned + Send,
    U: Fn(&mut UnitOfWork<'_, R>) -> Result<T, Abort<R>> + Send,
{
    fn run(&mut self, work: &mut UnitOfWork<'_, R>) -> Result<(), Abort<R>> {
        // Deciding changes no state, so a panic affects only its own unit of work.
        match catch_unwind(AssertUnwindSafe(|| (self.unit)(work))) {
            Ok(decided) => self.value = Some(decided?),
            Err(_) => return Err(Abort::fault("a unit panicked")),
        }
        Ok(())
    }

    fn save_result(&self) -> Result<String, Abort<R>> {
        serde_json::to_string(&self.value).map_err(Abort::fault)
    }

    fn restore_result(&mut self, json: &str) -> Result<(), Abort<R>> {
        self.value = Some(serde_json::from_str(json).map_err(Abort::<R>::fault)?);
        Ok(())
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn answer(self: Box<Self>, position: Result<i64, CommandError<R>>) {
        let Self { value, caller, .. } = *self;
        let answer = position.and_then(|position| match value {
            Some(value) => Ok(Committed { value, position }),
            None => Err(CommandError::Fault("a unit was answered before it ran".into())),
        });
        // The caller may have stopped waiting.
        let _ = caller.send(answer);
    }
}
