//! Values and steps that the aggregates' tests share.

use plaza_eventsourcing::Decide;
use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

use crate::time::{Moment, Time};
use crate::{Currency, Money};

pub fn id<I: From<Uuid>>(number: u128) -> I {
    Uuid::from_u128(number).into()
}

pub fn at(secs: i64) -> Time {
    Time::from_timestamp(1_800_000_000 + secs, 0).unwrap()
}

pub fn moment(secs: i64) -> Moment {
    Moment { at: at(secs), day: at(secs).date_naive() }
}

pub fn pounds(amount: i64) -> Money {
    Money { amount, currency: Currency::parse("currency", "GBP").unwrap() }
}

pub fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

pub fn execute<A: Decide>(aggregate: &mut A, command: A::Command) -> Result<Vec<A::Event>, A::Error> {
    let events = aggregate.decide(command)?;
    events.iter().cloned().for_each(|event| aggregate.apply(event));
    Ok(events)
}
