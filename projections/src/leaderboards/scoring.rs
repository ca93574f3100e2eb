//! How much each event scores, and on which boards.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{Datelike, Days, Months, Weekday};
use plaza_domain::favorite::{Favorite, FavoriteEvent};
use plaza_domain::order::{Order, OrderChange};
use plaza_domain::participation::{Participation, ParticipationChange, ParticipationEvent};
use plaza_domain::time::Day;
use plaza_eventsourcing::{AggregateType, Recorded, events_of};
use uuid::Uuid;

use super::standing::Standing;

events_of!(Subscribed: Favorite, Order, Participation);

pub(super) const AGGREGATES: &[AggregateType] = Subscribed::AGGREGATES;

/// The points that a sale, a sign-up for a challenge and a favourite add to their place's score.
const SALE: i64 = 3;
const SIGN_UP: i64 = 2;
const FAVORITE: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Ranked {
    Users,
    Places,
    Vouchers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Period {
    All,
    Month,
    /// A week starts on Monday.
    Week,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Board {
    pub ranked: Ranked,
    pub period: Period,
    /// The first and the last day of the board's period.
    pub days: Option<(Day, Day)>,
}

impl Board {
    /// Returns the board whose period contains this day.
    pub fn new(ranked: Ranked, period: Period, day: Day) -> Self {
        let days = match period {
            Period::All => None,
            Period::Month => day.with_day(1).map(|first| (first, first + Months::new(1) - Days::new(1))),
            Period::Week => Some(day.week(Weekday::Mon).days().into_inner()),
        };
        Self { ranked, period, days }
    }
}

/// Writes the board's name in Redis and Postgres, such as `users:week:2027-03-01`.
impl fmt::Display for Board {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", <&str>::from(self.ranked), <&str>::from(self.period))?;
        self.days.map_or(Ok(()), |(first, _)| write!(formatter, ":{first}"))
    }
}

/// One member's gains and losses, in order, each with its event's position.
#[derive(Default)]
pub(super) struct Steps(Vec<(i64, i64)>);

impl Steps {
    pub fn after(&self, mut standing: Standing) -> Standing {
        self.0.iter().for_each(|(amount, position)| standing.add(*amount, *position));
        standing
    }
}

pub(super) type Scored = BTreeMap<Board, BTreeMap<Uuid, Steps>>;

/// Returns the score changes of a batch of events. Points that are taken back are subtracted from the day on which they
/// were added.
pub(super) fn scored(events: &[&Recorded]) -> Scored {
    let mut scored = Scored::new();
    for recorded in events {
        let mut count = |ranked, id, day, amount| {
            for period in [Period::All, Period::Month, Period::Week] {
                let steps = scored.entry(Board::new(ranked, period, day)).or_default().entry(id).or_default();
                steps.0.push((amount, recorded.position));
            }
        };
        match Subscribed::of(&recorded.event) {
            Subscribed::Participation(_, event) => participation(event, count),
            Subscribed::Order(_, event) => {
                let (day, sales) = match event.change {
                    OrderChange::OrderPaid { .. } => (event.day, 1),
                    OrderChange::OrderRefunded { paid_on, .. }
                    | OrderChange::OrderVoided { paid_on, .. }
                    | OrderChange::OrderMarkedAsTest { paid_on: Some(paid_on), .. } => (paid_on, -1),
                    _ => continue,
                };
                count(Ranked::Vouchers, event.purchase.voucher_id.0, day, sales);
                count(Ranked::Places, event.purchase.place_id.0, day, sales * SALE);
            }
            Subscribed::Favorite(_, FavoriteEvent::FavoriteAdded { place_id, day, .. }) => {
                count(Ranked::Places, place_id.0, *day, FAVORITE);
            }
            Subscribed::Favorite(_, FavoriteEvent::FavoriteRemoved { place_id, added_on, .. }) => {
                count(Ranked::Places, place_id.0, *added_on, -FAVORITE);
            }
            _ => {}
        }
    }
    scored
}

fn participation(event: &ParticipationEvent, mut count: impl FnMut(Ranked, Uuid, Day, i64)) {
    let mut sign_ups = |day, number: i64| count(Ranked::Places, event.place_id.0, day, number * SIGN_UP);
    match &event.change {
        ParticipationChange::ParticipantJoined { .. } => sign_ups(event.day, 1),
        ParticipationChange::ParticipantsMovedUp { user_ids } => sign_ups(event.day, user_ids.len() as i64),
        ParticipationChange::ParticipantLeft { joined_on, .. } => joined_on.iter().for_each(|day| sign_ups(*day, -1)),
        ParticipationChange::SignUpsVoided { sign_ups: voided } => {
            voided.iter().for_each(|voided| sign_ups(voided.day, -i64::from(voided.count)));
        }
        ParticipationChange::PointsAwarded { user_id, points } => {
            count(Ranked::Users, user_id.0, event.day, i64::from(*points))
        }
        ParticipationChange::PointsTakenBack { user_ids, points, awarded_on } => {
            user_ids.iter().for_each(|user_id| count(Ranked::Users, user_id.0, *awarded_on, -i64::from(*points)));
        }
        ParticipationChange::SlotsSet { .. } | ParticipationChange::ParticipantWaitlisted { .. } => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_runs_from_monday_also_across_a_new_year_and_a_month_to_its_last_day() {
        let days =
            |period, day: &str| format!("{:?}", Board::new(Ranked::Users, period, day.parse().unwrap()).days.unwrap());
        assert_eq!(days(Period::Week, "2027-01-03"), "(2026-12-28, 2027-01-03)");
        assert_eq!(days(Period::Week, "2027-01-04"), "(2027-01-04, 2027-01-10)");
        assert_eq!(days(Period::Month, "2028-02-10"), "(2028-02-01, 2028-02-29)");
    }
}
