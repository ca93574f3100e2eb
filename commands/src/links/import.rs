//! Importing the links that a user brings from another link shortener.

use plaza_domain::account::Account;
use plaza_domain::blocklist::Blocklist;
use plaza_domain::link::{Code, Imported, Link, LinkText, Target};
use plaza_domain::word_list::Action;
use plaza_domain::{Refusal, UserId};
use plaza_identity::Key;
use uuid::Uuid;

use super::{Draft, Links, require_free};
use crate::screening::not_allowed;
use crate::{Abort, CommandResult, Context, UnitOfWork};

impl Links {
    /// Checks that a user may make links, and returns the key with which their links are encrypted.
    pub async fn begin_import(&self, context: Context, owner: UserId) -> CommandResult<Key> {
        let allowed = self.engine.run(context, move |work| Ok(work.read::<Account>(owner)?.require_voice()?)).await?;
        let key = self.keys.of(owner).await?;
        Ok(allowed.map(|()| key))
    }

    /// Checks that a link can be imported, and returns whether it is new.
    pub async fn is_new(&self, context: Context, key: &Key, target: &Target, draft: &Draft) -> CommandResult<bool> {
        let imported = draft.imported;
        let matcher = self.screening.matcher().await?;
        for (field, text) in [("alias", draft.alias.as_ref().map(Code::as_str)), ("title", draft.title.as_deref())] {
            if text.and_then(|text| matcher.action_for(text)) == Some(Action::Refuse) {
                return Err(not_allowed(field));
            }
        }
        self.addresses.refuse_loop(target).map_err(Refusal::from)?;
        let alias = draft.alias.as_ref().map(Code::id);
        let own_key = key.clone();
        let url = target.clone();
        let is_new = move |work: &mut UnitOfWork<'_>| {
            let claim = alias.map(|alias| alias.claim()).or(imported.map(|it| Imported::claim(it.row)));
            if let Some(id) = claim.map(|claim| work.holder(claim)).transpose()?.flatten() {
                let link = work.read::<Link>(id.into())?.made()?;
                let is_there = link.owner_id == own_key.id && !link.deleted;
                if is_there && own_key.decrypt::<LinkText>(id, &link.text).map_err(Abort::fault)?.url == url.as_str() {
                    return Ok(false);
                }
                alias.map_or(Ok(()), |alias| require_free(work, alias, Uuid::nil().into()))?;
                let detail = "it was imported before, and has been changed or deleted since".to_owned();
                return Err(Refusal::Rule { code: "taken", detail }.into());
            }
            Ok(work.read::<Blocklist>(Blocklist::ID)?.allow(&url).map(|()| true)?)
        };
        self.engine.run(context, is_new).await
    }

    /// Imports a link that [`Self::is_new`] has found to be new.
    pub async fn import(&self, context: Context, key: &Key, target: Target, draft: Draft) -> CommandResult<()> {
        let held = self.screen(key.id, draft.alias.as_ref(), draft.title.as_deref()).await?;
        Ok(self.create_with(context, key, target, draft, held).await?.map(drop))
    }
}
