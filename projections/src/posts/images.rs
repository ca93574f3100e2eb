//! The pictures that users have uploaded.

use std::collections::BTreeMap;

use plaza_domain::image::{Image, ImageEvent, SITE_OWNER};
use plaza_domain::{ImageId, PostId, UserId};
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
    used_as: Option<String>,
    holder_id: Option<Uuid>,
}

pub enum ImageUse {
    Unused,
    Post(PostId),
    /// A place or a voucher shows it.
    Listing,
    Evidence,
}

impl ImageView {
    pub fn used_as(&self) -> ImageUse {
        match self.used_as.as_deref().zip(self.holder_id) {
            None => ImageUse::Unused,
            Some(("post", id)) => ImageUse::Post(id.into()),
            Some(("listing", _)) => ImageUse::Listing,
            Some(_) => ImageUse::Evidence,
        }
    }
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
                      WHERE used_as IS NULL AND expires_at <= $1 AND (expires_at, position) > ($2, $3)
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
            Some((id, ImageEvent::ImageAttached { post_id })) => drop(moved.insert(id.0, Some(("post", post_id.0)))),
            Some((id, ImageEvent::ImageAdopted { holder_id, .. })) => {
                moved.insert(id.0, Some(("listing", *holder_id)));
            }
            Some((id, ImageEvent::ImageSubmitted { proposal_id })) => {
                moved.insert(id.0, Some(("evidence", proposal_id.0)));
            }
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
            "WITH moved (id, used_as, holder_id) AS (SELECT * FROM unnest($1::uuid[], $2::text[], $3::uuid[])),
             removed AS (DELETE FROM images WHERE id IN (SELECT id FROM moved WHERE used_as IS NULL))
             UPDATE images SET used_as = moved.used_as, holder_id = moved.holder_id,
                               owner_id = CASE moved.used_as WHEN 'listing' THEN $4 ELSE owner_id END
             FROM moved WHERE images.id = moved.id AND moved.used_as IS NOT NULL",
        );
        let (uses, holders): (Vec<_>, Vec<_>) = moved.values().map(|held| held.unzip()).unzip();
        write
            .bind(Vec::from_iter(moved.keys()))
            .bind(uses)
            .bind(holders)
            .bind(SITE_OWNER.0)
            .execute(connection)
            .await?;
    }
    Ok(())
}
