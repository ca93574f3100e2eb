//! What happens because of an event or a deadline.

mod closures;
mod deadlines;
mod expiry;
mod guide;
mod inquiries;
mod people;
mod pictures;
mod refund_retries;
mod refunds;
mod schedule;
mod staff_reviews;
mod sweep;
mod trial;

use std::sync::Arc;

use plaza_commands::{CommandError, Context, UseCases};
use plaza_domain::{Actor, AnyEvent, Cause};
use plaza_identity::Accounts;
use plaza_infra::Error;
use plaza_infra::log::Log;
use plaza_infra::reactor::{Reactor, Spec};
use plaza_projections::{Event, ReadModels};

pub use deadlines::Deadlines;
pub use guide::GUIDE;
pub use refunds::requested as requested_refund;
pub use sweep::Sweep;
pub use trial::Trial;

/// Every reactor, for what has to know of them without running them.
pub const SPECS: [Spec; 11] = [
    closures::SPEC,
    refund_retries::SPEC,
    staff_reviews::SPEC,
    GUIDE,
    expiry::SPEC,
    schedule::SPEC,
    refunds::SPEC,
    inquiries::SPEC,
    people::SPEC,
    pictures::SPEC,
    pictures::UNUSED_SPEC,
];

/// Together, one for each of [`SPECS`] but the guide.
pub struct Reactors {
    /// Each is run by itself, and as a reactor too.
    pub deadlines: Vec<Arc<Deadlines>>,
    pub of_events: Vec<Arc<dyn Reactor<AnyEvent>>>,
}

impl Reactors {
    pub fn new(use_cases: &UseCases, read_models: &ReadModels, accounts: &Accounts) -> Self {
        let Accounts { pool, clock, .. } = accounts;
        let timetables: [Box<dyn deadlines::Timetable>; _] = [
            Box::new(expiry::Expiry(use_cases.payments.clone(), read_models.orders.clone(), pool.clone())),
            Box::new(refund_retries::RefundRetries {
                refunds: use_cases.refunds.clone(),
                orders: read_models.orders.clone(),
                pool: pool.clone(),
            }),
            Box::new(schedule::Schedule(use_cases.challenges.clone(), read_models.challenges.clone())),
            Box::new(pictures::Unused(use_cases.images.clone(), read_models.posts.clone())),
        ];
        Self {
            deadlines: timetables.map(|timetable| Deadlines::new(timetable, pool.clone(), clock.clone()).into()).into(),
            of_events: vec![
                Arc::new(refunds::Refunds(use_cases.payments.clone())),
                Arc::new(inquiries::Inquiries(use_cases.payments.clone())),
                Arc::new(people::People(use_cases.clone(), read_models.clone(), Log::new(pool.clone()), clock.clone())),
                Arc::new(pictures::Pictures(use_cases.images.clone())),
                Arc::new(closures::Closures {
                    use_cases: use_cases.clone(),
                    read_models: read_models.clone(),
                    accounts: accounts.clone(),
                    log: Log::new(pool.clone()),
                }),
                Arc::new(staff_reviews::StaffReviews(use_cases.places.clone())),
            ],
        }
    }
}

pub fn because_of(event: &Event, reactor: Spec) -> Context {
    let cause = Cause::new(Actor::Reactor(reactor.name), event.correlation_id);
    Cause { event_position: Some(event.position), trace: event.trace, ..cause }.into()
}

/// Keeps an outage apart from a failure of the work itself.
pub fn failure(error: CommandError) -> Error {
    match error {
        CommandError::Busy | CommandError::Unavailable(_) => Error::Interrupted(error.to_string()),
        error => Error::Unusable(error.to_string()),
    }
}
