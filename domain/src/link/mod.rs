//! A short link. Every code that a link has ever had stays reserved for it.

mod code;
mod target;
mod text;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Claim, Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use code::Code;
pub use target::{OwnAddresses, Target};
pub use text::{LinkEdit, LinkText};

use crate::time::Time;
use crate::{CodeId, Encrypted, Invalid, LinkId, Refusal, UserId};

const MAX_CODES: usize = 100;

/// When it stops redirecting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// Of people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_clicks: Option<u32>,
}

impl Limits {
    /// Refuses an expiry that has passed already.
    pub fn require_unexpired(&self, now: Time) -> Result<(), Refusal> {
        if self.expires_at.is_some_and(|end| end <= now) {
            return Err(Invalid::new("expires_at", "must be in the future").into());
        }
        Ok(())
    }

    pub fn max_clicks(typed: Option<u32>) -> Result<Option<u32>, Invalid> {
        if typed == Some(0) { Err(Invalid::new("max_clicks", "must be at least 1")) } else { Ok(typed) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Created {
    pub owner_id: UserId,
    /// For one that was imported, what its file said.
    pub at: Time,
    pub code_id: CodeId,
    /// Its code, its target, its title and its tags.
    pub text: Encrypted,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// A hash of its row, keyed with its owner's key, by which a second import knows it.
    pub row: Uuid,
    /// Those that the other service had counted.
    pub clicks: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Present {
    pub owner_id: UserId,
    pub text: Encrypted,
    pub limits: Limits,
    /// All codes that the link has had, oldest first.
    code_ids: Vec<CodeId>,
    favorite: bool,
    pub blocked: bool,
    pub deleted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Link(Option<Present>);

#[derive(Clone, Debug)]
pub enum LinkCommand {
    Create(Box<Created>),
    /// Like `Create` or `Change`, and blocks the link until a moderator has judged it.
    Held(Box<LinkCommand>),
    Change {
        code_id: CodeId,
        text: Encrypted,
        limits: Limits,
    },
    SetFavorite(bool),
    SetBlocked(bool),
    Delete,
}

/// Each has the `code_id` of the link's first code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum LinkEvent {
    /// A user made a short link.
    LinkCreated(Box<Created>),
    /// The link got one more code. The earlier ones keep working.
    LinkRenamed { code_id: CodeId, new_code_id: CodeId },
    /// Its owner edited it, and this is how it is now.
    LinkChanged { code_id: CodeId, text: Encrypted, limits: Limits },
    /// Its owner marked it as a favourite, or took that back.
    LinkFavoriteSet { code_id: CodeId, favorite: bool },
    /// An admin stopped it from redirecting, or lifted that.
    LinkBlockSet { code_id: CodeId, blocked: bool },
    /// The link was deleted, or its owner left. Its codes stay taken.
    LinkDeleted { code_id: CodeId },
}

domain_event!(LinkEvent);

impl LinkEvent {
    /// Returns the new code if this event is a rename, and otherwise the link's first code.
    pub fn changed_code(&self) -> CodeId {
        match self {
            Self::LinkCreated(link) => link.code_id,
            Self::LinkRenamed { new_code_id: id, .. }
            | Self::LinkChanged { code_id: id, .. }
            | Self::LinkFavoriteSet { code_id: id, .. }
            | Self::LinkBlockSet { code_id: id, .. }
            | Self::LinkDeleted { code_id: id } => *id,
        }
    }
}

impl Imported {
    pub fn claim(row: Uuid) -> Claim {
        Claim { namespace: "link_row", key: row.simple().to_string() }
    }
}

impl Link {
    /// Returns the link if it was ever created, even if it has been deleted since.
    pub fn made(&self) -> Result<&Present, Refusal> {
        self.0.as_ref().ok_or(Refusal::NotFound("link"))
    }
}

impl Decide for Link {
    type Id = LinkId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: LinkCommand) -> Result<Vec<LinkEvent>, Refusal> {
        if let LinkCommand::Held(command) = command {
            let events = self.decide(*command)?;
            let mut after = self.clone();
            events.iter().cloned().for_each(|event| after.apply(event));
            return Ok([events, after.decide(LinkCommand::SetBlocked(true))?].concat());
        }
        let link = match (self.made(), &command) {
            (Err(_), LinkCommand::Create(link)) => return Ok(vec![LinkEvent::LinkCreated(link.clone())]),
            (link, _) => link?,
        };
        let code_id = link.code_ids[0];
        Ok(match command {
            LinkCommand::Delete if !link.deleted => vec![LinkEvent::LinkDeleted { code_id }],
            LinkCommand::Create(_) | LinkCommand::Held(_) | LinkCommand::Delete => Vec::new(),
            _ if link.deleted => return Err(Refusal::NotFound("link")),
            LinkCommand::Change { code_id: new_code_id, text, limits } => {
                let is_new = !link.code_ids.contains(&new_code_id);
                if is_new && link.code_ids.len() >= MAX_CODES {
                    let detail = format!("a link may have had {MAX_CODES} codes");
                    return Err(Refusal::Rule { code: "too_many_codes", detail });
                }
                let renamed = is_new.then_some(LinkEvent::LinkRenamed { code_id, new_code_id });
                renamed.into_iter().chain([LinkEvent::LinkChanged { code_id, text, limits }]).collect()
            }
            LinkCommand::SetFavorite(favorite) => {
                Vec::from_iter((favorite != link.favorite).then_some(LinkEvent::LinkFavoriteSet { code_id, favorite }))
            }
            LinkCommand::SetBlocked(blocked) => {
                Vec::from_iter((blocked != link.blocked).then_some(LinkEvent::LinkBlockSet { code_id, blocked }))
            }
        })
    }

    fn claims(event: &LinkEvent) -> Vec<Claim> {
        match event {
            LinkEvent::LinkCreated(link) => {
                [link.code_id.claim()].into_iter().chain(link.imported.map(|it| Imported::claim(it.row))).collect()
            }
            LinkEvent::LinkRenamed { new_code_id, .. } => vec![new_code_id.claim()],
            _ => Vec::new(),
        }
    }
}

impl Aggregate for Link {
    const TYPE: &'static str = "link";
    type Command = LinkCommand;
    type Event = LinkEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: LinkEvent) {
        match (event, &mut self.0) {
            (LinkEvent::LinkCreated(link), _) => {
                let code_ids = vec![link.code_id];
                let Created { owner_id, text, limits, .. } = *link;
                self.0 =
                    Some(Present { owner_id, text, limits, code_ids, favorite: false, blocked: false, deleted: false });
            }
            (_, None) => {}
            (LinkEvent::LinkRenamed { new_code_id, .. }, Some(link)) => link.code_ids.push(new_code_id),
            (LinkEvent::LinkChanged { text, limits, .. }, Some(link)) => (link.text, link.limits) = (text, limits),
            (LinkEvent::LinkFavoriteSet { favorite, .. }, Some(link)) => link.favorite = favorite,
            (LinkEvent::LinkBlockSet { blocked, .. }, Some(link)) => link.blocked = blocked,
            (LinkEvent::LinkDeleted { .. }, Some(link)) => link.deleted = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, execute, id};

    #[test]
    fn a_link_has_a_hundred_codes_and_can_go_back_to_any() {
        let text = Encrypted { key_id: id(1), alg: String::new(), nonce: String::new(), ciphertext: String::new() };
        let mut link = Link::default();
        let limits = Limits::default();
        let created =
            Created { owner_id: id(1), at: at(0), code_id: id(1), text: text.clone(), limits, imported: None };
        execute(&mut link, LinkCommand::Create(created.into())).unwrap();
        let mut rename =
            |code| execute(&mut link, LinkCommand::Change { code_id: id(code), text: text.clone(), limits });

        assert!((2..=100).all(|code| rename(code).is_ok()));
        assert!(matches!(rename(101), Err(Refusal::Rule { code: "too_many_codes", .. })));
        rename(1).unwrap();
    }
}
