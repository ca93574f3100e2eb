//! Reactors, which act on events, and schedulers, which act on deadlines.

pub mod awards;
pub mod bills;
pub mod closures;
pub mod expiry;
pub mod guide;
pub mod inquiries;
pub mod lapse_refunds;
pub mod lapse_reminders;
pub mod merges;
pub mod months;
pub mod outbox;
pub mod people;
pub mod pictures;
pub mod refund_retries;
pub mod refunds;
pub mod schedule;
pub mod splits;
pub mod staff_reviews;
pub mod sweep;
pub mod trial;

use plaza_commands::{Context, started_by};
use plaza_domain::{Actor, Metadata};
use plaza_eventsourcing::Recorded;
use plaza_eventsourcing::reactor::Spec;

/// Returns the context of a command that a reactor gives because of an event. It continues the event's chain of causes.
pub fn because_of(event: &Recorded, reactor: Spec) -> Context {
    Context::from(Metadata {
        actor: Actor::Reactor(reactor.name),
        correlation_id: event.metadata.correlation_id.parse().unwrap_or_default(),
        event_position: Some(event.position),
        trace: event.trace,
    })
}

/// Returns the context of a command that a scheduler gives. `set_at` is the position of the event that set the deadline.
fn because_of_deadline(scheduler: &'static str, set_at: i64) -> Context {
    let mut context = started_by(Actor::Reactor(scheduler));
    context.metadata.event_position = Some(set_at);
    context
}
