//! What someone asks an admin to do about a place: add it, correct it, or make them its owner.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::image::Picture;
use crate::place::Corrections;
use crate::{Encrypted, PlaceId, ProposalId, Refusal, UserId};

pub const MAX_NOTE_CHARS: usize = 5000;
pub const MAX_IMAGES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProposalKind {
    NewPlace,
    Correction,
    /// Its author asks to own a place that exists.
    Claim,
    /// Its author asks to own a new place.
    Application,
}

impl ProposalKind {
    pub fn is_for_ownership(self) -> bool {
        matches!(self, Self::Claim | Self::Application)
    }
}

/// The part of a proposal that is stored as encrypted JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProposalText {
    /// For a new place, these are all of its fields.
    pub corrections: Corrections,
    /// The author says that the place has closed.
    pub closed: bool,
    /// A remark for the admins, or a merchant's evidence.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub user_id: UserId,
    pub kind: ProposalKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place_id: Option<PlaceId>,
    /// Evidence, which only the author and admins see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Picture>,
    pub text: Encrypted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub approved: bool,
    /// The place that it is about, or that its approval has made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place_id: Option<PlaceId>,
    /// What the admin tells the author, encrypted with the author's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Encrypted>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proposal {
    submitted: Option<Box<Submitted>>,
    verdict: Option<Verdict>,
    is_withdrawn: bool,
}

#[derive(Clone, Debug)]
pub enum ProposalCommand {
    Submit(Box<Submitted>),
    Judge(Verdict),
    Withdraw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ProposalEvent {
    /// A user suggested a place or a correction, or asked to own a place.
    ProposalSubmitted(Box<Submitted>),
    /// An admin decided. What an approval changes is in the same commit.
    ProposalJudged(Verdict),
    /// Its author took it back before that, or deleted their account.
    ProposalWithdrawn,
}

domain_event!(ProposalEvent);

impl Proposal {
    pub fn submitted(&self) -> Result<&Submitted, Refusal> {
        self.submitted.as_deref().ok_or(Refusal::NotFound("proposal"))
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }
}

impl Decide for Proposal {
    type Id = ProposalId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: ProposalCommand) -> Result<Vec<ProposalEvent>, Refusal> {
        let is_open = self.submitted.is_some() && self.verdict.is_none() && !self.is_withdrawn;
        match command {
            ProposalCommand::Submit(submitted) => Ok(vec![ProposalEvent::ProposalSubmitted(submitted)]),
            ProposalCommand::Withdraw => Ok(Vec::from_iter(is_open.then_some(ProposalEvent::ProposalWithdrawn))),
            ProposalCommand::Judge(verdict) if is_open => Ok(vec![ProposalEvent::ProposalJudged(verdict)]),
            ProposalCommand::Judge(_) => {
                let detail = "this proposal has been decided or withdrawn already".to_owned();
                Err(Refusal::Rule { code: "already_judged", detail })
            }
        }
    }
}

impl Aggregate for Proposal {
    const TYPE: &'static str = "proposal";
    type Command = ProposalCommand;
    type Event = ProposalEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ProposalEvent) {
        match event {
            ProposalEvent::ProposalSubmitted(submitted) => self.submitted = Some(submitted),
            ProposalEvent::ProposalJudged(verdict) => self.verdict = Some(verdict),
            ProposalEvent::ProposalWithdrawn => self.is_withdrawn = true,
        }
    }
}
