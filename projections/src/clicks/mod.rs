//! The statistics of short links.

mod projection;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use plaza_cache::{Cache, Row, Source};
use plaza_domain::LinkId;
use plaza_domain::clicks::{Clicks as ClicksAggregate, ClicksEvent, Tally};
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, Timed, aggregates};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Seen, Stores, column};

/// For how many links with a click limit a node keeps its own count in memory.
const COUNTED_LINKS: usize = 100_000;

/// The number of human clicks on a link with a click limit, according to the read model.
#[derive(Serialize, Deserialize)]
pub(crate) struct SoFar(i64);

#[derive(Clone)]
pub struct Clicks {
    pub model: Arc<ReadModel>,
    pub(crate) cache: Arc<Cache<Totals>>,
    /// This node's own counts. They outlive the cached totals, which lack the clicks that have not reached the log yet.
    counted: Arc<quick_cache::sync::Cache<LinkId, Arc<AtomicI64>>>,
}

fn parsed(tally: &str) -> Result<Tally> {
    serde_json::from_str(tally).map_err(|error| Error::Unusable(format!("a tally of clicks cannot be read: {error}")))
}

impl Clicks {
    pub(crate) fn new(stores: &Stores) -> Self {
        let model = stores.in_postgres::<projection::Tables>();
        let cache = Cache::new(Totals { pool: stores.pool.clone(), model: model.clone() }, stores.log.clone()).into();
        Self { cache, model, counted: quick_cache::sync::Cache::new(COUNTED_LINKS).into() }
    }

    /// Returns a link's click statistics for a span of time, or for all time if no span is given.
    pub async fn tally(&self, seen: Seen, link: LinkId, span: Option<&Range<Time>>) -> Result<Tally> {
        let select = match span {
            Some(_) => "SELECT tally FROM click_quarters WHERE link_id = $1 AND at >= $2 AND at < $3 ORDER BY at",
            None => "SELECT tally FROM click_totals WHERE link_id = $1",
        };
        let query = |pool| {
            let query = sqlx::query_scalar::<_, String>(select).bind(link.0);
            let rows = query.bind(span.map(|span| span.start)).bind(span.map(|span| span.end)).fetch(pool);
            let add = |mut sum: Tally, row: String| async move {
                sum.add(&parsed(&row)?);
                Ok(sum)
            };
            rows.map_err(Error::from).try_fold(Tally::default(), add).timed()
        };
        self.model.select(seen, query).await
    }

    /// Returns each quarter of an hour that has clicks, in order, with the number of clicks by people and by bots.
    pub async fn quarters(&self, seen: Seen, link: LinkId, span: &Range<Time>) -> Result<Vec<(Time, i64, i64)>> {
        let select =
            "SELECT at, clicks, bots FROM click_quarters WHERE link_id = $1 AND at >= $2 AND at < $3 ORDER BY at";
        let query = |pool| sqlx::query_as(select).bind(link.0).bind(span.start).bind(span.end).fetch_all(pool).timed();
        self.model.select(seen, query).await
    }

    pub(crate) async fn totals(&self, seen: Seen, links: &[Uuid]) -> Result<Vec<(Uuid, i64, i64)>> {
        let select = "SELECT link_id, clicks, bots FROM click_totals WHERE link_id = ANY ($1)";
        self.model.select(seen, |pool| sqlx::query_as(select).bind(links).fetch_all(pool).timed()).await
    }

    /// Returns the most clicked links. Links with a click in the last week come first.
    pub(crate) async fn top(&self, now: Time, count: i64) -> Result<Vec<Uuid>> {
        let select = "SELECT link_id FROM click_totals ORDER BY at > $1 - interval '7 days' DESC, clicks DESC LIMIT $2";
        self.model.select(None, |pool| sqlx::query_scalar(select).bind(now).bind(count).fetch_all(pool).timed()).await
    }

    /// Returns the counter of human clicks on a link with a click limit. It includes the clicks in the read model, and
    /// the clicks that this node has allowed since.
    pub(crate) async fn so_far(&self, seen: Seen, link: LinkId) -> Result<Arc<AtomicI64>> {
        let stored = self.cache.find(seen, link).await?.ok_or(Error::Building)?;
        let counted = self.counted.get_or_insert_with(&link, || Result::<_>::Ok(Arc::default()))?;
        counted.fetch_max(stored.0, Ordering::Relaxed);
        Ok(counted)
    }
}

pub(crate) struct Totals {
    pool: Pool,
    model: Arc<ReadModel>,
}

#[async_trait]
impl Source for Totals {
    type Key = LinkId;
    type Value = SoFar;

    const SPEC: Spec = Spec { name: "clicks", version: 1, aggregates: aggregates![ClicksAggregate] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = LinkId> {
        let links = if let Some((_, ClicksEvent::ClicksCounted(batch))) = event.of::<ClicksAggregate>() {
            &batch.links[..]
        } else {
            &[]
        };
        links.iter().map(|link| link.link_id)
    }

    async fn load(&self, seen: Seen, links: &[LinkId]) -> Result<(i64, Vec<Row<Self>>)> {
        let select = "SELECT position, link_id, coalesce(clicks, 0)
                      FROM projection_generations, unnest($1::uuid[]) link_id LEFT JOIN click_totals USING (link_id)
                      WHERE name = 'clicks' AND live";
        let query = || sqlx::query_as(select).bind(column(links, |link| link.0)).fetch_all(&self.pool).timed();
        let rows: Vec<(i64, Uuid, i64)> = self.model.read(seen, query).await?;
        let row =
            |&(at, id, clicks): &(i64, Uuid, i64)| Row { key: LinkId(id), changed: at, value: Some(SoFar(clicks)) };
        Ok((rows.first().ok_or(Error::Building)?.0, column(&rows, row)))
    }
}
