//! The index of place profiles.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::Language;
use plaza_domain::category::Category;
use plaza_domain::place::{Place, PlaceDetails};
use plaza_domain::reviews::Reviews;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Passage;
use crate::column;

events_of!(Subscribed: Place, Reviews);

/// How many of a menu's first dishes are embedded, so that they can also be found by their meaning.
const EMBEDDED_DISHES: usize = 30;

pub(super) struct Profiles;

#[async_trait]
impl PostgresModel for Profiles {
    const SPEC: Spec = Spec { name: "place_profiles", version: 2, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["place_profiles"];
    const SCHEMA: &'static str =
        "CREATE TABLE place_profiles (
        id uuid PRIMARY KEY, changed bigint NOT NULL, details jsonb, rating float8, review_count bigint NOT NULL DEFAULT 0)";
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS place_profiles_in_order ON place_profiles (changed, id)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut described = BTreeMap::new();
        let mut rated = BTreeMap::new();
        for recorded in events {
            match Subscribed::of(&recorded.event) {
                Subscribed::Place(id, event) => _ = described.insert(id.0, (recorded.position, event.after())),
                Subscribed::Reviews(id, event) => _ = rated.insert(id.0, (recorded.position, event.tally())),
                _ => {}
            }
        }
        let describe = sqlx::query(
            "INSERT INTO place_profiles SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::jsonb[])
             ON CONFLICT (id) DO UPDATE SET changed = excluded.changed, details = excluded.details",
        );
        let describe = describe.bind(Vec::from_iter(described.keys())).bind(column(described.values(), |it| it.0));
        describe.bind(column(described.values(), |it| it.1.map(Json))).execute(&mut *connection).await?;
        let rate = sqlx::query(
            "UPDATE place_profiles profile SET changed = greatest(changed, position), rating = rated.rating, review_count = people
             FROM unnest($1::uuid[], $2::bigint[], $3::float8[], $4::bigint[]) AS rated (id, position, rating, people)
             WHERE profile.id = rated.id",
        );
        let rate = rate.bind(Vec::from_iter(rated.keys())).bind(column(rated.values(), |it| it.0));
        let rate = rate.bind(column(rated.values(), |(_, tally)| tally.mean()));
        rate.bind(column(rated.values(), |(_, tally)| i64::from(tally.people))).execute(connection).await?;
        Ok(())
    }
}

/// Price, rating and hours are not embedded: a vector cannot tell which number is the larger.
pub(super) fn passage(place: &PlaceDetails) -> Passage {
    let names = [&place.name].into_iter().chain(place.other_names.values());
    let what = Vec::from_iter(names.chain([&place.category]).chain(&place.keywords).map(String::as_str)).join(", ");
    let location = Vec::from_iter([place.known_district(), place.address.as_deref()].into_iter().flatten()).join(", ");
    let kinds = [&place.category].into_iter().chain(&place.keywords).filter_map(|text| Category::find(text));
    let kinds = Vec::from_iter(kinds.flat_map(|kind| [Language::English, Language::Chinese].map(|it| kind.name(it))));
    let text = format!("{what}\n{}\n{location}\n{}", kinds.join(", "), place.dishes.join("\n"));
    let dishes = place.dishes.iter().take(EMBEDDED_DISHES).cloned();
    Passage { text, gists: [what, location].into_iter().filter(|gist| !gist.is_empty()).chain(dishes).collect() }
}
