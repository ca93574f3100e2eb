//! The use cases of short links, for their owners and for admins.

mod create;
mod import;
mod segments;

use std::sync::Arc;

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::blocklist::{Blocklist, SetBlocked};
use plaza_domain::hold::{Cause, Held, Hold, Subject};
use plaza_domain::link::{Code, Link, LinkCommand, LinkEdit, LinkText, OwnAddresses, Present, Target};
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::{Caller, CodeId, LinkId, Refusal, UserId};
use plaza_eventsourcing::Site;
use plaza_identity::{Key, Keys};

pub use create::{Destination, Draft};
pub use segments::Segments;

use crate::account_deletion::Erasure;
use crate::phone_rule::{Activity, PhoneRule};
use crate::screening::{Screened, Screening, holds};
use crate::{Abort, CommandResult, Context, Engine, UnitOfWork, UseCases};

const ALIAS_TAKEN: &str = "alias_taken";

#[derive(Clone)]
pub struct Links {
    pub addresses: Arc<OwnAddresses>,
    pub(crate) engine: Engine,
    pub(crate) keys: Keys,
    pub(crate) clock: Clock,
    pub(crate) site: Site,
    pub(crate) numbers: Arc<Segments>,
    screening: Screening,
    phone_rule: PhoneRule,
}

impl UseCases {
    pub fn links(&self) -> &Links {
        self.shared(|with| Links {
            engine: with.engine.clone(),
            keys: with.keys.clone(),
            clock: with.clock.clone(),
            site: with.site.clone(),
            numbers: Segments::new(with.log.pool().clone(), "link").into(),
            addresses: with.addresses.clone(),
            phone_rule: with.phone_rule.clone(),
            screening: self.screening().clone(),
        })
    }
}

impl Links {
    /// Checks that the caller has a phone number, if the site requires one for a link to this target.
    pub fn admit(&self, caller: Caller, target: &Target) -> Result<(), Refusal> {
        if self.addresses.is_own(target) { Ok(()) } else { self.phone_rule.admit(caller, Activity::Links) }
    }

    async fn screen(&self, owner: UserId, alias: Option<&Code>, title: Option<&str>) -> Screened {
        self.screening.texts("link", owner, &[("alias", alias.map(Code::as_str)), ("title", title)]).await
    }

    /// Edits a link, and returns its id and its latest code.
    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        id: LinkId,
        only_if: OnlyIf,
        edit: LinkEdit,
    ) -> CommandResult<(LinkId, Code)> {
        edit.target.iter().try_for_each(|target| self.addresses.refuse_loop(target)).map_err(Refusal::from)?;
        let held = self.screen(caller.id, edit.alias.as_ref(), edit.title.as_ref().and_then(Option::as_deref)).await?;
        let key = self.keys.of(caller.id).await?;
        let own_key = key.clone();
        let now = self.clock.now();
        let unit = move |work: &mut UnitOfWork<'_>| {
            let Present { text: encrypted, limits, .. } = own(work, caller, id)?;
            work.read::<Account>(caller.id)?.require_voice()?;
            version::require(&only_if, "link", version::of(&encrypted))?;
            if let Some(target) = &edit.target {
                work.read::<Blocklist>(Blocklist::ID)?.allow(target)?;
            }
            let before = (own_key.decrypt::<LinkText>(id, &encrypted).map_err(Abort::fault)?, limits);
            let (text, limits) = edit.clone().of(before.0.clone(), limits);
            if (&text, limits) == (&before.0, before.1) {
                return Ok(encrypted);
            }
            if limits.expires_at != before.1.expires_at {
                limits.require_unexpired(now)?;
            }
            let code_id = text.code.id();
            let encrypted = own_key.encrypt(id, &text).map_err(Abort::fault)?;
            require_free(work, code_id, id)?;
            // A moderator must not approve a link that has changed since they read it.
            let held = held.or(work.read::<Hold>(id.0)?.cause());
            let change = LinkCommand::Change { code_id, text: encrypted.clone(), limits };
            let change = hold_if(work, held, &own_key, id, &text, change)?;
            work.execute::<Link>(id, change).map(|_| encrypted)
        };
        let done = self.engine.run(context, unit).await?;
        let text: LinkText = key.decrypt(id, &done.value)?;
        Ok(done.map(|_| (id, text.code)))
    }

    pub async fn set_favorite(
        &self,
        context: Context,
        caller: Caller,
        id: LinkId,
        kept: bool,
    ) -> CommandResult<LinkId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            own(work, caller, id)?;
            work.execute::<Link>(id, LinkCommand::SetFavorite(kept)).map(|_| id)
        };
        self.engine.run(context, unit).await
    }

    /// Deletes a link. Deleting it again changes nothing.
    pub async fn delete(&self, context: Context, caller: Caller, id: LinkId) -> CommandResult<()> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            known_to(work, caller, id)?;
            holds::withdraw(work, id.0)?;
            work.execute::<Link>(id, LinkCommand::Delete).map(drop)
        };
        self.engine.run(context, unit).await
    }

    pub async fn set_blocked(&self, context: Context, id: LinkId, blocked: bool) -> CommandResult<LinkId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            // Either way a moderator has decided, so a later verdict on the link's text must not undo it.
            holds::withdraw(work, id.0)?;
            work.execute::<Link>(id, LinkCommand::SetBlocked(blocked)).map(|_| id)
        };
        self.engine.run(context, unit).await
    }

    pub async fn set_domain_blocked(&self, context: Context, domain: String, blocked: bool) -> CommandResult<String> {
        let set = SetBlocked { domain, blocked };
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.execute::<Blocklist>(Blocklist::ID, set.clone()).map(|_| set.domain.clone())
        };
        self.engine.run(context, unit).await
    }
}

/// If screening has given a cause, puts a link into the moderators' queue, and returns a command that also blocks it.
fn hold_if(
    work: &mut UnitOfWork<'_>,
    cause: Option<Cause>,
    key: &Key,
    id: LinkId,
    text: &LinkText,
    command: LinkCommand,
) -> Result<LinkCommand, Abort> {
    let Some(cause) = cause else { return Ok(command) };
    // A link that a moderator has blocked is not queued, because approving its new text would lift the block.
    if work.read::<Link>(id)?.made().is_ok_and(|link| link.blocked) && work.read::<Hold>(id.0)?.cause().is_none() {
        return Ok(command);
    }
    let shown = format!("{}\n/{}\n{}", text.title.as_deref().unwrap_or_default(), text.code.as_str(), text.url);
    let text = Some(key.encrypt(id, &shown.trim()).map_err(Abort::fault)?);
    holds::open(work, id.0, Held { user_id: key.id, subject: Subject::Link, cause, text })?;
    Ok(LinkCommand::Held(command.into()))
}

fn known_to(work: &mut UnitOfWork<'_>, caller: Caller, id: LinkId) -> Result<Present, Abort> {
    let link = Some(work.read::<Link>(id)?.made()?).filter(|link| caller.may_act_for(link.owner_id));
    Ok(link.ok_or(Refusal::NotFound("link"))?.clone())
}

fn own(work: &mut UnitOfWork<'_>, caller: Caller, id: LinkId) -> Result<Present, Abort> {
    match known_to(work, caller, id)? {
        link if link.deleted => Err(Refusal::NotFound("link").into()),
        link if link.owner_id != caller.id => Err(Refusal::Forbidden("its owner").into()),
        link => Ok(link),
    }
}

pub(crate) fn require_free(work: &mut UnitOfWork<'_>, code: CodeId, link: LinkId) -> Result<(), Abort> {
    if work.holder(code.claim())?.is_some_and(|holder| holder != link.0) {
        let detail = "another link has or had this alias, in some letter case".to_owned();
        return Err(Refusal::Rule { code: ALIAS_TAKEN, detail }.into());
    }
    Ok(())
}

/// Deletes a link of a deleted account.
pub fn erase_link(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    work.execute::<Link>(erasure.id.into(), LinkCommand::Delete).map(drop)
}
