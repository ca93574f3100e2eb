//! What the engine needs of an aggregate, beyond the trait of cqrs-es.

mod any_event;
mod decode;
mod macros;
mod registry;
mod state;

use cqrs_es::Aggregate;
use cqrs_es::event_sink::EventSink;
use cqrs_es::persist::EventUpcaster;
use futures_util::FutureExt;
use uuid::Uuid;

pub use any_event::{AggregateType, AnyEvent};
pub use decode::{DecodeError, decode};
pub use macros::Versions;
pub use registry::{AggregateKind, Aggregates};
pub use state::AnyState;
#[cfg(feature = "runtime")]
pub(crate) use state::State;

/// A cqrs-es aggregate that the engine can run: it decides on a command without changing its state.
///
/// The engine clones an aggregate once for each batch that changes it, so that it can go back if the commit fails. Keep
/// `Clone` cheap. A collection that grows with use should be a persistent one, such as those of the `imbl` crate.
pub trait Decide: Aggregate + Clone + 'static {
    /// The id of one aggregate of this type. It is a [`Uuid`], or a type of your own that wraps one.
    type Id: Copy + Into<Uuid> + From<Uuid>;

    /// Raise this number when the fields of the state or the meaning of `apply` change. Snapshots of another format are
    /// ignored.
    const SNAPSHOT_FORMAT: i32 = 1;

    /// Returns the events that the command causes. An empty list means that there is nothing to do.
    ///
    /// The engine may call this several times for one command, so it must not do I/O, read a clock or draw a random
    /// number. For an aggregate that has its rules in `handle`, call [`decide_by_handling`].
    fn decide(&self, command: Self::Command) -> Result<Vec<Self::Event>, Self::Error>;

    /// Returns the unique names that an event takes for its aggregate.
    fn claims(_event: &Self::Event) -> Vec<Claim> {
        Vec::new()
    }

    /// Returns the upcasters that are applied, in order, to each stored event before it is decoded.
    fn upcasters() -> &'static [Box<dyn EventUpcaster>] {
        &[]
    }
}

/// A name that at most one aggregate can hold, such as a booking's reference. It is taken in the same commit as
/// its event, and is never released. For a name that can become free again, use an aggregate whose id is
/// [`aggregate_id`](crate::aggregate_id) of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    /// The kind of name. Equal keys of different kinds do not conflict.
    pub namespace: &'static str,
    /// The name itself.
    pub key: String,
}

/// Implements [`Decide::decide`] for an ordinary cqrs-es aggregate, by running its `handle` on a copy.
///
/// # Panics
///
/// It panics if `handle` has to wait, as it does for I/O. The engine then fails that one command. Fetch what a decision
/// needs beforehand, and pass it in the command.
pub fn decide_by_handling<A: Aggregate + Clone>(
    aggregate: &A,
    command: A::Command,
    services: &A::Services,
) -> Result<Vec<A::Event>, A::Error> {
    let handle = async {
        let sink = EventSink::default();
        aggregate.clone().handle(command, services, &sink).await?;
        Ok(sink.collect().await)
    };
    // Tokio would otherwise make the sink's lock wait now and then, to be fair to other tasks.
    let decided = tokio::task::unconstrained(handle).now_or_never();
    decided.unwrap_or_else(|| panic!("the handler of {} waited for something, but a decision must not do I/O", A::TYPE))
}

/// Implements cqrs-es's `handle` for an aggregate that has its rules in [`Decide::decide`].
pub async fn write_decision<A: Decide>(
    aggregate: &mut A,
    command: A::Command,
    sink: &EventSink<A>,
) -> Result<(), A::Error> {
    for event in aggregate.decide(command)? {
        sink.write(event, aggregate).await;
    }
    Ok(())
}

/// Turns a text id, as cqrs-es uses, into the id of an aggregate here.
///
/// A UUID in its usual form stays what it is. Any other text gives a UUID of version 5, always the same one.
pub fn aggregate_id(text: &str) -> Uuid {
    let as_written = Uuid::try_parse(text).ok().filter(|id| id.to_string() == text);
    as_written.unwrap_or_else(|| Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()))
}
