//! Places that are likely to be duplicates, and places that have been merged.

use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::PlaceId;
use plaza_domain::place::{Place, PlaceEvent};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{PlaceView, Places};
use crate::{Page, PageRequest, Seen};

pub enum Found {
    Open(Arc<PlaceView>),
    MergedInto(PlaceId),
}

/// Two open places with the same name. The first is the older.
pub struct DuplicatePair {
    pub places: [Arc<PlaceView>; 2],
    pub distance_m: f64,
}

#[derive(sqlx::FromRow)]
struct PairRow {
    first_id: Uuid,
    second_id: Uuid,
    first_position: i64,
    second_position: i64,
    distance_m: f64,
}

/// Two spellings of a name get the same key if they differ only in case, width, script, spaces or punctuation.
pub(super) fn name_key(name: &str) -> String {
    let key = String::from_iter(plaza_search::fold(name).chars().filter(|letter| letter.is_alphanumeric()));
    if key.is_empty() { name.to_owned() } else { key }
}

impl Places {
    /// Like [`Self::get`], but also tells where a merged place has gone.
    pub async fn find(&self, seen: Seen, id: PlaceId) -> Result<Option<Found>> {
        let found = self.cache.find(seen, id).await?;
        Ok(found.map(|place| place.merged_into.map_or(Found::Open(place), |other| Found::MergedInto(other.into()))))
    }

    /// Lists the pairs of places with the same name that are at most this far apart.
    pub async fn duplicates(
        &self,
        seen: Seen,
        radius_m: f64,
        page: PageRequest<(i64, i64)>,
    ) -> Result<Page<DuplicatePair, (i64, i64)>> {
        let (first, second) = page.after.unwrap_or_default();
        let query =
            || sqlx::query_as(include_str!("duplicates.sql")).bind(radius_m).bind(first).bind(second).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        let Page { items, next } = page.page(rows, |row: &PairRow| (row.first_position, row.second_position));
        let pairs = items.into_iter().map(|row| async move {
            let (first, second) =
                tokio::try_join!(self.get(seen, row.first_id.into()), self.get(seen, row.second_id.into()))?;
            Ok::<_, plaza_eventsourcing::Error>(
                first.zip(second).map(|places| DuplicatePair { places: places.into(), distance_m: row.distance_m }),
            )
        });
        Ok(Page { items: try_join_all(pairs).await?.into_iter().flatten().collect(), next })
    }

    /// Returns some of the people who keep a place as a favourite.
    pub async fn keepers(&self, seen: Seen, place: PlaceId, limit: i64) -> Result<Vec<Uuid>> {
        let query = || {
            sqlx::query_scalar("SELECT user_id FROM favorites WHERE place_id = $1 LIMIT $2").bind(place.0).bind(limit)
        };
        self.model.select(seen, |pool| query().fetch_all(pool).timed()).await
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        if let Some((id, PlaceEvent::PlaceMerged { into_id, .. })) = recorded.event.of::<Place>() {
            let update = sqlx::query("UPDATE places SET merged_into = $2 WHERE id = $1 OR merged_into = $1");
            update.bind(id.0).bind(into_id.0).execute(&mut *connection).await?;
        }
    }
    Ok(())
}
