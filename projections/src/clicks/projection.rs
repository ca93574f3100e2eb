//! Each link's tally for all time and for each quarter of an hour, in Postgres.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::clicks::{Batch, Clicks, ClicksEvent, Tally};
use plaza_domain::link::{Link, LinkEvent};
use plaza_domain::time::Time;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, events_of};
use sqlx::PgConnection;
use uuid::Uuid;

use super::parsed;
use crate::column;

events_of!(Subscribed: Clicks, Link);

pub(crate) struct Tables;

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec { name: "clicks", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["click_totals", "click_quarters"];
    /// Rows are updated constantly. The low fillfactor lets an updated row stay in its page, which is cheapest. In
    /// `click_totals`, `at` is the latest quarter of an hour that has clicks.
    const SCHEMA: &'static str = "
        CREATE TABLE click_totals (link_id uuid PRIMARY KEY, at timestamptz NOT NULL, clicks bigint NOT NULL,
                                   bots bigint NOT NULL, tally text NOT NULL) WITH (fillfactor = 45);
        CREATE TABLE click_quarters (LIKE click_totals, PRIMARY KEY (link_id, at)) WITH (fillfactor = 70)";
    const INDEXES: &'static str = "";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut batches = Vec::new();
        let mut deleted = BTreeMap::new();
        for recorded in events {
            match Subscribed::of(&recorded.event) {
                Subscribed::Clicks(_, ClicksEvent::ClicksCounted(batch)) => batches.push((recorded.position, batch)),
                Subscribed::Link(id, LinkEvent::LinkDeleted { .. }) => drop(deleted.insert(id.0, recorded.position)),
                _ => {}
            }
        }
        if !deleted.is_empty() {
            let delete = "WITH totals AS (DELETE FROM click_totals WHERE link_id = ANY ($1))
                          DELETE FROM click_quarters WHERE link_id = ANY ($1)";
            sqlx::query(delete).bind(Vec::from_iter(deleted.keys())).execute(&mut *connection).await?;
        }
        // Clicks from before a link's deletion are dropped, so that the rows are the same however the events are
        // batched.
        let added = Vec::from_iter(batches.iter().flat_map(|(position, Batch { at, links })| {
            let links =
                links.iter().filter(|link| deleted.get(&link.link_id.0).is_none_or(|deleted| deleted < position));
            links.map(|link| (link.link_id.0, *at, &link.tally))
        }));
        if !added.is_empty() {
            add(connection, "click_totals", false, &added).await?;
            add(connection, "click_quarters", true, &added).await?;
        }
        Ok(())
    }
}

async fn add(connection: &mut PgConnection, table: &str, by_time: bool, added: &[(Uuid, Time, &Tally)]) -> Result<()> {
    let key = |id, at| (id, by_time.then_some(at));
    let columns = if by_time { "link_id, at" } else { "link_id" };
    let mut rows =
        BTreeMap::from_iter(added.iter().map(|&(id, at, _)| (key(id, at), (Time::MIN_UTC, Tally::default()))));
    let select = format!(
        "SELECT link_id, {table}.at, tally FROM unnest($1::uuid[], $2::timestamptz[]) AS new (link_id, at)
         JOIN {table} USING ({columns})"
    );
    let select = sqlx::query_as(&select).bind(column(rows.keys(), |key| key.0)).bind(column(rows.keys(), |key| key.1));
    let stored: Vec<(Uuid, Time, String)> = select.fetch_all(&mut *connection).await?;
    for (id, at, tally) in stored {
        rows.insert(key(id, at), (at, parsed(&tally)?));
    }
    for &(id, at, tally) in added {
        rows.entry(key(id, at)).and_modify(|(latest, sum)| (*latest, ()) = (at.max(*latest), sum.add(tally)));
    }
    let write = format!(
        "INSERT INTO {table} SELECT * FROM unnest($1::uuid[], $2::timestamptz[], $3::bigint[], $4::bigint[], $5::text[])
         ON CONFLICT ({columns}) DO UPDATE
         SET at = excluded.at, clicks = excluded.clicks, bots = excluded.bots, tally = excluded.tally"
    );
    sqlx::query(&write)
        .bind(column(rows.keys(), |key| key.0))
        .bind(column(rows.values(), |(at, _)| at))
        .bind(column(rows.values(), |(_, tally)| tally.clicks as i64))
        .bind(column(rows.values(), |(_, tally)| tally.bots as i64))
        .bind(column(rows.values(), |(_, tally)| serde_json::to_string(tally).unwrap_or_default()))
        .execute(connection)
        .await?;
    Ok(())
}
