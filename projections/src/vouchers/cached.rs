//! The source of the voucher cache. The vouchers' read model in Redis serves as the cache's shared layer.

use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Row, Source, Stamp};
use plaza_domain::VoucherId;
use plaza_domain::stock::Stock;
use plaza_domain::voucher::Voucher;
use plaza_eventsourcing::projection::{PostgresModel, ReadModel, RedisWithFallback, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result, events_of};

use super::VoucherView;
use super::pages::Pages;
use super::rows::Rows;

events_of!(Subscribed: Stock, Voucher);

pub struct VoucherSource {
    pub(super) pages: Pages,
    pub(super) rows: Rows,
    pub(super) stores: Arc<RedisWithFallback>,
}

#[async_trait]
impl Source for VoucherSource {
    type Key = VoucherId;
    type Value = VoucherView;

    const SPEC: Spec = Rows::SPEC;
    const FILTER: (usize, f64) = (50_000, 0.001);
    const IS_SHARED: bool = false;

    fn model(&self) -> &ReadModel {
        &self.stores.fallback
    }

    async fn generation(&self) -> Result<Option<i64>> {
        let number = async |model: &ReadModel| {
            Ok::<_, Error>(model.projection().generations().await?.live.map(|live| live.number))
        };
        let pages = number(&self.stores.redis).await.ok().flatten().unwrap_or(0);
        Ok(number(&self.stores.fallback).await?.map(|rows| rows + pages))
    }

    fn diverged(&self) {
        self.stores.distrust();
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = VoucherId> {
        if let Subscribed::Voucher(id, _) | Subscribed::Stock(id, _) = Subscribed::of(event) { Some(id) } else { None }
    }

    async fn load(&self, seen: Option<i64>, keys: &[VoucherId]) -> Result<(i64, Vec<Row<Self>>)> {
        let pages = || async {
            let (at, found) = self.pages.all(keys).await?;
            // A voucher that is missing from Redis is looked up in Postgres. Only Postgres can say that it does not
            // exist.
            if found.len() == keys.len() { Ok((at, (at, found))) } else { Err(Error::Building) }
        };
        let (at, found) = self.stores.read(seen, pages, || self.rows.all(keys)).await?;
        Ok((at, found.into_iter().map(|voucher| Row { key: voucher.id, changed: at, value: Some(voucher) }).collect()))
    }

    async fn keys(&self, after: Option<&VoucherId>) -> Result<Vec<(VoucherId, Stamp)>> {
        Ok(self.rows.ids(after.copied()).await?.into_iter().map(|id| (VoucherId(id), Stamp::default())).collect())
    }
}
