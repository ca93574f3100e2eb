//! Vouchers with their remaining stock, in Redis with a fallback in Postgres.

mod access;
mod browse;
mod cached;
mod changes;
mod entrants;
mod entries;
mod entry_rows;
mod pages;
mod rows;

use std::sync::Arc;

use plaza_cache::Cache;
use plaza_domain::stock::{Quota, Stock};
use plaza_domain::time::{Day, Time};
use plaza_domain::voucher::{Terms, Voucher};
use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::projection::{RedisProjection, RedisWithFallback};
use plaza_eventsourcing::{AggregateType, Result, Timed, aggregates};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use browse::{VoucherFilter, VoucherSort};
pub use entries::{EntryStatus, EntryView, OWN_ENTRIES};

use self::cached::VoucherSource;
use self::entrants::Entrants;
use self::pages::Pages;
use self::rows::Rows;
use crate::{Page, PageRequest, ReadModels, Seen, Stores};

const AGGREGATES: &[AggregateType] = aggregates![Voucher, Stock];
/// An SQL condition: the voucher's sale has not ended at the time `$2`.
const CURRENT: &str = "coalesce((terms->>'ends_at')::timestamptz > $2, true) AND coalesce((terms->>'valid_until')::timestamptz > $2, true)";
/// An SQL condition: the place `$1` sells the voucher, or is a branch at which it is valid.
const VALID_AT_PLACE: &str = "(place_id = $1 OR terms ? 'branch_ids' AND terms->'branch_ids' ? $1::text AND EXISTS (
    SELECT FROM places seller JOIN places branch USING (chain_id)
    WHERE seller.id = place_id AND branch.id = $1 AND seller.details IS NOT NULL
))";
const PLACE_IS_OPEN: &str = "NOT EXISTS (SELECT FROM places WHERE places.id = place_id AND details IS NULL)";
/// An SQL condition: nothing but the time can keep the voucher from being bought. A recurring sale is restocked in time.
const OFFERED: &str =
    "terms->>'paused' = 'false' AND (terms ? 'repeat' OR coalesce((quota->>'stock')::bigint > taken, true))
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
    waiting: i64,
    round: Option<Day>,
    pub is_drawn: bool,
    /// In a list around a point, the distance to the nearest place at which the voucher is valid.
    #[sqlx(default)]
    pub distance_m: Option<f64>,
}

impl VoucherView {
    /// Tells whether the stored counts belong to a round that is over. A round's first event comes only with its first
    /// purchase.
    fn is_of_past_round(&self, now: Time) -> bool {
        self.terms.rounds(now).next().is_some_and(|round| Some(round.day) > self.round)
    }

    fn in_this_round(&self, count: i64, now: Time) -> u32 {
        if self.is_of_past_round(now) { 0 } else { u32::try_from(count).unwrap_or(0) }
    }

    /// Returns the number of units left in the present or the next round, or `None` if the stock is unlimited.
    pub fn remaining(&self, now: Time) -> Option<u32> {
        Some(self.quota?.stock?.saturating_sub(self.in_this_round(self.taken, now)))
    }

    /// Returns how many people are in the draw or on the waiting list.
    pub fn waiting(&self, now: Time) -> u32 {
        self.in_this_round(self.waiting, now)
    }

    pub fn awaits_draw(&self) -> bool {
        self.terms.draw_closes_at.is_some() && !self.is_drawn
    }

    fn can_be_bought(&self, now: Time) -> bool {
        self.terms.open_round(now).is_ok() && self.remaining(now) != Some(0)
    }
}

#[derive(Clone)]
pub struct Vouchers {
    pages: Pages,
    rows: Rows,
    pub stores: Arc<RedisWithFallback>,
    pub cache: Arc<Cache<VoucherSource>>,
    pub entrants: Arc<Cache<Entrants>>,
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
        let entrants = Entrants { pool: stores.pool.clone(), model: with_fallback.fallback.clone() };
        Self {
            entrants: Cache::new(entrants, stores.log.clone()).into(),
            pages,
            rows,
            stores: with_fallback,
            cache: Cache::new(source, stores.log.clone()).into(),
        }
    }

    pub async fn get(&self, seen: Seen, id: VoucherId) -> Result<Option<Arc<VoucherView>>> {
        self.cache.find(seen, id).await
    }

    /// Lists the vouchers that can be bought now or later, newest first.
    pub async fn open(&self, seen: Seen, place: Option<Uuid>, now: Time, limit: i64) -> Result<Vec<VoucherView>> {
        let at_place = if place.is_some() { VALID_AT_PLACE } else { "true" };
        let select = format!(
            "SELECT * FROM vouchers WHERE {at_place} AND {OFFERED} AND {CURRENT} ORDER BY position DESC LIMIT $3"
        );
        let query = |pool| sqlx::query_as(&select).bind(place).bind(now).bind(limit).fetch_all(pool).timed();
        self.stores.fallback.select(seen, query).await
    }

    /// Reads vouchers directly from Postgres. The cache is bypassed, because only nodes that answer queries run it.
    pub async fn all(&self, seen: Seen, ids: &[VoucherId]) -> Result<Vec<VoucherView>> {
        Ok(self.stores.fallback.read(seen, || self.rows.all(ids)).await?.1)
    }

    /// Lists the vouchers that are valid at a place and whose sale has not ended, newest first.
    async fn current(&self, seen: Seen, place: PlaceId, now: Time, page: PageRequest) -> Result<Page<VoucherView>> {
        let select = format!(
            "SELECT * FROM vouchers WHERE {VALID_AT_PLACE} AND {CURRENT} AND position < $3 ORDER BY position DESC LIMIT $4"
        );
        let before = page.after.unwrap_or(i64::MAX);
        let query = || sqlx::query_as(&select).bind(place.0).bind(now).bind(before).bind(page.rows());
        let rows = self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |voucher: &VoucherView| voucher.position))
    }

    /// Returns the ids of some of a place's own vouchers.
    pub async fn ids_at(&self, seen: Seen, place: PlaceId, limit: i64) -> Result<Vec<Uuid>> {
        let query =
            || sqlx::query_scalar("SELECT id FROM vouchers WHERE place_id = $1 LIMIT $2").bind(place.0).bind(limit);
        self.stores.fallback.select(seen, |pool| query().fetch_all(pool).timed()).await
    }

    /// Lists a place's vouchers, newest first.
    pub async fn of_place(&self, seen: Seen, place: PlaceId, page: PageRequest) -> Result<Page<VoucherView>> {
        let vouchers = self.stores.read(seen, || self.pages.of_place(place, page), || self.rows.of_place(place, page));
        Ok(page.page(vouchers.await?, |voucher| voucher.position))
    }
}
