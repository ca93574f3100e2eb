//! The locations of places, as GEO sets in Redis with a fallback in Postgres that has the same scores.
//!
//! The set `all` has every place with coordinates, and `category:<key>` has the places of one category. A member is
//! `<id> <lat> <lon>`, because a score is only accurate to half a metre, and less accurate near a pole.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use plaza_domain::PlaceId;
use plaza_domain::place::{Listing, Place};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{
    ReadModel, RedisAnswers, RedisCommands, RedisModel, RedisProjection, RedisWithFallback, Spec,
};
use plaza_eventsourcing::{Error, Recorded, Result, Timed, aggregates};
use plaza_geo::{LatLon, Near, Neighbour, ScoreRange};
use plaza_search::fold;
use uuid::Uuid;

use super::lat_lon;
use crate::{Seen, Stores};

type Members = Vec<Vec<(Uuid, LatLon)>>;

pub struct Nearby {
    sets: Arc<RedisProjection<Self>>,
    pool: Pool,
    pub stores: RedisWithFallback,
}

fn set(category_key: Option<&str>) -> String {
    category_key.map_or("all".to_owned(), |key| format!("category:{key}"))
}

fn member(text: &str) -> Option<(Uuid, LatLon)> {
    let mut parts = text.split(' ');
    Some((parts.next()?.parse().ok()?, LatLon { lat: parts.next()?.parse().ok()?, lon: parts.next()?.parse().ok()? }))
}

impl Nearby {
    pub fn new(stores: &Stores, rows: Arc<ReadModel>) -> Self {
        let sets = Arc::new(RedisProjection::new(stores.redis.clone()));
        let with_fallback = RedisWithFallback::new(stores.read_model(sets.clone()), rows, stores.log.clone());
        Self { sets, pool: stores.pool.clone(), stores: with_fallback }
    }

    pub async fn nearest(&self, seen: Seen, category_key: Option<&str>, near: Near) -> Result<Vec<Neighbour>> {
        let in_redis = || async {
            let oldest = AtomicI64::new(i64::MAX);
            let found = plaza_geo::nearest(near, |ranges| self.in_redis(category_key, ranges, &oldest)).await?;
            Ok((oldest.into_inner(), found))
        };
        self.stores
            .read(seen, in_redis, || plaza_geo::nearest(near, |ranges| self.in_postgres(category_key, ranges)))
            .await
    }

    async fn in_redis(
        &self,
        category_key: Option<&str>,
        ranges: Vec<ScoreRange>,
        oldest: &AtomicI64,
    ) -> Result<Members> {
        let mut reads = RedisCommands::default();
        let set = set(category_key);
        ranges.iter().for_each(|it| reads.push("ZRANGEBYSCORE", &set, (it.low, it.high, "LIMIT", it.offset, it.limit)));
        let (position, cells) = self.sets.read::<Vec<String>>(reads).await?;
        oldest.fetch_min(position, Ordering::Relaxed);
        let members = cells.iter().map(|cell| cell.iter().map(|text| member(text)).collect()).collect::<Option<_>>();
        members.ok_or_else(|| Error::Unusable("a place's point is damaged; replay nearby".into()))
    }

    async fn in_postgres(&self, category_key: Option<&str>, ranges: Vec<ScoreRange>) -> Result<Members> {
        let filter = if category_key.is_some() { "category_key = $4" } else { "$4::text IS NULL" };
        let select = format!(
            "SELECT number, id, lat, lon
             FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $5::bigint[])
                  WITH ORDINALITY AS asked (low, high, most, passed, number),
             LATERAL (SELECT id, lat, lon FROM places WHERE {filter} AND cell BETWEEN low AND high
                      ORDER BY cell LIMIT most OFFSET passed) found"
        );
        let column = |of: fn(&ScoreRange) -> i64| ranges.iter().map(of).collect::<Vec<_>>();
        let query =
            sqlx::query_as(&select).bind(column(|it| it.low)).bind(column(|it| it.high)).bind(column(|it| it.limit));
        let rows: Vec<(i64, Uuid, f64, f64)> =
            query.bind(category_key).bind(column(|it| it.offset)).fetch_all(&self.pool).timed().await?;
        let mut cells = vec![Vec::new(); ranges.len()];
        rows.into_iter().for_each(|(number, id, lat, lon)| cells[number as usize - 1].push((id, LatLon { lat, lon })));
        Ok(cells)
    }
}

/// Returns a place's member string, its point, and the names of the sets that contain the place.
fn filed(id: PlaceId, listing: &Listing) -> Option<(String, LatLon, [String; 2])> {
    let point = lat_lon(listing.point?);
    Some((
        format!("{} {} {}", id.0.simple(), point.lat, point.lon),
        point,
        [set(None), set(Some(&fold(&listing.category)))],
    ))
}

impl RedisModel for Nearby {
    const SPEC: Spec = Spec { name: "nearby", version: 2, aggregates: aggregates![Place] };

    fn apply(events: &[&Recorded], _: RedisAnswers, commands: &mut RedisCommands) -> Result<()> {
        for recorded in events {
            let Some((id, event)) = recorded.event.of::<Place>() else { continue };
            let before = event.before();
            let after = event.after().map(|details| details.listing());
            if before == after.as_ref() {
                continue;
            }
            if let Some((member, _, sets)) = before.and_then(|listing| filed(id, listing)) {
                sets.iter().for_each(|set| commands.push("ZREM", set, &member));
            }
            if let Some((member, point, sets)) = after.and_then(|listing| filed(id, &listing)) {
                let LatLon { lat, lon } = plaza_geo::indexed(point);
                sets.iter().for_each(|set| commands.push("GEOADD", set, (lon, lat, &member)));
            }
        }
        Ok(())
    }
}
