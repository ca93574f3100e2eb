//! Whether two users follow or block each other. Both directions are in one stream, so a follow cannot race with a
//! block.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FollowId, Refusal, UserId};

/// The relationship between two users. Each list holds the users who follow, have unfollowed or block the other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Follow {
    follow: Vec<UserId>,
    have_unfollowed: Vec<UserId>,
    block: Vec<UserId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FollowAction {
    Follow,
    Unfollow,
    Block,
    Unblock,
    /// Ends all follows and blocks between the two users, because one of them has deleted their account.
    Sever,
}

#[derive(Clone, Copy, Debug)]
pub struct FollowCommand {
    pub user_id: UserId,
    pub other_id: UserId,
    pub action: FollowAction,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum FollowEvent {
    /// A user began to follow another. It is `again` if they have done so before.
    FollowStarted { follower_id: UserId, followee_id: UserId, again: bool },
    /// The follower stopped, or one of the two blocked the other or left.
    FollowEnded { follower_id: UserId, followee_id: UserId },
    /// A user blocked another, which hides each from the other.
    BlockStarted { blocker_id: UserId, blocked_id: UserId },
    /// The user lifted the block, or one of the two left.
    BlockEnded { blocker_id: UserId, blocked_id: UserId },
}

domain_event!(FollowEvent);

impl Follow {
    /// Whether either has blocked the other.
    pub fn is_blocked(&self) -> bool {
        !self.block.is_empty()
    }

    fn unfollow(&self, (follower_id, followee_id): (UserId, UserId)) -> Option<FollowEvent> {
        self.follow.contains(&follower_id).then_some(FollowEvent::FollowEnded { follower_id, followee_id })
    }

    fn unblock(&self, (blocker_id, blocked_id): (UserId, UserId)) -> Option<FollowEvent> {
        self.block.contains(&blocker_id).then_some(FollowEvent::BlockEnded { blocker_id, blocked_id })
    }
}

impl Decide for Follow {
    type Id = FollowId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, FollowCommand { user_id, other_id, action }: FollowCommand) -> Result<Vec<FollowEvent>, Refusal> {
        let out = (user_id, other_id);
        let back = (other_id, user_id);
        let rule = |code, detail: &str| Err(Refusal::Rule { code, detail: detail.to_owned() });
        let events = match action {
            FollowAction::Follow | FollowAction::Block if user_id == other_id => {
                return rule("own_account", "you cannot follow or block yourself");
            }
            FollowAction::Follow if self.block.contains(&user_id) => {
                return rule("blocked", "you have blocked this user; take that back first");
            }
            FollowAction::Follow if self.is_blocked() => return Err(Refusal::NotFound("user")),
            FollowAction::Follow => {
                let again = self.have_unfollowed.contains(&user_id);
                let started = FollowEvent::FollowStarted { follower_id: user_id, followee_id: other_id, again };
                vec![(!self.follow.contains(&user_id)).then_some(started)]
            }
            FollowAction::Unfollow => vec![self.unfollow(out)],
            FollowAction::Block => {
                let started = FollowEvent::BlockStarted { blocker_id: user_id, blocked_id: other_id };
                vec![self.unfollow(out), self.unfollow(back), (!self.block.contains(&user_id)).then_some(started)]
            }
            FollowAction::Unblock => vec![self.unblock(out)],
            FollowAction::Sever => vec![self.unfollow(out), self.unfollow(back), self.unblock(out), self.unblock(back)],
        };
        Ok(events.into_iter().flatten().collect())
    }
}

impl Aggregate for Follow {
    const TYPE: &'static str = "follow";
    type Command = FollowCommand;
    type Event = FollowEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: FollowEvent) {
        match event {
            FollowEvent::FollowStarted { follower_id, .. } => {
                self.have_unfollowed.retain(|user| *user != follower_id);
                self.follow.push(follower_id);
            }
            FollowEvent::FollowEnded { follower_id, .. } => {
                self.follow.retain(|user| *user != follower_id);
                self.have_unfollowed.push(follower_id);
            }
            FollowEvent::BlockStarted { blocker_id, .. } => self.block.push(blocker_id),
            FollowEvent::BlockEnded { blocker_id, .. } => self.block.retain(|user| *user != blocker_id),
        }
    }
}

#[cfg(test)]
mod tests {
    use cqrs_es::test::TestFramework;

    use super::*;
    use crate::testing::id;

    #[test]
    fn a_block_ends_follows_both_ways() {
        let started =
            |from, to| FollowEvent::FollowStarted { follower_id: id(from), followee_id: id(to), again: false };
        let ended = |from, to| FollowEvent::FollowEnded { follower_id: id(from), followee_id: id(to) };

        TestFramework::<Follow>::with(())
            .given(vec![started(1, 2), started(2, 1)])
            .when(FollowCommand { user_id: id(1), other_id: id(2), action: FollowAction::Block })
            .then_expect_events(vec![
                ended(1, 2),
                ended(2, 1),
                FollowEvent::BlockStarted { blocker_id: id(1), blocked_id: id(2) },
            ]);
    }
}
