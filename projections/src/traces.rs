//! All that a person has a part in, for when they leave or are suspended.

use plaza_domain::UserId;
use plaza_domain::account::Trace;
use plaza_infra::{Result, Timed};
use uuid::Uuid;

use crate::{ReadModels, Seen};

impl ReadModels {
    /// The ids of all of one kind. They are read at once, as each page of them would cost about as much.
    pub async fn traces(&self, seen: Seen, user: UserId, trace: Trace) -> Result<Vec<Uuid>> {
        let (posts, places) = (&self.posts.fresh, &self.places.fresh);
        let (model, select) = match trace {
            Trace::Post => (
                posts,
                "SELECT id FROM posts WHERE author_id = $1 AND shown
                 UNION ALL SELECT id FROM posts WHERE author_id = $1 AND NOT shown AND text IS NOT NULL",
            ),
            Trace::Link => (&self.links.fresh, "SELECT link_id FROM links WHERE owner_id = $1 AND text IS NOT NULL"),
            Trace::Chat => (&self.chats.fresh, "SELECT id FROM chats WHERE user_id = $1"),
            Trace::Preference => (&self.chats.fresh, "SELECT id FROM preferences WHERE user_id = $1 AND text IS NOT NULL"),
            Trace::Like => (posts, "SELECT other_id FROM likes WHERE user_id = $1"),
            Trace::Image => (posts, "SELECT id FROM images WHERE owner_id = $1 AND post_id IS NULL"),
            Trace::Tie => (
                posts,
                "SELECT other_id FROM follows WHERE user_id = $1 UNION SELECT user_id FROM follows WHERE other_id = $1
                 UNION SELECT other_id FROM blocks WHERE user_id = $1 UNION SELECT user_id FROM blocks WHERE other_id = $1",
            ),
            Trace::Favorite => (places, "SELECT place_id FROM favorites WHERE user_id = $1"),
            Trace::Role => (places, "SELECT place_id FROM staff WHERE user_id = $1"),
            Trace::Slot => (&self.challenges.fresh, "SELECT challenge_id FROM participants WHERE user_id = $1 AND NOT completed"),
        };
        model.select(seen, |pool| sqlx::query_scalar(select).bind(user.0).fetch_all(pool).timed()).await
    }
}
