//! The record that one of the site's staff looked at people's personal data.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Refusal, UserId};

/// What was shown.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Shown {
    /// The results of a search, with parts of each phone number and email address.
    Search,
    Account,
    Orders,
    Reports,
    Timeline,
    /// What a merchant has sent to prove that a place is theirs.
    Evidence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Viewed {
    pub viewer_id: UserId,
    pub user_ids: Vec<UserId>,
    pub shown: Shown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DataView {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum DataViewEvent {
    /// One of the site's staff was shown personal data of these people.
    PersonalDataViewed(Viewed),
}

domain_event!(DataViewEvent);

impl Decide for DataView {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, viewed: Viewed) -> Result<Vec<DataViewEvent>, Refusal> {
        Ok(vec![DataViewEvent::PersonalDataViewed(viewed)])
    }
}

impl Aggregate for DataView {
    const TYPE: &'static str = "data_view";
    type Command = Viewed;
    type Event = DataViewEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, _: DataViewEvent) {}
}
