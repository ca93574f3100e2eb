//! The reports about one post or one person. This aggregate has the id of that post or person.

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Encrypted, Invalid, PostId, Refusal, UserId};

pub const MAX_NOTE_CHARS: usize = 2000;
const MAX_OPEN_PER_REPORTER: usize = 5;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Reason {
    Spam,
    Abuse,
    Fake,
    Illegal,
    Privacy,
    Other,
}

impl Reason {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        typed.trim().parse().map_err(|_| Invalid::new("reason", "must be spam, abuse, fake, illegal, privacy or other"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Dismissed,
    Hidden,
    Suspended,
    /// The person left.
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Filed {
    pub reporter_id: UserId,
    /// The person, or the post's author.
    pub user_id: UserId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post_id: Option<PostId>,
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Encrypted>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The open reports of each user who has any.
    open: OrdMap<UserId, Vec<Filed>>,
}

impl Report {
    /// Returns the users who have an open report.
    pub fn reporters(&self) -> Vec<UserId> {
        self.open.keys().copied().collect()
    }

    /// Returns a user's open reports, oldest first.
    pub fn open_by(&self, reporter: UserId) -> &[Filed] {
        self.open.get(&reporter).map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Debug)]
pub enum ReportCommand {
    File(Box<Filed>),
    Close(Outcome),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ReportEvent {
    /// A user reported a post or a person.
    ReportFiled(Box<Filed>),
    /// All open reports on it were closed, by an admin or because its subject has gone.
    ReportsClosed { outcome: Outcome },
}

domain_event!(ReportEvent);

impl Decide for Report {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: ReportCommand) -> Result<Vec<ReportEvent>, Refusal> {
        Ok(match command {
            ReportCommand::File(filed) if filed.reporter_id == filed.user_id => {
                return Err(Refusal::Rule { code: "own_account", detail: "you cannot report yourself".into() });
            }
            ReportCommand::File(filed) if self.open_by(filed.reporter_id).len() >= MAX_OPEN_PER_REPORTER => {
                let detail =
                    format!("you have reported this {MAX_OPEN_PER_REPORTER} times; a moderator will look at it");
                return Err(Refusal::Rule { code: "already_reported", detail });
            }
            ReportCommand::File(filed) => vec![ReportEvent::ReportFiled(filed)],
            ReportCommand::Close(_) if self.open.is_empty() => Vec::new(),
            ReportCommand::Close(outcome) => vec![ReportEvent::ReportsClosed { outcome }],
        })
    }
}

impl Aggregate for Report {
    const TYPE: &'static str = "report";
    type Command = ReportCommand;
    type Event = ReportEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ReportEvent) {
        match event {
            ReportEvent::ReportFiled(filed) => self.open.entry(filed.reporter_id).or_default().push(*filed),
            ReportEvent::ReportsClosed { .. } => self.open.clear(),
        }
    }
}
