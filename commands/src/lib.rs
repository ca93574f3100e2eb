//! The write side: the use cases, which hand units of work to the engine.

pub mod account_deletion;
pub mod api_keys;
pub mod chains;
pub mod challenges;
pub mod chats;
pub mod clicks;
mod comments;
pub mod data_views;
pub mod districts;
pub mod entries;
pub mod follows;
pub mod images;
pub mod invitations;
pub mod knowledge;
pub mod links;
mod listing_pictures;
pub mod moderation;
mod notices;
pub mod notifications;
pub mod orders;
pub mod payments;
pub mod phone_rule;
pub mod places;
pub mod posts;
pub mod profiles;
pub mod proposals;
pub mod quota;
pub mod redemptions;
pub mod refunds;
pub mod revocations;
pub mod screening;
pub mod settlement;
pub mod site;
pub mod staff;
mod stock;
pub mod synonyms;
mod use_cases;
pub mod vouchers;

use plaza_clock::Clock;
use plaza_domain::time::Moment;
use plaza_domain::{Actor, Metadata, Refusal};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor;
use uuid::Uuid;

pub use plaza_eventsourcing::Committed;
pub use use_cases::{Resources, UseCases};

// The library's types, with Plaza's refusals and metadata.
pub type Engine = plaza_eventsourcing::Engine<Refusal>;
pub type UnitOfWork<'a> = plaza_eventsourcing::UnitOfWork<'a, Refusal>;
pub type Abort = plaza_eventsourcing::Abort<Refusal>;
pub type Context = plaza_eventsourcing::Context<Metadata>;
pub type CommandError = plaza_eventsourcing::CommandError<Refusal>;
pub type CommandResult<T> = Result<Committed<T>, CommandError>;

/// Returns the context of a command that does not come from a request. The command gets a new correlation id.
pub fn started_by(actor: Actor) -> Context {
    Metadata::new(actor, Uuid::now_v7()).into()
}

/// Waits briefly for reactors to finish their tasks for one aggregate, and then returns a position that includes their
/// events.
async fn followed_up(pool: &Pool, reactors: &[&str], aggregate_id: Uuid, position: i64) -> i64 {
    reactor::wait_for(pool, reactors, aggregate_id, position).await;
    Log::new(pool.clone()).head().await.map_or(position, |head| head.position)
}

fn now(clock: &Clock) -> Moment {
    let at = clock.now();
    Moment { at, day: clock.day(at) }
}

/// Returns the answer to an earlier request with this context's idempotency key, if there was one. A command uses this to
/// skip the costly work that comes before its unit of work.
pub async fn earlier_answer<T>(engine: &Engine, context: Context) -> Result<Option<Committed<T>>, CommandError>
where
    T: serde::Serialize + serde::de::DeserializeOwned + Send + 'static,
{
    if context.idempotency.is_none() {
        return Ok(None);
    }
    match engine.run(context, |_| Err(Refusal::NotFound("answer").into())).await {
        Err(CommandError::Refused { .. }) => Ok(None),
        earlier => earlier.map(Some),
    }
}
