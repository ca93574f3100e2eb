//! An ordinary cqrs-es aggregate, with services and with its rules in `handle`. Only the last block is for this library.

use cqrs_es::event_sink::EventSink;
use cqrs_es::{Aggregate, DomainEvent};
use plaza_eventsourcing::{Claim, Decide, Uuid, decide_by_handling};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Customer {
    pub points: u32,
}

pub enum Command {
    Name(&'static str),
    Earn(u32),
    Spend(u32),
    /// Its handler waits for ever, as one that does I/O waits for a while.
    Wait,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Named(String),
    Earned(u32),
    Spent(u32),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("there are too few points")]
pub struct TooFewPoints;

pub struct Rules {
    pub points_per_unit: u32,
}

pub const RULES: Rules = Rules { points_per_unit: 2 };

impl DomainEvent for Event {
    fn event_type(&self) -> String {
        format!("{self:?}").split('(').next().unwrap().to_owned()
    }

    fn event_version(&self) -> String {
        "1.0.0".to_owned()
    }
}

impl Aggregate for Customer {
    const TYPE: &'static str = "Customer";
    type Command = Command;
    type Event = Event;
    type Error = TooFewPoints;
    type Services = Rules;

    async fn handle(&mut self, command: Command, rules: &Rules, sink: &EventSink<Self>) -> Result<(), TooFewPoints> {
        let event = match command {
            Command::Name(name) => Event::Named(name.to_owned()),
            Command::Earn(units) => Event::Earned(units * rules.points_per_unit),
            Command::Spend(points) if points > self.points => return Err(TooFewPoints),
            Command::Spend(points) => Event::Spent(points),
            Command::Wait => std::future::pending().await,
        };
        sink.write(event, self).await;
        Ok(())
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Named(_) => {}
            Event::Earned(points) => self.points += points,
            Event::Spent(points) => self.points -= points,
        }
    }
}

impl Decide for Customer {
    type Id = Uuid;

    fn decide(&self, command: Command) -> Result<Vec<Event>, TooFewPoints> {
        decide_by_handling(self, command, &RULES)
    }

    fn claims(event: &Event) -> Vec<Claim> {
        let Event::Named(name) = event else { return Vec::new() };
        vec![Claim { namespace: "name", key: name.clone() }]
    }
}
