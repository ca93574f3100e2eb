//! Posts with their likes, pictures and reports, and follows and blocks, in Postgres. Text stays encrypted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::follow::Follow;
use plaza_domain::image::Image;
use plaza_domain::like::{Like, LikeEvent};
use plaza_domain::post::{Post, PostEvent, Published};
use plaza_domain::report::Report;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, aggregates, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::{images, reports};
use crate::{column, follows};

events_of!(Subscribed: Like, Post);

pub(crate) struct Tables;

struct Change<'a> {
    last: &'a Recorded,
    likes: i64,
    shown: Option<bool>,
    deleted: bool,
}

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec { name: "posts", version: 2, aggregates: aggregates![Post, Like, Follow, Image, Report] };
    const TABLES: &'static [&'static str] = &["posts", "likes", "follows", "blocks", "images", "reports"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut published = Vec::new();
        let mut changes = BTreeMap::new();
        for &last in events {
            let (id, likes, shown) = match Subscribed::of(&last.event) {
                Subscribed::Post(id, PostEvent::PostPublished(post)) => {
                    published.push((id.0, last, &**post));
                    continue;
                }
                Subscribed::Post(id, event) => {
                    (id, 0, Some(matches!(event, PostEvent::PostRestored { shown: true, .. })))
                }
                Subscribed::Like(_, LikeEvent::LikeGiven { post_id, .. }) => (*post_id, 1, None),
                Subscribed::Like(_, LikeEvent::LikeTakenBack { post_id, .. }) => (*post_id, -1, None),
                _ => continue,
            };
            let change = changes.entry(id.0).or_insert(Change { last, likes: 0, shown: None, deleted: false });
            (change.last, change.likes, change.shown) = (last, change.likes + likes, shown.or(change.shown));
            change.deleted |= matches!(last.event.of::<Post>(), Some((_, PostEvent::PostDeleted { .. })));
        }
        if !published.is_empty() {
            insert(connection, published).await?;
        }
        if !changes.is_empty() {
            update(connection, changes).await?;
        }
        follows::write_rows(connection, events).await?;
        images::apply(connection, events).await?;
        reports::apply(connection, events).await
    }
}

async fn insert(connection: &mut PgConnection, posts: Vec<(Uuid, &Recorded, &Published)>) -> Result<()> {
    let published = || posts.iter().map(|(.., post)| post);
    sqlx::query(
        "INSERT INTO posts (id, position, changed, updated_at, created_at, author_id, place_id, rating, text, images)
         SELECT * FROM unnest($1::uuid[], $2::bigint[], $2, $3::timestamptz[], $4::timestamptz[], $5::uuid[], $6::uuid[],
                              $7::smallint[], $8::jsonb[], $9::jsonb[])",
    )
    .bind(column(&posts, |(id, ..)| id))
    .bind(column(&posts, |(_, recorded, _)| recorded.position))
    .bind(column(&posts, |(_, recorded, _)| recorded.recorded_at))
    .bind(column(published(), |post| post.at))
    .bind(column(published(), |post| post.author_id.0))
    .bind(column(published(), |post| post.place_id.map(Uuid::from)))
    .bind(column(published(), |post| post.rating.map(i16::from)))
    .bind(column(published(), |post| Json(&post.text)))
    .bind(column(published(), |post| Json(&post.images)))
    .execute(connection)
    .await?;
    Ok(())
}

async fn update(connection: &mut PgConnection, changes: BTreeMap<Uuid, Change<'_>>) -> Result<()> {
    let update = sqlx::query(
        "UPDATE posts SET changed = change.position, updated_at = change.at, likes = posts.likes + change.likes,
                          shown = coalesce(change.shown, posts.shown),
                          text = CASE WHEN NOT deleted THEN text END, images = CASE WHEN NOT deleted THEN images END
         FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::boolean[], $6::boolean[])
              AS change (id, position, at, likes, shown, deleted)
         WHERE posts.id = change.id",
    )
    .bind(Vec::from_iter(changes.keys()))
    .bind(column(changes.values(), |change| change.last.position))
    .bind(column(changes.values(), |change| change.last.recorded_at))
    .bind(column(changes.values(), |change| change.likes))
    .bind(column(changes.values(), |change| change.shown))
    .bind(column(changes.values(), |change| change.deleted));
    if update.execute(connection).await?.rows_affected() != changes.len() as u64 {
        return Err(Error::Unusable("the read model lacks this post; replay it".into()));
    }
    Ok(())
}
