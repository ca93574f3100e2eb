//! Posts with their likes, pictures and reports, and follows and blocks, in Postgres. Text stays sealed.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::AnyEvent;
use plaza_domain::like::LikeEvent;
use plaza_domain::post::{PostEvent, Published};
use plaza_infra::projection::{PostgresModel, Spec};
use plaza_infra::{Error, Result};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::{images, reports};
use crate::{Event, column, follows};

pub(crate) struct Tables;

struct Change<'a> {
    last: &'a Event,
    likes: i64,
    shown: Option<bool>,
    deleted: bool,
}

#[async_trait]
impl PostgresModel<AnyEvent> for Tables {
    const SPEC: Spec = Spec { name: "posts", version: 1, follows: &["post", "like", "follow", "image", "report"] };
    const TABLES: &'static [&'static str] = &["posts", "likes", "follows", "blocks", "images", "reports"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Event]) -> Result<()> {
        let (mut published, mut changes) = (Vec::new(), BTreeMap::new());
        for &last in events {
            let (id, likes, shown) = match &last.event {
                AnyEvent::Post(id, PostEvent::PostPublished(post)) => {
                    published.push((id.0, last, &**post));
                    continue;
                }
                AnyEvent::Post(id, event) => {
                    (id, 0, Some(matches!(event, PostEvent::PostRestored { shown: true, .. })))
                }
                AnyEvent::Like(_, LikeEvent::LikeGiven { post_id, .. }) => (post_id, 1, None),
                AnyEvent::Like(_, LikeEvent::LikeTakenBack { post_id, .. }) => (post_id, -1, None),
                _ => continue,
            };
            let change = changes.entry(id.0).or_insert(Change { last, likes: 0, shown: None, deleted: false });
            (change.last, change.likes, change.shown) = (last, change.likes + likes, shown.or(change.shown));
            change.deleted |= matches!(last.event, AnyEvent::Post(_, PostEvent::PostDeleted { .. }));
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

async fn insert(connection: &mut PgConnection, posts: Vec<(Uuid, &Event, &Published)>) -> Result<()> {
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
