//! A place's rating. Of each person, only the latest review that is shown counts.

use cqrs_es::Aggregate;
use imbl::OrdMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Decide, PlaceId, PostId, Refusal, UserId, domain_event, handled_by_deciding};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many have a review that counts.
    pub people: u32,
    /// The sum of their ratings.
    pub stars: u32,
}

impl Tally {
    /// To a hundredth.
    pub fn mean(self) -> Option<f64> {
        (self.people > 0).then(|| (f64::from(self.stars) * 100.0 / f64::from(self.people)).round() / 100.0)
    }

    /// With one person's rating replaced.
    fn with(self, old: Option<u8>, new: Option<u8>) -> Self {
        Self {
            people: self.people + u32::from(new.is_some()) - u32::from(old.is_some()),
            stars: self.stars + u32::from(new.unwrap_or(0)) - u32::from(old.unwrap_or(0)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reviews {
    /// Posts' ids are in the order of time.
    ratings: OrdMap<UserId, OrdMap<PostId, u8>>,
    tally: Tally,
}

/// `rating` is `None` for a review that is no longer shown.
#[derive(Clone, Copy, Debug)]
pub struct SetReview {
    pub user_id: UserId,
    pub post_id: PostId,
    pub rating: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ReviewsEvent {
    /// A review of this place was published or restored. `tally` is the place's after that.
    ReviewAdded { user_id: UserId, post_id: PostId, rating: u8, tally: Tally },
    /// One was deleted or hidden.
    ReviewRemoved { user_id: UserId, post_id: PostId, tally: Tally },
}

domain_event!(ReviewsEvent);

impl ReviewsEvent {
    pub fn tally(&self) -> Tally {
        let (Self::ReviewAdded { tally, .. } | Self::ReviewRemoved { tally, .. }) = self;
        *tally
    }
}

impl Decide for Reviews {
    type Id = PlaceId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetReview { user_id, post_id, rating }: SetReview) -> Result<Vec<ReviewsEvent>, Refusal> {
        let own = self.ratings.get(&user_id).cloned().unwrap_or_default();
        let latest = |ratings: &OrdMap<PostId, u8>| ratings.get_max().map(|(_, rating)| *rating);
        let tally = self.tally.with(latest(&own), latest(&own.alter(|_| rating, post_id)));
        Ok(match rating {
            _ if own.get(&post_id) == rating.as_ref() => Vec::new(),
            Some(rating) => vec![ReviewsEvent::ReviewAdded { user_id, post_id, rating, tally }],
            None => vec![ReviewsEvent::ReviewRemoved { user_id, post_id, tally }],
        })
    }
}

impl Aggregate for Reviews {
    const TYPE: &'static str = "reviews";
    type Command = SetReview;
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
            let (mut reviews, mut shown) = (Reviews::default(), BTreeMap::new());
            for (post, is_shown) in steps {
                let rating = is_shown.then_some(post as u8 % 5 + 1);
                execute(&mut reviews, SetReview { user_id: id(post % 3), post_id: id(post), rating }).unwrap();
                shown.insert(post, rating);

                let latest: BTreeMap<u128, u8> = shown.iter().filter_map(|(post, it)| Some((post % 3, (*it)?))).collect();
                let stars = latest.values().copied().map(u32::from).sum();
                prop_assert_eq!(reviews.tally, Tally { people: latest.len() as u32, stars });
            }
        }
    }
}
