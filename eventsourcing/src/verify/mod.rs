//! Checks the log, and all that derives from it, while the application runs.
//!
//! Every aggregate and read model is checked by being registered. Add your own rules with [`Application::invariant`].

mod log;
mod read_models;
mod snapshots;

use serde::Serialize;

use crate::postgres::{self, Pool, Transaction};
use crate::{Application, Differences, Progress, Result};

/// The results of all checks.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether no difference is left.
    pub ok: bool,
    /// The position of the log's head when the checks began.
    pub position: i64,
    /// The result of each check, in the order in which they ran.
    pub checks: Vec<Check>,
}

/// The result of one check.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The name of what was checked.
    pub name: String,
    /// The differences that were found, before any repair.
    pub differences: Differences,
    /// Whether the differences were repaired, and a second check found none.
    pub repaired: bool,
}

impl Check {
    /// A check that could not be run counts as a difference.
    fn new(name: impl ToString, found: Result<Differences>) -> Self {
        let differences = found.unwrap_or_else(|error| Differences::one(format!("it cannot be checked: {error}")));
        Self { name: name.to_string(), differences, repaired: false }
    }

    /// The future `repair` makes the repair, and returns the differences that are left.
    async fn repair_if(mut self, wanted: bool, repair: impl Future<Output = Result<Differences>>) -> Self {
        if wanted && !self.differences.is_empty() {
            match repair.await {
                Ok(left) => self.repaired = left.is_empty(),
                Err(error) => self.differences.named.push(format!("it could not be repaired: {error}")),
            }
        }
        self
    }

    /// Tells whether the check found no difference, or all of them were repaired.
    pub fn passes(&self) -> bool {
        self.differences.is_empty() || self.repaired
    }
}

/// Checks the log, the claims, the registered invariants, the snapshots and every read model.
///
/// With `repair`, it also repairs what differs. A repair changes only data that derives from the log, and only if the
/// log itself is undamaged.
pub async fn verify(app: &Application, repair: bool, progress: Progress<'_>) -> Result<Report> {
    let pool = app.pool();
    let position = app.log().head().await?.position;
    let mut checks = Vec::from(log::check(app, repair, progress).await?);
    checks.push(Check::new("sequences", broken(pool, &[include_str!("sequences.sql")], position).await));
    for (done, invariant) in app.invariants.iter().enumerate() {
        progress("rules", done as i64, app.invariants.len() as i64);
        checks.push(Check::new(invariant.name, broken(pool, &invariant.queries, position).await));
    }
    // If the log is damaged, the derived data may be the last correct copy, so it is not repaired.
    let repair = repair && checks.iter().all(Check::passes);
    let look = async |delete| snapshots::differences(app, delete, progress).await;
    let delete_and_look = async { look(true).await.and(look(false).await) };
    checks.push(Check::new("snapshots", look(false).await).repair_if(repair, delete_and_look).await);

    for model in app.read_models() {
        checks.push(read_models::check(app, model.projection(), repair, progress).await);
    }
    for name in app.read_models_on_nodes() {
        checks.extend(read_models::check_on_nodes(pool, name, repair, progress).await);
    }
    Ok(Report { ok: checks.iter().all(Check::passes), position, checks })
}

async fn broken(pool: &Pool, rules: &[&str], position: i64) -> Result<Differences> {
    let mut transaction = Transaction::long(pool).await?;
    let mut found = Differences::default();
    // Each query uses one core, so that the application keeps the others.
    transaction.run("SET LOCAL work_mem = '64MB'; SET LOCAL max_parallel_workers_per_gather = 0").await?;
    for rule in rules {
        found.add(postgres::select_differences(transaction.connection(), rule, position).await?);
    }
    transaction.rollback().await.map(|()| found)
}
