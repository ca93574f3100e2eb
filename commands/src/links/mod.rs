//! Short links: what their owners do with them, and admins.

mod create;

use std::sync::Arc;

use plaza_domain::account::Account;
use plaza_domain::blocklist::{Blocklist, SetBlocked};
use plaza_domain::link::{Code, Link, LinkCommand, LinkEdit, LinkText, OwnAddresses, Present};
use plaza_domain::{Caller, CodeId, LinkId, Refusal};
use plaza_identity::Keys;
use plaza_infra::{Clock, Segments, Site};

pub use create::{Destination, Draft};

use crate::engine::{Halt, Work};
use crate::{CommandResult, Context, Engine};

const ALIAS_TAKEN: &str = "alias_taken";

#[derive(Clone)]
pub struct Links {
    pub addresses: Arc<OwnAddresses>,
    pub(crate) engine: Engine,
    pub(crate) keys: Keys,
    pub(crate) clock: Clock,
    pub(crate) site: Site,
    pub(crate) numbers: Arc<Segments>,
}

impl Links {
    /// Gives its latest code.
    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        id: LinkId,
        edit: LinkEdit,
    ) -> CommandResult<(LinkId, Code)> {
        edit.target.iter().try_for_each(|target| self.addresses.refuse_loop(target)).map_err(Refusal::from)?;
        let key = self.keys.of(caller.id).await?;
        let own_key = key.clone();
        let unit = move |work: &mut Work<'_>| {
            let Present { text: sealed, limits, .. } = own(work, caller, id)?;
            work.read::<Account>(caller.id)?.require_voice()?;
            if let Some(target) = &edit.target {
                work.read::<Blocklist>(Blocklist::ID)?.allow(target)?;
            }
            let before = (own_key.open::<LinkText>(id, &sealed).map_err(Halt::fault)?, limits);
            let (text, limits) = edit.clone().of(before.0.clone(), limits);
            if (&text, limits) == (&before.0, before.1) {
                return Ok(sealed);
            }
            let (code_id, text) = (text.code.id(), own_key.seal(id, &text).map_err(Halt::fault)?);
            require_free(work, code_id, id)?;
            work.execute::<Link>(id, LinkCommand::Change { code_id, text: text.clone(), limits }).map(|_| text)
        };
        let done = self.engine.run(context, unit).await?;
        let text: LinkText = key.open(id, &done.value)?;
        Ok(done.map(|_| (id, text.code)))
    }

    pub async fn set_favorite(
        &self,
        context: Context,
        caller: Caller,
        id: LinkId,
        kept: bool,
    ) -> CommandResult<LinkId> {
        let unit = move |work: &mut Work<'_>| {
            own(work, caller, id)?;
            work.execute::<Link>(id, LinkCommand::SetFavorite(kept)).map(|_| id)
        };
        self.engine.run(context, unit).await
    }

    /// Doing so again changes nothing.
    pub async fn delete(&self, context: Context, caller: Caller, id: LinkId) -> CommandResult<()> {
        let unit = move |work: &mut Work<'_>| {
            known_to(work, caller, id)?;
            work.execute::<Link>(id, LinkCommand::Delete).map(drop)
        };
        self.engine.run(context, unit).await
    }

    pub async fn set_blocked(&self, context: Context, id: LinkId, blocked: bool) -> CommandResult<LinkId> {
        self.engine
            .run(context, move |work| work.execute::<Link>(id, LinkCommand::SetBlocked(blocked)).map(|_| id))
            .await
    }

    pub async fn set_domain_blocked(&self, context: Context, domain: String, blocked: bool) -> CommandResult<String> {
        let set = SetBlocked { domain, blocked };
        let unit = move |work: &mut Work<'_>| {
            work.execute::<Blocklist>(Blocklist::ID, set.clone()).map(|_| set.domain.clone())
        };
        self.engine.run(context, unit).await
    }
}

fn known_to(work: &mut Work<'_>, caller: Caller, id: LinkId) -> Result<Present, Halt> {
    let link = Some(work.read::<Link>(id)?.made()?).filter(|link| caller.may_act_for(link.owner_id));
    Ok(link.ok_or(Refusal::NotFound("link"))?.clone())
}

fn own(work: &mut Work<'_>, caller: Caller, id: LinkId) -> Result<Present, Halt> {
    match known_to(work, caller, id)? {
        link if link.deleted => Err(Refusal::NotFound("link").into()),
        link if link.owner_id != caller.id => Err(Refusal::Forbidden("its owner").into()),
        link => Ok(link),
    }
}

pub(crate) fn require_free(work: &mut Work<'_>, code: CodeId, link: LinkId) -> Result<(), Halt> {
    if work.holder(code.claim())?.is_some_and(|holder| holder != link.0) {
        let detail = "another link has or had this alias, in some letter case".to_owned();
        return Err(Refusal::Rule { code: ALIAS_TAKEN, detail }.into());
    }
    Ok(())
}
