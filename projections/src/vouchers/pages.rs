//! Vouchers in Redis.
//!
//! `voucher:<id>` is a hash of a voucher's fields, each in JSON. `place:<id>` is a sorted set of that place's vouchers,
//! scored by the position at which they came to it.

use std::collections::HashMap;
use std::sync::Arc;

use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::projection::{RedisAnswers, RedisCommands, RedisModel, RedisProjection, Spec};
use plaza_eventsourcing::{Error, Recorded, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes::changes;
use super::{AGGREGATES, VoucherView};
use crate::PageRequest;

/// Reads vouchers from Redis. Each result comes with the position at which it was read.
#[derive(Clone)]
pub(super) struct Pages(pub Arc<RedisProjection<Self>>);

impl Pages {
    pub async fn of_place(&self, place: PlaceId, page: PageRequest) -> Result<(i64, Vec<VoucherView>)> {
        let before = format!("({}", page.after.unwrap_or(i64::MAX));
        let mut range = RedisCommands::default();
        range.push("ZREVRANGEBYSCORE", place_key(place), (before, 0, "LIMIT", 0, page.rows()));
        let (listed_at, listed) = self.0.read::<Vec<String>>(range).await?;
        let ids = listed.iter().flatten().map(|id| id.parse().map(VoucherId).map_err(damaged));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        match self.all(&ids).await? {
            (position, vouchers) if vouchers.len() == ids.len() => Ok((position.min(listed_at), vouchers)),
            _ => Err(damaged("it is listed and missing")),
        }
    }

    pub async fn all(&self, ids: &[VoucherId]) -> Result<(i64, Vec<VoucherView>)> {
        let mut reads = RedisCommands::default();
        ids.iter().for_each(|id| reads.push("HGETALL", voucher_key(*id), None::<&str>));
        let (position, hashes) = self.0.read::<HashMap<String, String>>(reads).await?;
        let found = ids.iter().zip(hashes).filter(|(_, hash)| !hash.is_empty());
        Ok((position, found.map(|(id, hash)| view(*id, &hash)).collect::<Result<_>>()?))
    }
}

fn voucher_key(id: VoucherId) -> String {
    format!("voucher:{id}")
}

fn place_key(id: PlaceId) -> String {
    format!("place:{id}")
}

fn view(id: VoucherId, hash: &HashMap<String, String>) -> Result<VoucherView> {
    Ok(VoucherView {
        id,
        position: field(hash, "position")?,
        place_id: field(hash, "place_id")?,
        created_at: field(hash, "created_at")?,
        terms: field(hash, "terms")?,
        quota: field(hash, "quota")?,
        taken: field(hash, "taken")?,
        waiting: field(hash, "waiting")?,
        round: field(hash, "round")?,
        is_drawn: field::<Option<bool>>(hash, "is_drawn")?.is_some(),
        distance_m: None,
    })
}

fn field<T: DeserializeOwned>(hash: &HashMap<String, String>, name: &str) -> Result<T> {
    serde_json::from_str(hash.get(name).map_or("null", String::as_str)).map_err(damaged)
}

fn set(commands: &mut RedisCommands, id: VoucherId, name: &str, value: Option<impl Serialize>) -> Result<()> {
    if let Some(value) = value {
        commands.push("HSET", voucher_key(id), (name, serde_json::to_string(&value).map_err(damaged)?));
    }
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("a voucher's page is damaged; replay it: {error}"))
}

impl RedisModel for Pages {
    const SPEC: Spec = Spec { name: "voucher_pages", version: 3, aggregates: AGGREGATES };

    fn apply(events: &[&Recorded], _: RedisAnswers, commands: &mut RedisCommands) -> Result<()> {
        for (id, change) in changes(events) {
            set(commands, id, "created_at", change.created.map(|event| event.recorded_at))?;
            change.left.iter().for_each(|place| commands.push("ZREM", place_key(*place), id.to_string()));
            if let Some((position, place)) = change.listed {
                set(commands, id, "position", Some(position))?;
                set(commands, id, "place_id", Some(place))?;
                commands.push("ZADD", place_key(place), (position, id.to_string()));
            }
            set(commands, id, "terms", change.terms)?;
            set(commands, id, "quota", change.quota)?;
            set(commands, id, "round", change.round)?;
            set(commands, id, "is_drawn", change.is_drawn.then_some(true))?;
            let count = if change.round.is_some() { "HSET" } else { "HINCRBY" };
            commands.push(count, voucher_key(id), ("taken", change.taken));
            commands.push(count, voucher_key(id), ("waiting", change.waiting));
        }
        Ok(())
    }
}
