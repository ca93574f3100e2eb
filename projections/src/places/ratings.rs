//! Each place's tally of reviews, and how its ratings are spread.

use std::collections::BTreeMap;

use plaza_domain::reviews::{Reviews, ReviewsEvent};
use plaza_eventsourcing::{Recorded, Result};
use sqlx::PgConnection;

use crate::column;

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let mut tallies = BTreeMap::new();
    let mut ratings = BTreeMap::new();
    for recorded in events {
        let Some((id, event)) = recorded.event.of::<Reviews>() else { continue };
        tallies.insert(id.0, (recorded, event.tally()));
        match *event {
            ReviewsEvent::ReviewAdded { user_id, post_id, rating, .. } => {
                ratings.insert([id.0, user_id.0, post_id.0], Some(i16::from(rating)))
            }
            ReviewsEvent::ReviewRemoved { user_id, post_id, .. }
            | ReviewsEvent::ReviewExcluded { user_id, post_id, .. } => {
                ratings.insert([id.0, user_id.0, post_id.0], None)
            }
        };
    }
    if tallies.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "WITH change (place_id, user_id, post_id, rating) AS (SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::smallint[])),
         removed AS (
             DELETE FROM ratings WHERE (place_id, user_id, post_id) IN (SELECT place_id, user_id, post_id FROM change WHERE rating IS NULL)
         )
         INSERT INTO ratings SELECT * FROM change WHERE rating IS NOT NULL ON CONFLICT DO NOTHING",
    )
    .bind(column(ratings.keys(), |[place, ..]| place))
    .bind(column(ratings.keys(), |[_, user, _]| user))
    .bind(column(ratings.keys(), |[.., post]| post))
    .bind(Vec::from_iter(ratings.values()))
    .execute(&mut *connection)
    .await?;
    sqlx::query(include_str!("ratings.sql"))
        .bind(Vec::from_iter(tallies.keys()))
        .bind(column(tallies.values(), |(recorded, _)| recorded.position))
        .bind(column(tallies.values(), |(recorded, _)| recorded.recorded_at))
        .bind(column(tallies.values(), |(_, tally)| i64::from(tally.people)))
        .bind(column(tallies.values(), |(_, tally)| i64::from(tally.stars)))
        .execute(connection)
        .await?;
    Ok(())
}
