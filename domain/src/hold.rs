//! Something that a person wrote and that waits for a moderator. This aggregate has the id of the post or the link, or
//! for a name the id of the person. A newer text replaces one that is still waiting.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Encrypted, Refusal, UserId};

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Subject {
    Post,
    Name,
    Link,
}

/// Why a text was held.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Cause {
    WordList,
    /// The screening service asked for it.
    Service,
    /// The screening service gave no usable answer in time.
    NoAnswer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub user_id: UserId,
    pub subject: Subject,
    pub cause: Cause,
    /// The name, or the link's title, code and address. A post has its own text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Encrypted>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hold {
    waiting: Option<Held>,
    version: u32,
}

#[derive(Clone, Debug)]
pub enum HoldCommand {
    Open(Held),
    Judge { approved: bool },
    Drop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum HoldEvent {
    /// Screening held a text for a moderator. `version` counts the texts that were held under this id.
    HoldOpened { version: u32, held: Held },
    /// A moderator judged it.
    HoldJudged { approved: bool },
    /// The held text was deleted or replaced before anyone judged it.
    HoldDropped,
}

domain_event!(HoldEvent);

impl Hold {
    /// Returns why a text is waiting, if one is.
    pub fn cause(&self) -> Option<Cause> {
        self.waiting.as_ref().map(|held| held.cause)
    }

    /// Returns what is waiting, if it is still the version that the moderator has read.
    pub fn waiting(&self, version: u32) -> Result<&Held, Refusal> {
        let held = self.waiting.as_ref().ok_or(Refusal::NotFound("held text"))?;
        if version != self.version {
            let detail = "its author has replaced this text; read the new one".to_owned();
            return Err(Refusal::Rule { code: "text_replaced", detail });
        }
        Ok(held)
    }
}

impl Decide for Hold {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: HoldCommand) -> Result<Vec<HoldEvent>, Refusal> {
        Ok(match command {
            HoldCommand::Open(held) => vec![HoldEvent::HoldOpened { version: self.version + 1, held }],
            _ if self.waiting.is_none() => Vec::new(),
            HoldCommand::Judge { approved } => vec![HoldEvent::HoldJudged { approved }],
            HoldCommand::Drop => vec![HoldEvent::HoldDropped],
        })
    }
}

impl Aggregate for Hold {
    const TYPE: &'static str = "hold";
    type Command = HoldCommand;
    type Event = HoldEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: HoldEvent) {
        match event {
            HoldEvent::HoldOpened { version, held } => *self = Self { waiting: Some(held), version },
            HoldEvent::HoldJudged { .. } | HoldEvent::HoldDropped => self.waiting = None,
        }
    }
}
