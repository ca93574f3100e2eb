//! Reads every event, and compares the claims with those that the events took.

use super::Check;
use crate::log::audit::Entry;
use crate::postgres::{self, Transaction};
use crate::transfer::{insert_claims, well_formed};
use crate::{Aggregates, Application, Claim, Differences, Progress, Result, Timed};

const REPAIR_CLAIMS: &str = "
    DELETE FROM {stored} stored WHERE NOT EXISTS (SELECT FROM pg_temp.claims fresh WHERE fresh::text = stored::text);
    INSERT INTO {stored} TABLE pg_temp.claims ON CONFLICT DO NOTHING";

pub(super) async fn check(app: &Application, repair: bool, progress: Progress<'_>) -> Result<[Check; 2]> {
    let mut transaction = Transaction::snapshot(app.pool()).await?;
    let first =
        sqlx::query_as("SELECT quote_ident(current_schema()) || '.claims', coalesce(max(position), 0) FROM events");
    let (stored, head): (String, i64) = first.fetch_one(transaction.connection()).timed().await?;
    // From here on, the name `claims` without a schema means this temporary table.
    transaction.run("CREATE TEMPORARY TABLE claims (LIKE claims INCLUDING INDEXES) ON COMMIT DROP").await?;
    let log = Check::new("log", Ok(read_all(&mut transaction, app.aggregates(), head, progress).await?));

    let claims = Check::new("claims", postgres::differences(transaction.connection(), &stored, "claims").await);
    let repair_and_look = async {
        transaction.run(&REPAIR_CLAIMS.replace("{stored}", &stored)).await?;
        let left = postgres::differences(transaction.connection(), &stored, "claims").await?;
        transaction.commit().await.map(|()| left)
    };
    // The claims are not repaired from a damaged log.
    let claims = claims.repair_if(repair && log.passes(), repair_and_look).await;
    Ok([log, claims])
}

async fn read_all(
    transaction: &mut Transaction,
    aggregates: &Aggregates,
    head: i64,
    progress: Progress<'_>,
) -> Result<Differences> {
    let mut found = Differences::default();
    let mut last = None::<Entry>;
    loop {
        let page = sqlx::query_as("SELECT * FROM events WHERE position > $1 ORDER BY position LIMIT 2000");
        let page = page.bind(last.as_ref().map_or(i64::MIN, |last| last.position));
        let page: Vec<Entry> = page.fetch_all(transaction.connection()).timed().await?;
        let Some(reached) = page.last().map(|entry| entry.position) else { return Ok(found) };
        let mut claims: Vec<(Claim, uuid::Uuid)> = Vec::new();
        for entry in page {
            let position = entry.position;
            let expected = last.as_ref().map_or(0, |last| last.position.max(0)) + 1;
            match position.saturating_sub(expected) {
                ..=0 => {}
                1 => found.push(format!("there is no event at position {expected}")),
                _ => found.push(format!("there are no events at positions {expected} to {}", position - 1)),
            }
            if last.is_some_and(|last| last.recorded_at > entry.recorded_at) {
                found.push(format!("the event at position {position} is older than the one before it"));
            }
            match well_formed(aggregates, &entry) {
                Ok((id, event)) => claims.extend(event.claims().into_iter().map(|claim| (claim, id))),
                Err(reason) => found.push(format!("at position {position}: {reason}")),
            }
            last = Some(entry);
        }
        for (claim, id) in insert_claims(transaction.connection(), claims).await? {
            found.push(format!("{id} takes the {} {}, which another aggregate holds", claim.namespace, claim.key));
        }
        progress("log", reached, head);
    }
}
