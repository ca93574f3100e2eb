//! Compares each read model with a fresh rebuild, and rebuilds it if a repair is wanted.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Check;
use crate::postgres::Pool;
use crate::projection::{self, Projection, on_nodes};
use crate::{Application, Differences, Error, Progress, Result, faults, lease};

const WAIT_FOR_A_WORKER: Duration = Duration::from_secs(600);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A comparison is tried several times, because a replay can switch generations while it runs.
const TRIES: u32 = 3;

pub(super) async fn check(
    app: &Application,
    projection: &dyn Projection,
    repair: bool,
    progress: Progress<'_>,
) -> Check {
    let name = format!("read model {}", projection.spec().name);
    let progress = |position, target| progress(&name, position, target);
    let rebuild_and_look = async {
        projection::rebuild(projection, &app.reader(), &progress).await?;
        differences(app, projection, &progress).await
    };
    Check::new(&name, differences(app, projection, &progress).await).repair_if(repair, rebuild_and_look).await
}

/// Returns `None` if no node that has this read model is running.
pub(super) async fn check_on_nodes(pool: &Pool, model: &str, repair: bool, progress: Progress<'_>) -> Option<Check> {
    let name = format!("read model {model}");
    let progress = |position, target| progress(&name, position, target);
    let look = async || {
        let answers = on_nodes::verify(pool, model, &progress).await?;
        let mut found = Differences::default();
        let is_anywhere = !answers.is_empty();
        for (node, answer) in answers {
            let Differences { count, named } =
                answer.unwrap_or_else(|error| Differences::one(format!("it cannot be checked: {error}")));
            found.add(Differences { count, named: named.iter().map(|named| format!("on {node}, {named}")).collect() });
        }
        Ok(is_anywhere.then_some(found))
    };
    let rebuild_and_look =
        async { on_nodes::replay(pool, model, &progress).await.and(look().await).map(Option::unwrap_or_default) };
    Some(Check::new(&name, look().await.transpose()?).repair_if(repair, rebuild_and_look).await)
}

async fn differences(
    app: &Application,
    projection: &dyn Projection,
    progress: projection::Progress<'_>,
) -> Result<Differences> {
    let reader = app.reader();
    let deadline = Instant::now() + WAIT_FOR_A_WORKER;
    let mut tries = 1;
    loop {
        match projection.differences(&reader, progress).await {
            Err(Error::Building) if app.log().head().await?.position == 0 => return Ok(Differences::default()),
            Err(Error::Building) if Instant::now() < deadline && is_being_built(app, projection).await? => {}
            Err(Error::Building) => return Ok(Differences::one("this version of it has no live generation")),
            Err(Error::Diverged(position)) => {
                return Ok(Differences::one(format!(
                    "it is at position {position} of a history that the log does not have"
                )));
            }
            Err(error) if tries < TRIES && (matches!(error, Error::Interrupted(_)) || is_dropped(&error)) => tries += 1,
            found => return found,
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Tells whether the error is about a missing table or schema.
fn is_dropped(error: &Error) -> bool {
    error.has_code("42P01") || error.has_code("3F000")
}

async fn is_being_built(app: &Application, projection: &dyn Projection) -> Result<bool> {
    let is_failing = faults::current(app.pool()).await?.contains_key(projection.spec().name);
    Ok(!is_failing && lease::any_held(app.pool()).await?)
}
