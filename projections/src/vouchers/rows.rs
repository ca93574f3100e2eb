//! Vouchers in Postgres.

use async_trait::async_trait;
use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, Timed};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::changes::changes;
use super::{AGGREGATES, VoucherView};
use crate::{PageRequest, column};

#[derive(Clone)]
pub(super) struct Rows(pub Pool);

impl Rows {
    /// Returns these vouchers, and the position at which they were read.
    pub async fn all(&self, ids: &[VoucherId]) -> Result<(i64, Vec<VoucherView>)> {
        let select = "SELECT live.position AS at, vouchers.* FROM projection_generations live
                      LEFT JOIN vouchers ON id = ANY ($1) WHERE name = 'vouchers' AND live";
        let rows =
            sqlx::query(select).bind(ids.iter().map(|id| id.0).collect::<Vec<_>>()).fetch_all(&self.0).timed().await?;
        let found = rows.iter().filter(|row| row.try_get::<Uuid, _>("id").is_ok()).map(VoucherView::from_row);
        Ok((rows.first().ok_or(Error::Building)?.try_get("at")?, found.collect::<sqlx::Result<_>>()?))
    }

    pub async fn ids(&self, after: Option<VoucherId>) -> Result<Vec<Uuid>> {
        let select = sqlx::query_scalar("SELECT id FROM vouchers WHERE id > $1 ORDER BY id LIMIT 5000");
        select.bind(after.map_or(Uuid::nil(), |id| id.0)).fetch_all(&self.0).timed().await
    }

    pub async fn of_place(&self, place: PlaceId, page: PageRequest) -> Result<Vec<VoucherView>> {
        let select = "SELECT * FROM vouchers WHERE place_id = $1 AND position < $2 ORDER BY position DESC LIMIT $3";
        let query = sqlx::query_as(select).bind(place.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        query.fetch_all(&self.0).timed().await
    }
}

#[async_trait]
impl PostgresModel for Rows {
    const SPEC: Spec = Spec { name: "vouchers", version: 3, aggregates: AGGREGATES };
    const TABLES: &'static [&'static str] = &["vouchers", "entries", "draws", "drawn_tickets"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let changes = changes(events);
        let written: i64 = sqlx::query_scalar(include_str!("apply.sql"))
            .bind(column(changes.keys(), |id| id.0))
            .bind(column(changes.values(), |change| Some(change.listed?.0)))
            .bind(column(changes.values(), |change| Some(change.listed?.1.0)))
            .bind(column(changes.values(), |change| Some(change.created?.recorded_at)))
            .bind(column(changes.values(), |change| change.terms.map(Json)))
            .bind(column(changes.values(), |change| change.quota.map(Json)))
            .bind(column(changes.values(), |change| change.taken))
            .bind(column(changes.values(), |change| change.waiting))
            .bind(column(changes.values(), |change| change.round))
            .bind(column(changes.values(), |change| change.is_drawn))
            .fetch_one(&mut *connection)
            .await?;
        if written != changes.len() as i64 {
            return Err(Error::Unusable("the read model lacks this voucher; replay it".into()));
        }
        super::entry_rows::apply(connection, events).await
    }
}
