//! What the site says about itself. Every page shows some of it, so each node keeps it in memory. It is a handful of
//! events, which are read straight from the log.

use std::sync::Arc;

use async_trait::async_trait;
use cqrs_es::Aggregate;
use plaza_cache::{Cache, Row, Source};
use plaza_domain::site::{Policy, SiteProfile, SiteProfileEvent};
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, Timed, aggregates, decode};

use crate::{ReadModels, Seen};

const ONLY: &str = "site";

pub struct SiteInfo {
    pool: Pool,
    pub cache: Arc<Cache<LatestEvents>>,
}

pub struct LatestEvents {
    pool: Pool,
    /// A cache needs a read model, but this one never waits for it.
    model: Arc<ReadModel>,
}

pub struct PolicyView {
    pub version: u32,
    pub body: String,
    pub published_at: Time,
}

#[derive(sqlx::FromRow)]
struct Stored {
    event_type: String,
    event_version: String,
    payload: String,
    recorded_at: Time,
}

impl Stored {
    fn event(&self) -> Result<SiteProfileEvent> {
        decode::<SiteProfile>(&self.event_type, &self.event_version, &self.payload)
            .map_err(|error| Error::Unusable(error.to_string()))
    }
}

impl ReadModels {
    pub fn site(&self) -> &SiteInfo {
        self.shared(|stores| {
            let source = LatestEvents { pool: stores.pool.clone(), model: self.oversight().model.clone() };
            SiteInfo { pool: stores.pool.clone(), cache: Cache::new(source, stores.log.clone()).into() }
        })
    }
}

impl SiteInfo {
    pub async fn profile(&self, seen: Seen) -> Result<Arc<SiteProfile>> {
        Ok(self.cache.find(seen, ONLY).await?.unwrap_or_default())
    }

    /// Returns one version of a policy, or the latest.
    pub async fn policy(&self, policy: Policy, version: Option<u32>) -> Result<Option<PolicyView>> {
        let select = sqlx::query_as(
            "SELECT event_type, event_version, payload::text, recorded_at FROM events_of_type('site')
             WHERE payload->>'policy' = $1 AND coalesce((payload->>'version')::bigint = $2, true) ORDER BY position DESC LIMIT 1",
        );
        let select = select.bind(<&str>::from(policy)).bind(version.map(i64::from));
        let Some::<Stored>(stored) = select.fetch_optional(&self.pool).timed().await? else { return Ok(None) };
        let SiteProfileEvent::PolicyPublished { version, body, .. } = stored.event()? else { return Ok(None) };
        Ok(Some(PolicyView { version, body, published_at: stored.recorded_at }))
    }
}

#[async_trait]
impl Source for LatestEvents {
    type Key = &'static str;
    type Value = SiteProfile;

    const SPEC: Spec = Spec { name: "site", version: 1, aggregates: aggregates![SiteProfile] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = &'static str> {
        event.of::<SiteProfile>().map(|_| ONLY)
    }

    async fn load(&self, _: Seen, _: &[&'static str]) -> Result<(i64, Vec<Row<Self>>)> {
        let head: i64 = sqlx::query_scalar("SELECT log_head()").fetch_one(&self.pool).timed().await?;
        let select = sqlx::query_as::<_, Stored>(
            "SELECT DISTINCT ON (event_type, event.payload->>'policy') event_type, event_version, payload::text, recorded_at
             FROM events_of_type('site') event WHERE position <= $1 ORDER BY event_type, event.payload->>'policy', position DESC",
        );
        let mut profile = SiteProfile::default();
        for stored in select.bind(head).fetch_all(&self.pool).timed().await? {
            profile.apply(stored.event()?);
        }
        Ok((head, vec![Row { key: ONLY, changed: head, value: Some(profile) }]))
    }
}
