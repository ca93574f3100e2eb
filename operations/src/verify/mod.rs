//! Checks the log, and all that derives from it, while the site runs.
//!
//! Every aggregate and read model is checked by being registered. A feature's own rules go into [`RULES`].

mod log;
mod read_models;
mod snapshots;

use plaza_infra::postgres::{self, Pool, Transaction};
use plaza_infra::{Differences, Result};
use plaza_projections::{ReadModels, Stores};
use serde::Serialize;

use crate::Progress;

macro_rules! on_moves {
    ($rule:literal) => {
        concat!(include_str!("rules/moves.sql"), include_str!(concat!("rules/", $rule, ".sql")))
    };
}

/// Queries on the log up to the position `$1`, each row of which names a broken rule. They are in SQL so that they
/// share no code, and so no mistake, with the aggregates that keep these rules.
const RULES: [(&str, &[&str]); 6] = [
    ("sequences", &[include_str!("rules/sequences.sql")]),
    ("stock", &[include_str!("rules/stock_limits.sql"), include_str!("rules/stock_and_orders.sql")]),
    (
        "orders",
        &[include_str!("rules/orders.sql"), include_str!("rules/prices.sql"), include_str!("rules/redemptions.sql")],
    ),
    ("money", &[include_str!("rules/money.sql"), include_str!("rules/refunds.sql")]),
    (
        "challenges",
        &[on_moves!("slots"), on_moves!("waiting_lists"), on_moves!("participants"), on_moves!("challenge_terms")],
    ),
    ("people", &[include_str!("rules/ties.sql"), include_str!("rules/leavers.sql"), include_str!("rules/ratings.sql")]),
];

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether no difference is left.
    pub ok: bool,
    /// The log's head at the start.
    pub position: i64,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub differences: Differences,
    /// Whether they were mended, and a second look found none.
    pub repaired: bool,
}

impl Check {
    /// What cannot be checked does not pass.
    fn new(name: impl ToString, found: Result<Differences>) -> Self {
        let differences = found.unwrap_or_else(|error| Differences::one(format!("it cannot be checked: {error}")));
        Self { name: name.to_string(), differences, repaired: false }
    }

    /// `repair` mends and looks again.
    async fn mend(mut self, wanted: bool, repair: impl Future<Output = Result<Differences>>) -> Self {
        if wanted && !self.differences.is_empty() {
            match repair.await {
                Ok(left) => self.repaired = left.is_empty(),
                Err(error) => self.differences.named.push(format!("it could not be repaired: {error}")),
            }
        }
        self
    }

    pub fn passes(&self) -> bool {
        self.differences.is_empty() || self.repaired
    }
}

/// A repair touches only what derives from the log, and only if the log is sound.
pub async fn verify(stores: &Stores, repair: bool, progress: Progress<'_>) -> Result<Report> {
    let (pool, position) = (&stores.pool, stores.log.head().await?.position);
    let mut checks = Vec::from(log::check(pool, repair, progress).await?);
    for (done, (name, rules)) in RULES.iter().enumerate() {
        progress("rules", done as i64, RULES.len() as i64);
        checks.push(Check::new(name, broken(pool, rules, position).await));
    }
    // What derives from a damaged log may be the last copy of the truth.
    let repair = repair && checks.iter().all(Check::passes);
    let look = async |delete| snapshots::differences(pool, delete, progress).await;
    let delete_and_look = async { look(true).await.and(look(false).await) };
    checks.push(Check::new("snapshots", look(false).await).mend(repair, delete_and_look).await);
    let models = ReadModels::new(stores);
    for model in models.all() {
        checks.push(read_models::check(stores, model.projection(), repair, progress).await);
    }
    for name in models.on_nodes() {
        checks.extend(read_models::check_on_nodes(pool, name, repair, progress).await);
    }
    Ok(Report { ok: checks.iter().all(Check::passes), position, checks })
}

async fn broken(pool: &Pool, rules: &[&str], position: i64) -> Result<Differences> {
    let (mut transaction, mut found) = (Transaction::long(pool).await?, Differences::default());
    // One core, so that the site keeps the others.
    transaction.run("SET LOCAL work_mem = '64MB'; SET LOCAL max_parallel_workers_per_gather = 0").await?;
    for rule in rules {
        found.add(postgres::select_differences(transaction.connection(), rule, position).await?);
    }
    transaction.rollback().await.map(|()| found)
}
