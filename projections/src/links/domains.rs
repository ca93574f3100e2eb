//! The blocked domains. Each node keeps the whole list in memory, as one cached value.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Row, Source};
use plaza_domain::blocklist::{Blocklist, domains_of};
use plaza_domain::link::Target;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, Timed, aggregates};
use serde::{Deserialize, Serialize};

use super::Links;
use crate::{Page, PageRequest, Seen};

const ALL: &str = "all";

#[derive(Serialize, Deserialize)]
pub(crate) struct Domains(BTreeSet<String>);

impl Domains {
    pub fn has(&self, target: &Target) -> bool {
        !self.0.is_empty() && domains_of(target.host()).any(|domain| self.0.contains(domain))
    }
}

pub(crate) struct Blocked {
    pub pool: Pool,
    pub model: Arc<ReadModel>,
}

#[async_trait]
impl Source for Blocked {
    type Key = &'static str;
    type Value = Domains;

    const SPEC: Spec = Spec { name: "blocked_domains", version: 1, aggregates: aggregates![Blocklist] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(_: &AnyEvent) -> impl IntoIterator<Item = &'static str> {
        [ALL]
    }

    async fn load(&self, seen: Seen, _: &[&'static str]) -> Result<(i64, Vec<Row<Self>>)> {
        let select = "SELECT position, ARRAY(SELECT domain FROM blocked_domains)
                      FROM projection_generations WHERE name = 'links' AND live";
        let found = self.model.read(seen, || sqlx::query_as(select).fetch_optional(&self.pool).timed()).await?;
        let (at, domains): (i64, Vec<String>) = found.ok_or(Error::Building)?;
        Ok((at, vec![Row { key: ALL, changed: at, value: Some(Domains(domains.into_iter().collect())) }]))
    }
}

impl Links {
    pub(super) async fn domains(&self, seen: Seen) -> Result<Arc<Domains>> {
        self.blocked.find(seen, ALL).await?.ok_or(Error::Building)
    }

    /// Lists the blocked domains in alphabetical order.
    pub async fn blocked_domains(&self, seen: Seen, page: PageRequest<String>) -> Result<Page<String, String>> {
        let domains = self.domains(seen).await?;
        let later = domains.0.iter().skip_while(|domain| page.after.as_ref().is_some_and(|after| *domain <= after));
        Ok(page.page(later.take(page.rows() as usize).cloned().collect(), String::clone))
    }
}
