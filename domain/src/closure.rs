//! What a place still owed its buyers when it closed. This aggregate has the same id as the place.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Money, PlaceId, Refusal, UserId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Closure {
    /// The position of the latest closing that has been reported.
    reported: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClosureReport {
    /// The position of the event that closed the place.
    pub closed_at_position: i64,
    pub place_name: String,
    /// How many vouchers were paid for and unused.
    pub vouchers: u32,
    /// Their value, in each currency.
    pub values: Vec<Money>,
    /// The place's owners and the site's admins.
    pub recipient_ids: Vec<UserId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ClosureEvent {
    /// A place closed with vouchers outstanding, and those who must see to them are told.
    ClosureReported(ClosureReport),
}
domain_event!(ClosureEvent);

impl Decide for Closure {
    type Id = PlaceId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, report: ClosureReport) -> Result<Vec<ClosureEvent>, Refusal> {
        let is_news = report.closed_at_position > self.reported && report.vouchers > 0;
        Ok(Vec::from_iter(is_news.then_some(ClosureEvent::ClosureReported(report))))
    }
}

impl Aggregate for Closure {
    const TYPE: &'static str = "closure";
    type Command = ClosureReport;
    type Event = ClosureEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, ClosureEvent::ClosureReported(report): ClosureEvent) {
        self.reported = report.closed_at_position;
    }
}
