//! Whether one user likes one post. The post's own stream does not grow with its likes.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LikeId, PostId, Refusal, UserId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Like {
    /// Whether the user likes the post now. `None` if they have never liked it.
    holds: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct SetLike {
    pub user_id: UserId,
    pub post_id: PostId,
    pub author_id: UserId,
    pub liked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum LikeEvent {
    /// A user liked a post. It is `again` if they had taken a like of it back.
    LikeGiven { user_id: UserId, post_id: PostId, author_id: UserId, again: bool },
    /// The user took the like back, or left.
    LikeTakenBack { user_id: UserId, post_id: PostId },
}

domain_event!(LikeEvent);

impl Decide for Like {
    type Id = LikeId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetLike { user_id, post_id, author_id, liked }: SetLike) -> Result<Vec<LikeEvent>, Refusal> {
        Ok(match (self.holds.unwrap_or(false), liked) {
            (false, true) => vec![LikeEvent::LikeGiven { user_id, post_id, author_id, again: self.holds.is_some() }],
            (true, false) => vec![LikeEvent::LikeTakenBack { user_id, post_id }],
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Like {
    const TYPE: &'static str = "like";
    type Command = SetLike;
    type Event = LikeEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: LikeEvent) {
        self.holds = Some(matches!(event, LikeEvent::LikeGiven { .. }));
    }
}
