//! A place's rating. Only each person's latest visible review counts, and reviews by the place's own staff do not
//! count.

use cqrs_es::Aggregate;
use imbl::{OrdMap, OrdSet};
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::staff::StaffRole;
use crate::time::Time;
use crate::{PlaceId, PostId, Refusal, UserId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many have a review that counts.
    pub people: u32,
    /// The sum of their ratings.
    pub stars: u32,
}

impl Tally {
    /// Returns the mean rating, rounded to two decimals.
    pub fn mean(self) -> Option<f64> {
        (self.people > 0).then(|| (f64::from(self.stars) * 100.0 / f64::from(self.people)).round() / 100.0)
    }

    /// Returns the tally with one person's rating replaced.
    fn with(self, old: Option<u8>, new: Option<u8>) -> Self {
        Self {
            people: self.people + u32::from(new.is_some()) - u32::from(old.is_some()),
            stars: self.stars + u32::from(new.unwrap_or(0)) - u32::from(old.unwrap_or(0)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reviews {
    /// Each person's ratings, by post. Post ids sort by time, so the last entry is the latest review.
    ratings: OrdMap<UserId, OrdMap<PostId, u8>>,
    /// Reviews that never count again, even if they are hidden and then restored.
    excluded: OrdSet<PostId>,
    tally: Tally,
}

#[derive(Clone, Copy, Debug)]
pub enum ReviewsCommand {
    /// `rating` is `None` for a review that is no longer shown.
    Set { user_id: UserId, post_id: PostId, rating: Option<u8>, by_staff: bool },
    /// Excludes a review that comes from a merged place, where it did not count.
    Exclude { user_id: UserId, post_id: PostId },
    /// Excludes the reviews of a person who got a role at the place at the time `since`.
    ExcludeStaff { user_id: UserId, role: StaffRole, since: Time },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ReviewsEvent {
    /// A review of this place was published or restored. `tally` is the place's after that.
    ReviewAdded { user_id: UserId, post_id: PostId, rating: u8, tally: Tally },
    /// One was deleted or hidden, or moved to another place by a merge.
    ReviewRemoved { user_id: UserId, post_id: PostId, tally: Tally },
    /// A review stays shown and does not count, because its author works at the place.
    ReviewExcluded { user_id: UserId, post_id: PostId, tally: Tally },
}

domain_event!(ReviewsEvent);

impl ReviewsEvent {
    pub fn tally(&self) -> Tally {
        let (Self::ReviewAdded { tally, .. } | Self::ReviewRemoved { tally, .. } | Self::ReviewExcluded { tally, .. }) =
            self;
        *tally
    }
}

fn latest(ratings: &OrdMap<PostId, u8>) -> Option<u8> {
    ratings.get_max().map(|(_, rating)| *rating)
}

impl Reviews {
    pub fn excludes(&self, post_id: PostId) -> bool {
        self.excluded.contains(&post_id)
    }

    fn set(&self, user_id: UserId, post_id: PostId, rating: Option<u8>, by_staff: bool) -> Option<ReviewsEvent> {
        let own = self.ratings.get(&user_id).cloned().unwrap_or_default();
        let tally = self.tally.with(latest(&own), latest(&own.alter(|_| rating, post_id)));
        match rating {
            _ if self.excluded.contains(&post_id) || own.get(&post_id) == rating.as_ref() => None,
            Some(_) if by_staff => Some(ReviewsEvent::ReviewExcluded { user_id, post_id, tally: self.tally }),
            Some(rating) => Some(ReviewsEvent::ReviewAdded { user_id, post_id, rating, tally }),
            None => Some(ReviewsEvent::ReviewRemoved { user_id, post_id, tally }),
        }
    }

    /// Excludes the reviews of a member of staff. An owner could silence a critic by appointing them as staff. So a
    /// review from before the appointment still counts if it lowers the rating. Only an admin can appoint an owner, so
    /// all of an owner's reviews are excluded.
    fn exclude_staff(&self, user_id: UserId, role: StaffRole, since: Time) -> Vec<ReviewsEvent> {
        let mut own = self.ratings.get(&user_id).cloned().unwrap_or_default();
        let others = self.tally.with(latest(&own), None);
        let mut events = Vec::new();
        while let Some(&(post_id, rating)) = own.get_max() {
            let written_at = post_id.0.get_timestamp().map_or(0, |written| written.to_unix().0 as i64);
            let is_criticism = others.mean().map_or(rating < 3, |mean| f64::from(rating) < mean);
            if role != StaffRole::Owner && is_criticism && written_at <= since.timestamp() {
                break;
            }
            own.remove(&post_id);
            events.push(ReviewsEvent::ReviewExcluded { user_id, post_id, tally: others.with(None, latest(&own)) });
        }
        events
    }
}

impl Decide for Reviews {
    type Id = PlaceId;
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: ReviewsCommand) -> Result<Vec<ReviewsEvent>, Refusal> {
        Ok(match command {
            ReviewsCommand::Set { user_id, post_id, rating, by_staff } => {
                Vec::from_iter(self.set(user_id, post_id, rating, by_staff))
            }
            ReviewsCommand::Exclude { user_id, post_id } => {
                vec![ReviewsEvent::ReviewExcluded { user_id, post_id, tally: self.tally }]
            }
            ReviewsCommand::ExcludeStaff { user_id, role, since } => self.exclude_staff(user_id, role, since),
        })
    }
}

impl Aggregate for Reviews {
    const TYPE: &'static str = "reviews";
    type Command = ReviewsCommand;
    type Event = ReviewsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ReviewsEvent) {
        self.tally = event.tally();
        match event {
            ReviewsEvent::ReviewAdded { user_id, post_id, rating, .. } => {
                self.ratings.entry(user_id).or_default().insert(post_id, rating)
            }
            ReviewsEvent::ReviewRemoved { user_id, post_id, .. } => {
                self.ratings.entry(user_id).or_default().remove(&post_id)
            }
            ReviewsEvent::ReviewExcluded { user_id, post_id, .. } => {
                self.excluded.insert(post_id);
                self.ratings.entry(user_id).or_default().remove(&post_id)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{execute, id, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_tally_is_that_of_each_persons_latest_review(steps in prop::collection::vec((0..12_u128, any::<bool>()), 0..40)) {
            let mut reviews = Reviews::default();
            let mut shown = BTreeMap::new();
            for (post, is_shown) in steps {
                let rating = is_shown.then_some(post as u8 % 5 + 1);
                execute(&mut reviews, ReviewsCommand::Set { user_id: id(post % 3), post_id: id(post), rating, by_staff: false }).unwrap();
                shown.insert(post, rating);

                let latest: BTreeMap<u128, u8> = shown.iter().filter_map(|(post, it)| Some((post % 3, (*it)?))).collect();
                let stars = latest.values().copied().map(u32::from).sum();
                prop_assert_eq!(reviews.tally, Tally { people: latest.len() as u32, stars });
            }
        }
    }
}
