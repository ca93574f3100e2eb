//! A source for a cache in which each value is one row of a table in Postgres.

use std::fmt::Display;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Cache, Row, Source, Stamp};
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, Timed};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row as _};
use uuid::Uuid;

use crate::Stores;

/// A row that can be cached. Its table must have the read model's name and the columns `id`, `changed` and
/// `updated_at`.
pub trait CachedRow: for<'r> FromRow<'r, PgRow> + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Id: Copy + Eq + Hash + Display + From<Uuid> + Into<Uuid> + Send + Sync;

    /// The spec of the row's read model, narrowed to the aggregates that [`Self::changed`] looks at.
    const SPEC: Spec;
    const FILTER: (usize, f64);
    /// An SQL condition that says whether queries may find a row.
    const IS_SHOWN: &str;
    /// The columns to read. They must include `id` and `changed`.
    const COLUMNS: &str;

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Self::Id>;

    fn extra_weight(&self) -> u32 {
        0
    }
}

pub struct CachedRows<V> {
    pool: Pool,
    model: Arc<ReadModel>,
    row: PhantomData<V>,
}

impl<V: CachedRow> CachedRows<V> {
    pub fn cache(stores: &Stores, model: Arc<ReadModel>) -> Arc<Cache<Self>> {
        Cache::new(Self { pool: stores.pool.clone(), model, row: PhantomData }, stores.log.clone()).into()
    }

    fn row(row: &PgRow) -> Result<Option<Row<Self>>> {
        let Some(id) = row.try_get::<Option<Uuid>, _>("id")? else { return Ok(None) };
        let value = row.try_get::<bool, _>("is_shown")?.then(|| V::from_row(row)).transpose()?;
        Ok(Some(Row { key: id.into(), changed: row.try_get("changed")?, value }))
    }
}

#[async_trait]
impl<V: CachedRow> Source for CachedRows<V> {
    type Key = V::Id;
    type Value = V;

    const SPEC: Spec = V::SPEC;
    const FILTER: (usize, f64) = V::FILTER;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = V::Id> {
        V::changed(event)
    }

    fn extra_weight(value: &V) -> u32 {
        value.extra_weight()
    }

    async fn load(&self, seen: Option<i64>, keys: &[V::Id]) -> Result<(i64, Vec<Row<Self>>)> {
        let table = V::SPEC.name;
        let is_shown = V::IS_SHOWN;
        let columns = V::COLUMNS;
        let select = format!(
            "SELECT live.position AS at, {columns}, {is_shown} AS is_shown
             FROM projection_generations live LEFT JOIN {table} ON id = ANY ($1) WHERE name = '{table}' AND live"
        );
        let ids: Vec<Uuid> = keys.iter().map(|id| (*id).into()).collect();
        let rows = self.model.read(seen, || sqlx::query(&select).bind(&ids).fetch_all(&self.pool).timed()).await?;
        let at = rows.first().ok_or(Error::Building)?.try_get("at")?;
        Ok((at, rows.iter().filter_map(|row| Self::row(row).transpose()).collect::<Result<_>>()?))
    }

    async fn keys(&self, after: Option<&V::Id>) -> Result<Vec<(V::Id, Stamp)>> {
        let select =
            format!("SELECT id, changed, updated_at FROM {} WHERE id > $1 ORDER BY id LIMIT 5000", V::SPEC.name);
        let after = after.map_or(Uuid::nil(), |id| (*id).into());
        let rows: Vec<(Uuid, i64, Time)> = sqlx::query_as(&select).bind(after).fetch_all(&self.pool).timed().await?;
        Ok(rows.into_iter().map(|(id, position, at)| (id.into(), Stamp::new(position, at))).collect())
    }
}
