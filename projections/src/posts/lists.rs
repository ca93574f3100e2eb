//! Lists of posts.

use futures_util::future::try_join_all;
use plaza_domain::{Caller, Duty, PlaceId, PostId, UserId};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::verified::IS_VERIFIED;
use super::{PostView, Posts};
use crate::follows::Listed;
use crate::{Page, PageRequest, Seen};

/// A page is shorter than its limit if this many reads do not find enough visible posts.
const READS_PER_PAGE: usize = 8;
const MOST_PER_READ: i64 = 1000;

/// A post's position, and its heat (popularity score) if the list is sorted by heat.
pub type Cursor = (i64, f64);

#[derive(Clone, Copy, Debug, Default)]
pub struct PostFilter {
    pub place: Option<PlaceId>,
    pub author: Option<UserId>,
    pub is_review: Option<bool>,
    pub is_verified: Option<bool>,
    pub by_heat: bool,
}

pub(super) const NOT_BLOCKED: &str = "AND NOT EXISTS (SELECT FROM blocks WHERE user_id = $1 AND other_id = author_id)
                                      AND NOT EXISTS (SELECT FROM blocks WHERE user_id = author_id AND other_id = $1)";
pub(super) const LIKED: &str = "EXISTS (SELECT FROM likes WHERE user_id = $1 AND other_id = id) AS liked";

impl Posts {
    /// Lists the reader's own posts and the posts of everyone whom the reader follows, newest first.
    pub async fn feed(&self, seen: Seen, reader: UserId, page: PageRequest<Cursor>) -> Result<Page<PostView, Cursor>> {
        self.page(seen, page, false, |(before, _), count| self.follows.feed(seen, reader, before, count)).await
    }

    pub async fn list(
        &self,
        seen: Seen,
        viewer: Option<Caller>,
        filter: PostFilter,
        page: PageRequest<Cursor>,
    ) -> Result<Page<PostView, Cursor>> {
        let verified = filter.is_verified.map(|is| format!("AND ({IS_VERIFIED}) = {is}"));
        if verified.is_some() {
            self.orders.read(seen, async || Ok(())).await?;
        }
        let conditions = [
            verified.as_deref(),
            filter.place.map(|_| "AND place_id = $5"),
            filter.author.map(|_| "AND author_id = $6"),
            filter.is_review.map(|is| if is { "AND rating IS NOT NULL" } else { "AND rating IS NULL" }),
            // Blocks do not apply when a moderator lists one author's posts.
            viewer.filter(|viewer| !viewer.has(Duty::Moderate) || filter.author.is_none()).map(|_| NOT_BLOCKED),
        ];
        let (heat, order) = match filter.by_heat {
            true => ("heat", "(heat, position) < ($4, $2) ORDER BY heat DESC, position DESC"),
            false => ("0::float8", "position < $2 ORDER BY position DESC"),
        };
        let conditions = Vec::from_iter(conditions.into_iter().flatten()).join(" ");
        let select = &format!(
            "SELECT id, position, {heat} AS heat, {LIKED} FROM posts WHERE shown AND parent_id IS NULL {conditions} AND {order} LIMIT $3"
        );
        let listed = |(before, heat): Cursor, count| {
            self.model.select(seen, move |pool| {
                let query = sqlx::query_as(select).bind(viewer.map(|it| it.id.0)).bind(before).bind(count).bind(heat);
                query.bind(filter.place.map(Uuid::from)).bind(filter.author.map(Uuid::from)).fetch_all(pool).timed()
            })
        };
        self.page(seen, page, false, listed).await
    }

    /// Lists an author's own posts and comments, including hidden ones, newest first.
    pub async fn own(&self, seen: Seen, author: UserId, page: PageRequest<Cursor>) -> Result<Page<PostView, Cursor>> {
        let of = |kind| {
            format!(
                "(SELECT id, position FROM posts WHERE author_id = $1 AND {kind} AND position < $2 ORDER BY position DESC LIMIT $3)"
            )
        };
        let kinds =
            ["shown AND parent_id IS NULL", "shown AND parent_id IS NOT NULL", "NOT shown AND text IS NOT NULL"];
        let own = kinds.map(of).join(" UNION ALL ");
        let select = &format!("SELECT *, {LIKED} FROM ({own}) own ORDER BY position DESC LIMIT $3");
        let listed = |(before, _): Cursor, count| {
            self.model.select(seen, move |pool| {
                sqlx::query_as(select).bind(author.0).bind(before).bind(count).fetch_all(pool).timed()
            })
        };
        self.page(seen, page, true, listed).await
    }

    /// Lists the posts that a moderator has hidden or whose author is suspended, newest first.
    pub async fn hidden(&self, seen: Seen, page: PageRequest<Cursor>) -> Result<Page<PostView, Cursor>> {
        let select =
            "SELECT id, position, false AS liked FROM posts WHERE NOT shown AND text IS NOT NULL AND position < $1
                      ORDER BY position DESC LIMIT $2";
        let listed = |(before, _): Cursor, count| {
            self.model.select(seen, move |pool| sqlx::query_as(select).bind(before).bind(count).fetch_all(pool).timed())
        };
        self.page(seen, page, true, listed).await
    }

    /// Returns the ids of some of the posts about a place, shown or hidden.
    pub async fn ids_about(&self, seen: Seen, place: PlaceId, limit: i64) -> Result<Vec<Uuid>> {
        let select = "SELECT id FROM posts WHERE place_id = $1 AND shown
                      UNION ALL SELECT id FROM posts WHERE place_id = $1 AND NOT shown AND text IS NOT NULL LIMIT $2";
        self.model
            .select(seen, |pool| sqlx::query_scalar(select).bind(place.0).bind(limit).fetch_all(pool).timed())
            .await
    }

    /// Builds a page of visible posts. `listed` must return the requested number of entries after a cursor, and fewer
    /// only at the end of the list.
    pub(super) async fn page<F>(
        &self,
        seen: Seen,
        page: PageRequest<Cursor>,
        with_hidden: bool,
        listed: impl Fn(Cursor, i64) -> F,
    ) -> Result<Page<PostView, Cursor>>
    where
        F: Future<Output = Result<Vec<Listed>>>,
    {
        let mut page = self.unmarked_page(seen, page, with_hidden, listed).await?;
        self.mark_verified(seen, &mut page.items).await;
        Ok(page)
    }

    async fn unmarked_page<F>(
        &self,
        seen: Seen,
        page: PageRequest<Cursor>,
        with_hidden: bool,
        listed: impl Fn(Cursor, i64) -> F,
    ) -> Result<Page<PostView, Cursor>>
    where
        F: Future<Output = Result<Vec<Listed>>>,
    {
        let mut after = page.after.unwrap_or((i64::MAX, f64::INFINITY));
        let mut count = page.rows();
        let mut items = Vec::with_capacity(page.limit as usize);
        for _ in 0..READS_PER_PAGE {
            let entries = listed(after, count).await?;
            let posts = try_join_all(entries.iter().map(|entry| self.open(seen, PostId(entry.id)))).await?;
            for (entry, post) in entries.iter().zip(posts) {
                match post.filter(|post| with_hidden || !post.is_hidden()) {
                    Some(_) if items.len() == page.limit as usize => return Ok(Page { items, next: Some(after) }),
                    post => items.extend(post.map(|post| PostView { liked: entry.liked, ..post })),
                }
                after = (entry.position, entry.heat);
            }
            if (entries.len() as i64) < count {
                return Ok(Page { items, next: None });
            }
            count = (count * 2).min(MOST_PER_READ);
        }
        Ok(Page { items, next: Some(after) })
    }
}
