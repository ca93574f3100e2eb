//! Comments, which are rows of `posts` that have a parent.

use plaza_domain::post::Comment;
use plaza_domain::{Caller, PostId};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::lists::{LIKED, NOT_BLOCKED};
use super::{Cursor, PostView, Posts};
use crate::{Page, PageRequest, Seen, column};

impl Posts {
    /// Lists a post's comments, oldest first. Returns `None` if the viewer may not see the post.
    pub async fn comments(
        &self,
        seen: Seen,
        viewer: Option<Caller>,
        id: PostId,
        page: PageRequest<Cursor>,
    ) -> Result<Option<Page<PostView, Cursor>>> {
        if self.get(seen, viewer, id).await?.is_none() {
            return Ok(None);
        }
        let select = &format!(
            "SELECT id, position, {LIKED} FROM posts WHERE parent_id = $2 AND shown {NOT_BLOCKED} AND position > $3
             ORDER BY position LIMIT $4"
        );
        let listed = |(after, _): Cursor, count| {
            let query =
                move || sqlx::query_as(select).bind(viewer.map(|it| it.id.0)).bind(id.0).bind(after).bind(count);
            self.model.select(seen, move |pool| query().fetch_all(pool).timed())
        };
        let from_start = PageRequest { after: page.after.or(Some((0, 0.0))), ..page };
        self.page(seen, from_start, false, listed).await.map(Some)
    }
}

pub(super) async fn insert(connection: &mut PgConnection, comments: Vec<(Uuid, &Recorded, &Comment)>) -> Result<()> {
    sqlx::query(
        "INSERT INTO posts (id, position, changed, updated_at, created_at, author_id, parent_id, from_place, text)
         SELECT * FROM unnest($1::uuid[], $2::bigint[], $2, $3::timestamptz[], $4::timestamptz[], $5::uuid[], $6::uuid[],
                              $7::boolean[], $8::jsonb[])",
    )
    .bind(column(&comments, |(id, ..)| id))
    .bind(column(&comments, |(_, recorded, _)| recorded.position))
    .bind(column(&comments, |(_, recorded, _)| recorded.recorded_at))
    .bind(column(&comments, |(.., comment)| comment.at))
    .bind(column(&comments, |(.., comment)| comment.author_id.0))
    .bind(column(&comments, |(.., comment)| comment.parent_id.0))
    .bind(column(&comments, |(.., comment)| comment.from_place))
    .bind(column(&comments, |(.., comment)| Json(&comment.text)))
    .execute(connection)
    .await?;
    Ok(())
}

/// Counts the comments of these posts again.
pub(super) async fn count(connection: &mut PgConnection, posts: Vec<Uuid>) -> Result<()> {
    let update = "UPDATE posts parent SET comments = (SELECT count(*) FROM posts WHERE parent_id = parent.id AND shown) WHERE id = ANY ($1)";
    sqlx::query(update).bind(posts).execute(connection).await?;
    Ok(())
}
