//! The index of what people have written about places. Their text is stored encrypted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::UserId;
use plaza_domain::place::Place;
use plaza_domain::post::{Post, PostEvent};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, Timed, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::Passages;
use crate::{Seen, column};

events_of!(Subscribed: Place, Post);

pub(super) struct Reviews;

#[async_trait]
impl PostgresModel for Reviews {
    const SPEC: Spec = Spec { name: "place_reviews", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["place_reviews", "review_places"];
    const SCHEMA: &'static str = include_str!("reviews.sql");
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS place_reviews_in_order ON place_reviews (changed, id)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut places = BTreeMap::new();
        let mut published = Vec::new();
        let mut changed = BTreeMap::new();
        let mut moved = BTreeMap::new();
        for Recorded { position, event, .. } in events {
            match Subscribed::of(event) {
                Subscribed::Place(id, event) => _ = places.insert(id.0, (*position, event.after().map(|it| &it.name))),
                Subscribed::Post(id, PostEvent::PostPublished(post)) => {
                    published.extend(post.place_id.map(|place| (id.0, *position, place.0, post)));
                }
                Subscribed::Post(id, PostEvent::PostMoved { place_id, .. }) => {
                    _ = moved.insert(id.0, (*position, place_id.0))
                }
                Subscribed::Post(id, event) if event.parent_id().is_none() => {
                    let is_shown = matches!(event, PostEvent::PostRestored { shown: true, .. });
                    changed.insert(id.0, (*position, is_shown, matches!(event, PostEvent::PostDeleted { .. })));
                }
                _ => {}
            }
        }
        if !published.is_empty() {
            let insert =
                "INSERT INTO place_reviews SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::uuid[],
                          $5::timestamptz[], $6::float8[], $7::jsonb[])";
            sqlx::query(insert)
                .bind(column(&published, |it| it.0))
                .bind(column(&published, |it| it.1))
                .bind(column(&published, |it| it.2))
                .bind(column(&published, |(.., post)| post.author_id.0))
                .bind(column(&published, |(.., post)| post.at))
                .bind(column(&published, |(.., post)| post.rating.map(f64::from)))
                .bind(column(&published, |(.., post)| Json(&post.text)))
                .execute(&mut *connection)
                .await?;
        }
        if !changed.is_empty() {
            let update = sqlx::query(
                "UPDATE place_reviews review SET changed = position, shown = change.shown, text = CASE WHEN NOT deleted THEN text END
                 FROM unnest($1::uuid[], $2::bigint[], $3::boolean[], $4::boolean[]) AS change (id, position, shown, deleted)
                 WHERE review.id = change.id",
            );
            let update = update.bind(Vec::from_iter(changed.keys())).bind(column(changed.values(), |it| it.0));
            let update = update.bind(column(changed.values(), |it| it.1)).bind(column(changed.values(), |it| it.2));
            update.execute(&mut *connection).await?;
        }
        for (id, (position, place_id)) in moved {
            let update =
                sqlx::query("UPDATE place_reviews SET place_id = $2, changed = greatest(changed, $3) WHERE id = $1");
            update.bind(id).bind(place_id).bind(position).execute(&mut *connection).await?;
        }
        if !places.is_empty() {
            let rename = sqlx::query(
                "WITH place (id, position, name) AS (SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::text[])),
                 named AS (INSERT INTO review_places SELECT id, name FROM place ON CONFLICT (id) DO UPDATE SET name = excluded.name)
                 UPDATE place_reviews SET changed = greatest(changed, position) FROM place WHERE place_id = place.id",
            );
            let rename = rename.bind(Vec::from_iter(places.keys())).bind(column(places.values(), |it| it.0));
            rename.bind(column(places.values(), |it| it.1)).execute(connection).await?;
        }
        Ok(())
    }
}

impl Passages {
    /// Returns the ids of a place's reviews, newest first.
    pub async fn reviews_of(&self, seen: Seen, place: Uuid, limit: i64) -> Result<Vec<Uuid>> {
        let select =
            "SELECT id FROM place_reviews WHERE place_id = $1 AND shown ORDER BY created_at DESC, id DESC LIMIT $2";
        self.reviews
            .select(seen, |pool| sqlx::query_scalar(select).bind(place).bind(limit).fetch_all(pool).timed())
            .await
    }

    /// Returns the authors who are suspended, or who have a block with the reader in either direction.
    pub async fn hidden_authors(&self, seen: Seen, reader: Option<UserId>, authors: &[Uuid]) -> Result<Vec<Uuid>> {
        let select = "SELECT id FROM accounts WHERE id = ANY ($2) AND (suspended
                      OR EXISTS (SELECT FROM blocks WHERE user_id = $1 AND other_id = id)
                      OR EXISTS (SELECT FROM blocks WHERE user_id = id AND other_id = $1))";
        let query = || sqlx::query_scalar(select).bind(reader.map(Uuid::from)).bind(authors);
        self.posts.select(seen, |pool| query().fetch_all(pool).timed()).await
    }
}
