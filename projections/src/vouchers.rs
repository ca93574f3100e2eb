//! Each voucher's page, with its remaining stock, in Redis.
//!
//! `voucher:<id>` is a hash of `place_id`, `created_at`, `terms`, `quota` and `taken`. `place:<id>` is a sorted set of
//! that place's vouchers, scored by the position of their creation.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plaza_domain::stock::{Quota, StockEvent};
use plaza_domain::time::Time;
use plaza_domain::voucher::{Terms, VoucherEvent};
use plaza_domain::{AnyEvent, PlaceId, VoucherId};
use plaza_infra::projection::{Freshness, RedisCommands, RedisModel, RedisProjection, Spec};
use plaza_infra::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Event, Page, PageRequest, Seen, Stores};

#[derive(Clone, Debug)]
pub struct VoucherView {
    pub id: VoucherId,
    pub place_id: PlaceId,
    pub created_at: Time,
    pub terms: Terms,
    pub quota: Option<Quota>,
    /// `None` without a stock.
    pub remaining: Option<u32>,
}

#[derive(Clone)]
pub struct Vouchers {
    store: Arc<RedisProjection<Self>>,
    pub(crate) fresh: Arc<Freshness<AnyEvent>>,
}

impl Vouchers {
    pub(crate) fn new(stores: &Stores) -> Self {
        let store = Arc::new(RedisProjection::new(stores.redis.clone()));
        Self { fresh: stores.freshness(store.clone()), store }
    }

    pub async fn get(&self, seen: Seen, id: VoucherId) -> Result<Option<VoucherView>> {
        self.fresh.find(seen, || async { Ok(self.pages(&[id]).await?.pop()) }).await
    }

    /// Newest first.
    pub async fn of_place(&self, seen: Seen, place_id: PlaceId, page: PageRequest) -> Result<Page<VoucherView>> {
        let query = || async {
            let before = format!("({}", page.after.unwrap_or(i64::MAX));
            let mut range = RedisCommands::default();
            range.push("ZREVRANGEBYSCORE", place_key(place_id), (before, 0, "WITHSCORES", "LIMIT", 0, page.rows()));
            let listed: Vec<(String, i64)> = self.store.read(range).await?.pop().unwrap_or_default();
            let Page { items, next } = page.page(listed, |(_, position)| *position);
            let ids = items.iter().map(|(id, _)| id.parse().map(VoucherId).map_err(damaged));
            Ok(Page { items: self.pages(&ids.collect::<Result<Vec<_>>>()?).await?, next })
        };
        self.fresh.read(seen, query).await
    }

    async fn pages(&self, ids: &[VoucherId]) -> Result<Vec<VoucherView>> {
        let mut reads = RedisCommands::default();
        ids.iter().for_each(|id| reads.push("HGETALL", voucher_key(*id), None::<&str>));
        let hashes: Vec<HashMap<String, String>> = self.store.read(reads).await?;
        ids.iter().zip(hashes).filter(|(_, hash)| !hash.is_empty()).map(|(id, hash)| view(*id, &hash)).collect()
    }
}

fn voucher_key(id: VoucherId) -> String {
    format!("voucher:{id}")
}

fn place_key(id: PlaceId) -> String {
    format!("place:{id}")
}

fn view(id: VoucherId, hash: &HashMap<String, String>) -> Result<VoucherView> {
    let (quota, taken): (Option<Quota>, Option<u32>) = (field(hash, "quota")?, field(hash, "taken")?);
    Ok(VoucherView {
        id,
        place_id: field(hash, "place_id")?,
        created_at: field(hash, "created_at")?,
        terms: field(hash, "terms")?,
        quota,
        remaining: quota.and_then(|quota| quota.stock).map(|stock| stock.saturating_sub(taken.unwrap_or(0))),
    })
}

fn field<T: DeserializeOwned>(hash: &HashMap<String, String>, name: &str) -> Result<T> {
    serde_json::from_str(hash.get(name).map_or("null", String::as_str)).map_err(damaged)
}

fn set(commands: &mut RedisCommands, id: VoucherId, name: &str, value: &impl Serialize) -> Result<()> {
    commands.push("HSET", voucher_key(id), (name, serde_json::to_string(value).map_err(damaged)?));
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("a voucher's page is damaged; replay it: {error}"))
}

impl RedisModel<AnyEvent> for Vouchers {
    const SPEC: Spec = Spec { name: "vouchers", version: 1, follows: &["voucher", "stock"] };

    fn apply(events: &[&Event], commands: &mut RedisCommands) -> Result<()> {
        // A whole batch of a rush is one increment.
        let mut taken: BTreeMap<VoucherId, i64> = BTreeMap::new();
        for recorded in events {
            match &recorded.event {
                AnyEvent::Voucher(id, VoucherEvent::VoucherCreated { place_id, terms, .. }) => {
                    set(commands, *id, "place_id", place_id)?;
                    set(commands, *id, "created_at", &recorded.recorded_at)?;
                    set(commands, *id, "terms", terms)?;
                    commands.push("ZADD", place_key(*place_id), (recorded.position, id.to_string()));
                }
                AnyEvent::Voucher(id, VoucherEvent::VoucherChanged { terms, .. }) => {
                    set(commands, *id, "terms", terms)?
                }
                AnyEvent::Stock(id, change) => match change {
                    StockEvent::StockOpened(quota) | StockEvent::StockChanged(quota) => {
                        set(commands, *id, "quota", quota)?
                    }
                    StockEvent::StockReserved { .. } => *taken.entry(*id).or_default() += 1,
                    StockEvent::StockReleased { .. } => *taken.entry(*id).or_default() -= 1,
                },
                _ => {}
            }
        }
        taken.into_iter().for_each(|(id, change)| commands.push("HINCRBY", voucher_key(id), ("taken", change)));
        Ok(())
    }
}
