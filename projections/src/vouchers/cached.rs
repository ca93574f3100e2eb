//! Where the cache gets vouchers from. Their pages are its layer in Redis.

use std::sync::Arc;

use async_trait::async_trait;
use plaza_domain::{AnyEvent, VoucherId};
use plaza_infra::cache::{Row, Source, Stamp};
use plaza_infra::projection::{Freshness, Fronted, PostgresModel, Spec};
use plaza_infra::{Error, Result};

use super::VoucherView;
use super::pages::Pages;
use super::rows::Rows;

pub struct VoucherSource {
    pub(super) pages: Pages,
    pub(super) rows: Rows,
    pub(super) stores: Arc<Fronted<AnyEvent>>,
}

#[async_trait]
impl Source for VoucherSource {
    type Event = AnyEvent;
    type Key = VoucherId;
    type Value = VoucherView;

    const SPEC: Spec = Rows::SPEC;
    const FILTER: (usize, f64) = (50_000, 0.001);
    const IS_SHARED: bool = false;

    fn model(&self) -> &Freshness<AnyEvent> {
        &self.stores.back
    }

    async fn generation(&self) -> Result<Option<i64>> {
        let number = async |model: &Freshness<AnyEvent>| {
            Ok::<_, Error>(model.projection().generations().await?.live.map(|live| live.number))
        };
        let pages = number(&self.stores.front).await.ok().flatten().unwrap_or(0);
        Ok(number(&self.stores.back).await?.map(|rows| rows + pages))
    }

    fn diverged(&self) {
        self.stores.distrust();
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = VoucherId> {
        if let AnyEvent::Voucher(id, _) | AnyEvent::Stock(id, _) = event { Some(*id) } else { None }
    }

    async fn load(&self, seen: Option<i64>, keys: &[VoucherId]) -> Result<(i64, Vec<Row<Self>>)> {
        let pages = || async {
            let (at, found) = self.pages.all(keys).await?;
            // Only Postgres may say "no such thing".
            if found.len() == keys.len() { Ok((at, (at, found))) } else { Err(Error::Building) }
        };
        let (at, found) = self.stores.read(seen, pages, || self.rows.all(keys)).await?;
        Ok((at, found.into_iter().map(|voucher| Row { key: voucher.id, changed: at, value: Some(voucher) }).collect()))
    }

    async fn keys(&self, after: Option<&VoucherId>) -> Result<Vec<(VoucherId, Stamp)>> {
        Ok(self.rows.ids(after.copied()).await?.into_iter().map(|id| (VoucherId(id), Stamp::default())).collect())
    }
}
