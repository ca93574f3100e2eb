//! Whether one user keeps one place among their favourites.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Day;
use crate::{FavoriteId, PlaceId, Refusal, UserId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Favorite {
    added_on: Option<Day>,
}

#[derive(Clone, Copy, Debug)]
pub struct SetFavorite {
    pub user_id: UserId,
    pub place_id: PlaceId,
    pub kept: bool,
    pub day: Day,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum FavoriteEvent {
    /// A user made a place a favourite.
    FavoriteAdded { user_id: UserId, place_id: PlaceId, day: Day },
    /// The user removed the favourite.
    FavoriteRemoved { user_id: UserId, place_id: PlaceId, added_on: Day },
}

domain_event!(FavoriteEvent);

impl Decide for Favorite {
    type Id = FavoriteId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetFavorite { user_id, place_id, kept, day }: SetFavorite) -> Result<Vec<FavoriteEvent>, Refusal> {
        Ok(match (self.added_on, kept) {
            (None, true) => vec![FavoriteEvent::FavoriteAdded { user_id, place_id, day }],
            (Some(added_on), false) => vec![FavoriteEvent::FavoriteRemoved { user_id, place_id, added_on }],
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Favorite {
    const TYPE: &'static str = "favorite";
    type Command = SetFavorite;
    type Event = FavoriteEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: FavoriteEvent) {
        self.added_on = if let FavoriteEvent::FavoriteAdded { day, .. } = event { Some(day) } else { None };
    }
}
