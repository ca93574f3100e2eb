//! Posts with their likes, pictures and reports, and follows and blocks, in Postgres. Text stays encrypted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::PostId;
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

use super::{comments, images, reports};
use crate::{column, follows};

events_of!(Subscribed: Like, Post);

pub(crate) struct Tables;

struct Change<'a> {
    last: &'a Recorded,
    likes: i64,
    shown: Option<bool>,
    deleted: bool,
    place_id: Option<Uuid>,
    /// Whether one of its comments has changed.
    has_comments: bool,
}

fn change_of<'a, 'b>(
    changes: &'a mut BTreeMap<Uuid, Change<'b>>,
    id: PostId,
    last: &'b Recorded,
) -> &'a mut Change<'b> {
    let unchanged = Change { last, likes: 0, shown: None, deleted: false, place_id: None, has_comments: false };
    let change = changes.entry(id.0).or_insert(unchanged);
    change.last = last;
    change
}

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec { name: "posts", version: 3, aggregates: aggregates![Post, Like, Follow, Image, Report] };
    const TABLES: &'static [&'static str] = &["posts", "likes", "follows", "blocks", "images", "reports"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut published = Vec::new();
        let mut comments = Vec::new();
        let mut changes = BTreeMap::new();
        for &last in events {
            match Subscribed::of(&last.event) {
                Subscribed::Post(id, event) => {
                    if let Some(parent) = event.parent_id() {
                        change_of(&mut changes, parent, last).has_comments = true;
                    }
                    match event {
                        PostEvent::PostPublished(post) => published.push((id.0, last, &**post)),
                        PostEvent::CommentPublished(comment) => comments.push((id.0, last, &**comment)),
                        PostEvent::PostMoved { place_id, .. } => {
                            change_of(&mut changes, id, last).place_id = Some(place_id.0)
                        }
                        _ => {
                            let change = change_of(&mut changes, id, last);
                            change.shown = Some(matches!(event, PostEvent::PostRestored { shown: true, .. }));
                            change.deleted |= matches!(event, PostEvent::PostDeleted { .. });
                        }
                    }
                }
                Subscribed::Like(_, LikeEvent::LikeGiven { post_id, .. }) => {
                    change_of(&mut changes, *post_id, last).likes += 1
                }
                Subscribed::Like(_, LikeEvent::LikeTakenBack { post_id, .. }) => {
                    change_of(&mut changes, *post_id, last).likes -= 1
                }
                _ => {}
            }
        }
        if !published.is_empty() {
            insert(connection, published).await?;
        }
        if !comments.is_empty() {
            comments::insert(connection, comments).await?;
        }
        let commented = Vec::from_iter(changes.iter().filter(|(_, change)| change.has_comments).map(|(id, _)| *id));
        if !changes.is_empty() {
            update(connection, changes).await?;
        }
        if !commented.is_empty() {
            comments::count(connection, commented).await?;
        }
        follows::write_rows(connection, events).await?;
        images::apply(connection, events).await?;
        reports::apply(connection, events).await
    }
}

async fn insert(connection: &mut PgConnection, posts: Vec<(Uuid, &Recorded, &Published)>) -> Result<()> {
    let published = || posts.iter().map(|(.., post)| post);
    sqlx::query(
        "INSERT INTO posts (id, position, changed, updated_at, created_at, author_id, place_id, rating, text, images, from_place)
         SELECT * FROM unnest($1::uuid[], $2::bigint[], $2, $3::timestamptz[], $4::timestamptz[], $5::uuid[], $6::uuid[],
                              $7::smallint[], $8::jsonb[], $9::jsonb[], $10::boolean[])",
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
    .bind(column(published(), |post| post.from_place))
    .execute(connection)
    .await?;
    Ok(())
}

async fn update(connection: &mut PgConnection, changes: BTreeMap<Uuid, Change<'_>>) -> Result<()> {
    let update = sqlx::query(
        "UPDATE posts SET changed = change.position, updated_at = change.at, likes = posts.likes + change.likes,
                          shown = coalesce(change.shown, posts.shown), place_id = coalesce(change.place_id, posts.place_id),
                          text = CASE WHEN NOT deleted THEN text END, images = CASE WHEN NOT deleted THEN images END
         FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::boolean[], $6::boolean[], $7::uuid[])
              AS change (id, position, at, likes, shown, deleted, place_id)
         WHERE posts.id = change.id",
    )
    .bind(Vec::from_iter(changes.keys()))
    .bind(column(changes.values(), |change| change.last.position))
    .bind(column(changes.values(), |change| change.last.recorded_at))
    .bind(column(changes.values(), |change| change.likes))
    .bind(column(changes.values(), |change| change.shown))
    .bind(column(changes.values(), |change| change.deleted))
.bind(column(changes.values(), |change| change.place_id));
    if update.execute(connection).await?.rows_affected() != changes.len() as u64 {
        return Err(Error::Unusable("the read model lacks this post; replay it".into()));
    }
    Ok(())
}
