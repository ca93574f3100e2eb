//! A small aggregate that can do all that the engine has to cope with.

use std::sync::LazyLock;

use cqrs_es::Aggregate;
use cqrs_es::event_sink::EventSink;
use cqrs_es::persist::{EventUpcaster, SemanticVersionEventUpcaster};
use plaza_domain::Refusal;
use plaza_eventsourcing::{Claim, Decide, domain_event, write_decision};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Jar {
    pub cents: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum JarEvent {
    /// Version 1 had whole `coins`.
    Filled {
        cents: i64,
    },
    Labelled {
        label: String,
    },
}

impl From<&JarEvent> for &'static str {
    fn from(event: &JarEvent) -> Self {
        if matches!(event, JarEvent::Filled { .. }) { "Filled" } else { "Labelled" }
    }
}

domain_event!(JarEvent, Filled = "2");

impl Decide for Jar {
    type Id = uuid::Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, event: JarEvent) -> Result<Vec<JarEvent>, Refusal> {
        match event {
            JarEvent::Filled { cents } if self.cents + cents < 0 => {
                Err(Refusal::Rule { code: "empty", detail: String::new() })
            }
            event => Ok(vec![event]),
        }
    }

    fn claims(event: &JarEvent) -> Vec<Claim> {
        let JarEvent::Labelled { label } = event else { return Vec::new() };
        vec![Claim { namespace: "label", key: label.clone() }]
    }

    fn upcasters() -> &'static [Box<dyn EventUpcaster>] {
        static UPCASTERS: LazyLock<[Box<dyn EventUpcaster>; 1]> = LazyLock::new(|| {
            let to_cents =
                |old: serde_json::Value| json!({"type": "Filled", "cents": old["coins"].as_i64().unwrap() * 100});
            [Box::new(SemanticVersionEventUpcaster::new("Filled", "2", Box::new(to_cents)))]
        });
        &*UPCASTERS
    }
}

impl Aggregate for Jar {
    const TYPE: &'static str = "jar";
    type Command = JarEvent;
    type Event = JarEvent;
    type Error = Refusal;
    type Services = ();

    async fn handle(&mut self, command: JarEvent, _: &(), sink: &EventSink<Self>) -> Result<(), Refusal> {
        write_decision(self, command, sink).await
    }

    fn apply(&mut self, event: JarEvent) {
        assert!(!matches!(&event, JarEvent::Labelled { label } if label == "a mistake in apply"));
        if let JarEvent::Filled { cents } = event {
            self.cents += cents;
        }
    }
}
