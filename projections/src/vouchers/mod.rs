//! Vouchers with their remaining stock, in Redis with a fallback in Postgres.

mod access;
mod cached;
mod changes;
mod pages;
mod rows;

use std::sync::Arc;

use plaza_cache::Cache;
use plaza_domain::stock::{Quota, Stock};
use plaza_domain::time::Time;
use plaza_domain::voucher::{Terms, Voucher};
use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::projection::{RedisProjection, RedisWithFallback};
use plaza_eventsourcing::{AggregateType, Result, Timed, aggregates};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::cached::VoucherSource;
use self::pages::Pages;
use self::rows::Rows;
use crate::{Page, PageRequest, ReadModels, Seen, Stores};

const AGGREGATES: &[AggregateType] = aggregates![Voucher, Stock];
const STARTS: &str = r#"left(terms->>'starts_at', 19) COLLATE "C""#;
/// An SQL condition: the voucher's sale has not ended at the time `$2`.
const CURRENT: &str = "coalesce((terms->>'ends_at')::timestamptz > $2, true) AND coalesce((terms->>'valid_until')::timestamptz > $2, true)";
/// An SQL condition: nothing but the time can keep the voucher from being bought.
const OFFERED: &str = "terms->>'paused' = 'false' AND coalesce((quota->>'stock')::bigint > taken, true)
    AND NOT EXISTS (SELECT FROM places WHERE places.id = place_id AND details IS NULL)";

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct VoucherView {
    #[sqlx(try_from = "Uuid")]
    pub id: VoucherId,
    position: i64,
    #[sqlx(try_from = "Uuid")]
    pub place_id: PlaceId,
    pub created_at: Time,
    #[sqlx(json)]
    pub terms: Terms,
    #[sqlx(json(nullable))]
    pub quota: Option<Quota>,
    taken: i64,
}

impl VoucherView {
    /// Returns the number of units left, or `None` if the voucher's stock is unlimited.
    pub fn remaining(&self) -> Option<u32> {
        Some(self.quota?.stock?.saturating_sub(u32::try_from(self.taken).unwrap_or(0)))
    }
}

#[derive(Clone)]
pub struct Vouchers {
    pages: Pages,
    rows: Rows,
    pub stores: Arc<RedisWithFallback>,
    pub cache: Arc<Cache<VoucherSource>>,
}

impl ReadModels {
    pub fn vouchers(&self) -> &Vouchers {
        self.shared(Vouchers::new)
    }
}

impl Vouchers {
    pub(crate) fn new(stores: &Stores) -> Self {
        let pages = Arc::new(RedisProjection::new(stores.redis.clone()));
        let with_fallback = Arc::new(RedisWithFallback::new(
            stores.read_model(pages.clone()),
            stores.in_postgres::<Rows>(),
            stores.log.clone(),
        ));
        let pages = Pages(pages);
        let rows = Rows(stores.pool.clone());
        let source = VoucherSource { pages: pages.clone(), rows: rows.clone(), stores: with_fallback.clone() };
        Self { pages, rows, stores: with_fallback, cache: Cache::new(source, stores.log.clone()).into() }
    }

    pub async fn get(&self, seen: Seen, id: VoucherId) -> Result<Option<Arc<VoucherView>>> {
        self.cache.find(seen, id).await
    }

    /// Lists the vouchers that can be bought now or later, newest first.
    pub async fn open(&self, seen: Seen, place: Option<Uuid>, now: Time, limit: i64) -> Result<Vec<VoucherView>> {
        let at_place = if place.is_some() { "place_id = $1" } else { "true" };
        let select = format!(
            "SELECT * FROM vouchers WHERE {at_place} AND {OFFERED} AND {CURRENT} ORDER BY position DESC LIMIT $3"
        );
        let query = |pool| sqlx::query_as(&select).bind(place).bind(now).bind(limit).fetch_all(pool).timed();
        self.stores.fallback.select(seen, query).await
    }

    /// Lists the vouchers that can be bought now, newest first.
    pub async fn on_sale(&self, seen: Seen, now: Time, page: PageRequest) -> Result<Page<VoucherView>> {
        let select = format!(
            "SELECT * FROM vouchers WHERE position < $1 AND {OFFERED} AND {CURRENT} AND coalesce((terms->>'starts_at')::timestamptz <= $2, true)
             ORDER BY position DESC LIMIT $3"
        );
        let query = || sqlx::query_as(&select).bind(page.after.unwrap_or(i64::MAX)).bind(now).bind(page.rows());
        let rows = self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |voucher: &VoucherView| voucher.position))
    }

    /// Lists the vouchers whose sale starts later, the soonest first.
    pub async fn upcoming(&self, seen: Seen, now: Time, page: PageRequest) -> Result<Page<VoucherView>> {
        // A stored time is in UTC, so its first 19 characters sort in time order, to the second. Postgres can index
        // that text.
        let select = format!(
            "SELECT * FROM vouchers WHERE {STARTS} >= $4 AND (terms->>'starts_at')::timestamptz > $2 AND {OFFERED} AND {CURRENT}
             AND ($1::bigint IS NULL OR ({STARTS}, position) > (SELECT {STARTS}, position FROM vouchers WHERE position = $1))
             ORDER BY {STARTS}, position LIMIT $3"
        );
        let second = now.format("%FT%T").to_string();
        let query = || sqlx::query_as(&select).bind(page.after).bind(now).bind(page.rows()).bind(&second);
        let rows = self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |voucher: &VoucherView| voucher.position))
    }

    /// Reads vouchers directly from Postgres. The cache is bypassed, because only nodes that answer queries run it.
    pub async fn all(&self, seen: Seen, ids: &[VoucherId]) -> Result<Vec<VoucherView>> {
        Ok(self.stores.fallback.read(seen, || self.rows.all(ids)).await?.1)
    }

    /// Lists a place's vouchers whose sale has not ended, newest first.
    async fn current(&self, seen: Seen, place: PlaceId, now: Time, page: PageRequest) -> Result<Page<VoucherView>> {
        let select = format!(
            "SELECT * FROM vouchers WHERE place_id = $1 AND {CURRENT} AND position < $3 ORDER BY position DESC LIMIT $4"
        );
        let before = page.after.unwrap_or(i64::MAX);
        let query = || sqlx::query_as(&select).bind(place.0).bind(now).bind(before).bind(page.rows());
        let rows = self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |voucher: &VoucherView| voucher.position))
    }

    /// Lists a place's vouchers, newest first.
    pub async fn of_place(&self, seen: Seen, place: PlaceId, page: PageRequest) -> Result<Page<VoucherView>> {
        let vouchers = self.stores.read(seen, || self.pages.of_place(place, page), || self.rows.of_place(place, page));
        Ok(page.page(vouchers.await?, |voucher| voucher.position))
    }
}
