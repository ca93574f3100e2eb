//! A unit on its way through the engine, with the caller who waits for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use plaza_infra::log::receipts::Idempotency;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{CommandError, CommandResult, Committed, Context, Halt, Work};

pub(super) struct Job {
    pub unit: Box<dyn Unit>,
    pub metadata: Arc<str>,
    pub idempotency: Option<Idempotency>,
    _permit: OwnedSemaphorePermit,
}

impl Job {
    pub fn new<T, U>(
        context: Context,
        unit: U,
        permit: OwnedSemaphorePermit,
    ) -> (Self, oneshot::Receiver<CommandResult<T>>)
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        U: Fn(&mut Work<'_>) -> Result<T, Halt> + Send + 'static,
    {
        let (caller, answer) = oneshot::channel();
        let unit = Box::new(Typed { unit, value: None, caller });
        let metadata = context.cause.metadata().into();
        (Self { unit, metadata, idempotency: context.idempotency, _permit: permit }, answer)
    }

    /// Frees the job's place in the queue first, so that the caller finds it free.
    pub fn answer(self, position: Result<i64, CommandError>) {
        drop(self._permit);
        self.unit.answer(position);
    }
}

/// A unit with its result's type hidden. It keeps its latest result until it is answered.
pub(super) trait Unit: Send {
    fn run(&mut self, work: &mut Work<'_>) -> Result<(), Halt>;
    fn receipt(&self) -> Result<String, Halt>;
    /// Takes its result from a receipt instead.
    fn repeat(&mut self, receipt: &str) -> Result<(), Halt>;
    fn is_abandoned(&self) -> bool;
    fn answer(self: Box<Self>, position: Result<i64, CommandError>);
}

struct Typed<T, U> {
    unit: U,
    value: Option<T>,
    caller: oneshot::Sender<CommandResult<T>>,
}

impl<T, U> Unit for Typed<T, U>
where
    T: Serialize + DeserializeOwned + Send,
    U: Fn(&mut Work<'_>) -> Result<T, Halt> + Send,
{
    fn run(&mut self, work: &mut Work<'_>) -> Result<(), Halt> {
        // Deciding changes no state, so a panic spoils nothing but its own unit.
        let decided = catch_unwind(AssertUnwindSafe(|| (self.unit)(work)));
        self.value = Some(decided.map_err(|_| Halt::fault("a unit panicked"))??);
        Ok(())
    }

    fn receipt(&self) -> Result<String, Halt> {
        serde_json::to_string(&self.value).map_err(Halt::fault)
    }

    fn repeat(&mut self, receipt: &str) -> Result<(), Halt> {
        self.value = Some(serde_json::from_str(receipt).map_err(Halt::fault)?);
        Ok(())
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn answer(self: Box<Self>, position: Result<i64, CommandError>) {
        let value = self.value.ok_or_else(|| CommandError::Fault("a unit was answered before it ran".into()));
        let _ = self.caller.send(position.and_then(|position| Ok(Committed { value: value?, position })));
    }
}
