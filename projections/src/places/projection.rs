//! Places, their categories and users' favourites, in Postgres. The other tables of this read model have their own files.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::api_key::ApiKey;
use plaza_domain::chain::Chains;
use plaza_domain::district::Districts;
use plaza_domain::favorite::{Favorite, FavoriteEvent};
use plaza_domain::place::{Place, PlaceDetails, PlaceEvent};
use plaza_domain::proposal::Proposal;
use plaza_domain::reviews::Reviews;
use plaza_domain::staff::Staff;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, aggregates, events_of};
use plaza_search::fold;
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::lat_lon;
use crate::{column, pairs};

events_of!(Subscribed: Favorite, Place);

pub(super) struct Tables;

struct Change<'a> {
    created: Option<&'a Recorded>,
    last: &'a Recorded,
    events: i64,
    details: Option<&'a PlaceDetails>,
    /// Set if the batch describes the place and then closes it.
    last_details: Option<&'a PlaceDetails>,
}

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec {
        name: "places",
        version: 6,
        aggregates: aggregates![Place, Reviews, Favorite, Staff, ApiKey, Districts, Chains, Proposal],
    };
    const TABLES: &'static [&'static str] =
        &["places", "categories", "favorites", "staff", "api_keys", "districts", "ratings", "chains", "proposals"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut places = BTreeMap::new();
        let mut categories = BTreeMap::new();
        let mut favorites = BTreeMap::new();
        for &last in events {
            match Subscribed::of(&last.event) {
                Subscribed::Place(id, event) => {
                    let created = matches!(event, PlaceEvent::PlaceCreated { .. }).then_some(last);
                    let change = places.entry(id.0).or_insert(Change {
                        created,
                        last,
                        events: 0,
                        details: None,
                        last_details: None,
                    });
                    change.last = last;
                    change.events += 1;
                    change.last_details = change.details.or(change.last_details).filter(|_| event.after().is_none());
                    change.details = event.after();
                    let counted =
                        [event.before().map(|it| (&it.category, -1)), event.after().map(|it| (&it.category, 1))];
                    for (category, more) in counted.into_iter().flatten() {
                        *categories.entry(fold(category)).or_default() += more;
                    }
                }
                Subscribed::Favorite(_, FavoriteEvent::FavoriteAdded { user_id, place_id, .. }) => {
                    favorites.insert((user_id.0, place_id.0), Some(last.position));
                }
                Subscribed::Favorite(_, FavoriteEvent::FavoriteRemoved { user_id, place_id, .. }) => {
                    favorites.insert((user_id.0, place_id.0), None);
                }
                _ => {}
            }
        }
        if !places.is_empty() {
            write_places(connection, places).await?;
            count_categories(connection, categories).await?;
        }
        super::ratings::apply(connection, events).await?;
        super::merges::apply(connection, events).await?;
        super::chains::apply(connection, events).await?;
        super::proposals::apply(connection, events).await?;
        super::staff::apply(connection, events).await?;
        super::api_keys::apply(connection, events).await?;
        super::districts::apply(connection, events).await?;
        pairs::write(connection, "favorites", "place_id", &favorites).await
    }
}

async fn write_places(connection: &mut PgConnection, places: BTreeMap<Uuid, Change<'_>>) -> Result<()> {
    let points = || places.values().map(|change| change.details?.point.map(lat_lon));
    let written: i64 = sqlx::query_scalar(include_str!("apply.sql"))
        .bind(places.keys().collect::<Vec<_>>())
        .bind(column(places.values(), |change| Some(change.created?.position)))
        .bind(column(places.values(), |change| Some(change.created?.recorded_at)))
        .bind(column(places.values(), |change| change.last.position))
        .bind(column(places.values(), |change| change.last.recorded_at))
        .bind(column(places.values(), |change| change.events))
        .bind(column(places.values(), |change| Some(fold(&change.details?.category))))
        .bind(column(places.values(), |change| change.details.map(Json)))
        .bind(column(points(), |point| point.map(plaza_geo::score)))
        .bind(column(points(), |point| Some(point?.lat)))
        .bind(column(points(), |point| Some(point?.lon)))
        .bind(column(places.values(), |change| Some(super::merges::name_key(&change.details?.name))))
        .bind(column(places.values(), |change| change.last_details.map(Json)))
        .fetch_one(connection)
        .await?;
    if written != places.len() as i64 {
        return Err(Error::Unusable("the read model lacks this place; replay it".into()));
    }
    Ok(())
}

async fn count_categories(connection: &mut PgConnection, more: BTreeMap<String, i64>) -> Result<()> {
    let (keys, more): (Vec<_>, Vec<_>) = more.into_iter().filter(|(_, more)| *more != 0).unzip();
    let add = "INSERT INTO categories SELECT * FROM unnest($1::text[], $2::bigint[])
               ON CONFLICT (key) DO UPDATE SET places = categories.places + excluded.places";
    sqlx::query(add).bind(&keys).bind(&more).execute(&mut *connection).await?;
    if more.iter().any(|more| *more < 0) {
        sqlx::query("DELETE FROM categories WHERE key = ANY ($1) AND places = 0")
            .bind(keys)
            .execute(connection)
            .await?;
    }
    Ok(())
}
