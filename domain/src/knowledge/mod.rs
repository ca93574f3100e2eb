//! A document that the guide answers from, such as the platform's rules.

mod help;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use help::HelpPage;

use crate::text::{line, optional_prose};
use crate::{Invalid, KnowledgeId, Refusal};

const MAX_TITLE_CHARS: usize = 255;
const MAX_BODY_CHARS: usize = 200_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub title: String,
    pub body: String,
}

impl Document {
    pub fn new(title: &str, body: &str) -> Result<Self, Invalid> {
        // Text that was copied from a PDF has a form feed after each page.
        let body = optional_prose("body", Some(&body.replace('\u{c}', "\n")), MAX_BODY_CHARS)?;
        let body = body.ok_or_else(|| Invalid::new("body", "must not be empty"))?;
        Ok(Self { title: line("title", title, MAX_TITLE_CHARS)?, body })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Knowledge {
    added: bool,
    removed: bool,
}

#[derive(Clone, Debug)]
pub enum KnowledgeCommand {
    Add(Document),
    Remove,
    /// Removes a built-in help page, which no event has added.
    Hide,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum KnowledgeEvent {
    /// An admin gave the guide a document.
    KnowledgeAdded(Document),
    /// The document was removed, or a built-in help page was hidden.
    KnowledgeRemoved,
}

domain_event!(KnowledgeEvent);

impl Decide for Knowledge {
    type Id = KnowledgeId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: KnowledgeCommand) -> Result<Vec<KnowledgeEvent>, Refusal> {
        Ok(match command {
            KnowledgeCommand::Add(document) if !self.added => vec![KnowledgeEvent::KnowledgeAdded(document)],
            KnowledgeCommand::Remove if !self.added => return Err(Refusal::NotFound("document")),
            KnowledgeCommand::Remove | KnowledgeCommand::Hide if !self.removed => {
                vec![KnowledgeEvent::KnowledgeRemoved]
            }
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Knowledge {
    const TYPE: &'static str = "knowledge";
    type Command = KnowledgeCommand;
    type Event = KnowledgeEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: KnowledgeEvent) {
        self.added = true;
        self.removed = event == KnowledgeEvent::KnowledgeRemoved;
    }
}
