//! One batch of clicks on short links. Each batch is its own stream, so a batch that arrives twice is counted once.

mod tally;
mod visitors;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use tally::{Counts, Tally};
pub use visitors::Visitors;

use crate::time::Time;
use crate::{BatchId, LinkId, Refusal};

/// Every time zone's days and hours start on a quarter of an hour.
pub const QUARTER_SECS: i64 = 900;

pub fn quarter_of(at: Time) -> Time {
    Time::from_timestamp(at.timestamp() - at.timestamp().rem_euclid(QUARTER_SECS), 0).unwrap_or(at)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    /// The start of the quarter of an hour that they all came in.
    pub at: Time,
    pub links: Vec<Clicked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clicked {
    pub link_id: LinkId,
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clicks {
    is_counted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ClicksEvent {
    /// A node served these redirects.
    ClicksCounted(Batch),
}

domain_event!(ClicksEvent);

impl Decide for Clicks {
    type Id = BatchId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, batch: Batch) -> Result<Vec<ClicksEvent>, Refusal> {
        Ok(Vec::from_iter((!self.is_counted).then_some(ClicksEvent::ClicksCounted(batch))))
    }
}

impl Aggregate for Clicks {
    const TYPE: &'static str = "clicks";
    type Command = Batch;
    type Event = ClicksEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, _: ClicksEvent) {
        self.is_counted = true;
    }
}
