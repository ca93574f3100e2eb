//! The pictures that users have uploaded for posts.

use std::collections::BTreeMap;

use plaza_domain::image::{Image, ImageEvent};
use plaza_domain::{ImageId, UserId};
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Posts;
use crate::{Page, PageRequest, Seen, column};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct ImageView {
    #[sqlx(try_from = "Uuid")]
    pub id: ImageId,
    position: i64,
    #[sqlx(try_from = "Uuid")]
    pub owner_id: UserId,
    #[sqlx(try_from = "i32")]
    pub width: u32,
    #[sqlx(try_from = "i32")]
    pub height: u32,
    pub post_id: Option<Uuid>,
}

impl Posts {
    pub async fn image(&self, seen: Seen, id: ImageId) -> Result<Option<ImageView>> {
        self.model
            .find(seen, |pool| {
                sqlx::query_as("SELECT * FROM images WHERE id = $1").bind(id.0).fetch_optional(pool).timed()
            })
            .await
    }

    /// Lists a user's pictures, newest first.
    pub async fn images_of(&self, seen: Seen, owner: UserId, page: PageRequest) -> Result<Page<ImageView>> {
        let select = "SELECT * FROM images WHERE owner_id = $1 AND position < $2 ORDER BY position DESC LIMIT $3";
        let query = || sqlx::query_as(select).bind(owner.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &ImageView| row.position))
    }

    pub async fn unused_images(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT id, expires_at AS due_at, position FROM images
                      WHERE post_id IS NULL AND expires_at <= $1 AND (expires_at, position) > ($2, $3)
                      ORDER BY expires_at, position LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let mut uploaded = Vec::new();
    let mut moved = BTreeMap::new();
    for recorded in events {
        match recorded.event.of::<Image>() {
            Some((id, &ImageEvent::ImageUploaded { owner_id, width, height, expires_at })) => {
                uploaded.push((id.0, recorded.position, owner_id.0, [width, height].map(i64::from), expires_at));
            }
            Some((id, ImageEvent::ImageAttached { post_id })) => drop(moved.insert(id.0, Some(post_id.0))),
            Some((id, ImageEvent::ImageRemoved { .. })) => drop(moved.insert(id.0, None)),
            _ => {}
        }
    }
    if !uploaded.is_empty() {
        sqlx::query("INSERT INTO images SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::bigint[], $5::bigint[], $6::timestamptz[])")
            .bind(column(&uploaded, |row| row.0))
            .bind(column(&uploaded, |row| row.1))
            .bind(column(&uploaded, |row| row.2))
            .bind(column(&uploaded, |row| row.3[0]))
            .bind(column(&uploaded, |row| row.3[1]))
            .bind(column(&uploaded, |row| row.4))
            .execute(&mut *connection)
            .await?;
    }
    if !moved.is_empty() {
        let write = sqlx::query(
            "WITH moved (id, post_id) AS (SELECT * FROM unnest($1::uuid[], $2::uuid[])),
             removed AS (DELETE FROM images WHERE id IN (SELECT id FROM moved WHERE post_id IS NULL))
             UPDATE images SET post_id = moved.post_id FROM moved WHERE images.id = moved.id AND moved.post_id IS NOT NULL",
        );
        write.bind(Vec::from_iter(moved.keys())).bind(Vec::from_iter(moved.values())).execute(connection).await?;
    }
    Ok(())
}
