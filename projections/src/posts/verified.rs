//! Which reviews are verified: those whose author has redeemed a voucher at that place, before or after writing.
//!
//! This is looked up in the orders when a review is read. Storing it would make the posts' projection follow every
//! purchase.

use plaza_eventsourcing::Timed;
use uuid::Uuid;

use super::{PostView, Posts};
use crate::Seen;

/// An SQL condition on a row of `posts`.
pub(super) const IS_VERIFIED: &str = "rating IS NOT NULL AND EXISTS (
    SELECT FROM orders, places WHERE orders.user_id = author_id AND places.id = ANY (used_at)
    AND posts.place_id IN (places.id, merged_into)
)";

impl Posts {
    /// Marks the verified ones among these posts. While the orders cannot be read, posts are served without the mark.
    pub(super) async fn mark_verified(&self, seen: Seen, posts: &mut [PostView]) {
        let reviews = Vec::from_iter(posts.iter().filter(|post| post.row.rating.is_some()).map(|post| post.row.id.0));
        if reviews.is_empty() {
            return;
        }
        let select = format!("SELECT id FROM posts WHERE id = ANY ($1) AND {IS_VERIFIED}");
        let query = |pool| sqlx::query_scalar(&select).bind(&reviews).fetch_all(pool).timed();
        let verified: Vec<Uuid> = self.orders.select(seen, query).await.unwrap_or_default();
        posts.iter_mut().for_each(|post| post.verified = verified.contains(&post.row.id.0));
    }
}
