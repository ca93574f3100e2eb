//! A user's relationships with other users and with posts.

use plaza_domain::follow::{Follow, FollowEvent};
use plaza_domain::like::{Like, LikeEvent};
use plaza_eventsourcing::{AnyEvent, events_of};
use uuid::Uuid;

events_of!(Subscribed: Follow, Like);

/// A kind of relationship, seen from one user. Each kind is a sorted set in Redis, scored by position, and one
/// direction of a table in Postgres.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Relationship {
    Following,
    Followers,
    Blocks,
    Blockers,
    /// The posts that the user likes.
    Likes,
}

impl Relationship {
    pub(super) fn key(self, user: impl Into<Uuid>) -> String {
        format!("{}:{}", <&str>::from(self), user.into().simple())
    }

    /// Returns the table, the column that holds the user, and the column that holds the other side.
    pub(super) fn columns(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Following => ("follows", "user_id", "other_id"),
            Self::Followers => ("follows", "other_id", "user_id"),
            Self::Blocks => ("blocks", "user_id", "other_id"),
            Self::Blockers => ("blocks", "other_id", "user_id"),
            Self::Likes => ("likes", "user_id", "other_id"),
        }
    }

    /// Returns the same relationship, seen from the other user.
    pub(super) fn reverse(self) -> Option<Self> {
        match self {
            Self::Following => Some(Self::Followers),
            Self::Blocks => Some(Self::Blockers),
            _ => None,
        }
    }

    /// Returns the relationship that an event starts or ends, the ids of its two sides, and whether it exists after the
    /// event.
    pub(super) fn changed(event: &AnyEvent) -> Option<(Self, (Uuid, Uuid), bool)> {
        Some(match Subscribed::of(event) {
            Subscribed::Follow(_, FollowEvent::FollowStarted { follower_id, followee_id, .. }) => {
                (Self::Following, (follower_id.0, followee_id.0), true)
            }
            Subscribed::Follow(_, FollowEvent::FollowEnded { follower_id, followee_id }) => {
                (Self::Following, (follower_id.0, followee_id.0), false)
            }
            Subscribed::Follow(_, FollowEvent::BlockStarted { blocker_id, blocked_id }) => {
                (Self::Blocks, (blocker_id.0, blocked_id.0), true)
            }
            Subscribed::Follow(_, FollowEvent::BlockEnded { blocker_id, blocked_id }) => {
                (Self::Blocks, (blocker_id.0, blocked_id.0), false)
            }
            Subscribed::Like(_, LikeEvent::LikeGiven { user_id, post_id, .. }) => {
                (Self::Likes, (user_id.0, post_id.0), true)
            }
            Subscribed::Like(_, LikeEvent::LikeTakenBack { user_id, post_id }) => {
                (Self::Likes, (user_id.0, post_id.0), false)
            }
            _ => return None,
        })
    }
}
