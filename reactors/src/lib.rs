//! What happens because of an event or a deadline.

mod expiry;
mod refunds;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use plaza_commands::{CommandError, UseCases};
use plaza_domain::AnyEvent;
use plaza_infra::Error;
use plaza_infra::reactor::Reactor;

pub use expiry::Expiry;

/// Enough to fill the engine's batches, and a tenth of its queue.
const COMMANDS_IN_FLIGHT: usize = 1000;

/// Every reactor that follows events.
pub fn all(use_cases: &UseCases) -> Vec<Arc<dyn Reactor<AnyEvent>>> {
    vec![Arc::new(refunds::Refunds(use_cases.payments.clone()))]
}

/// Runs every command, so that one that fails holds up no other, and then reports the first failure.
async fn run_all<F>(commands: Vec<F>) -> plaza_infra::Result<()>
where
    F: Future<Output = Result<(), CommandError>>,
{
    let results: Vec<_> = stream::iter(commands).buffer_unordered(COMMANDS_IN_FLIGHT).collect().await;
    results.into_iter().collect::<Result<(), _>>().map_err(|error| match error {
        CommandError::Busy | CommandError::Unavailable(_) => Error::Interrupted(error.to_string()),
        error => Error::Unusable(error.to_string()),
    })
}
