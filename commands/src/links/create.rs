//! Creating a link, with a chosen alias or with the next free generated code.

use std::sync::Arc;

use plaza_domain::account::Account;
use plaza_domain::blocklist::Blocklist;
use plaza_domain::hold::Cause;
use plaza_domain::link::{Code, Created, Imported, Limits, Link, LinkCommand, LinkText, Target};
use plaza_domain::place::Place;
use plaza_domain::time::Time;
use plaza_domain::voucher::Voucher;
use plaza_domain::{LinkId, PlaceId, PostId, Refusal, UserId, VoucherId};
use plaza_identity::Key;
use uuid::Uuid;

use super::{ALIAS_TAKEN, Links, hold_if, require_free};
use crate::{CommandError, CommandResult, Context, UnitOfWork, posts};

const CODES_TRIED: usize = 200;

pub enum Destination {
    Url(Target),
    Place(PlaceId),
    Voucher(VoucherId),
    Post(PostId),
}

/// Everything about a new link except its target.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub alias: Option<Code>,
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub forward_query: bool,
    pub limits: Limits,
    pub at: Option<Time>,
    pub imported: Option<Imported>,
}

impl Links {
    /// Starts leasing the numbers from which codes are generated, so that the first request does not wait for them.
    pub async fn prepare(&self) {
        self.numbers.prepare().await;
    }

    pub async fn create(
        &self,
        context: Context,
        owner: UserId,
        to: Destination,
        draft: Draft,
    ) -> CommandResult<(LinkId, Code)> {
        let held = self.screen(owner, draft.alias.as_ref(), draft.title.as_deref()).await?;
        let (target, name) = self.target(context, owner, to).await?;
        let draft = Draft { title: draft.title.or(name), ..draft };
        self.create_with(context, &self.keys.of(owner).await?, target, draft, held).await
    }

    pub(crate) async fn create_with(
        &self,
        context: Context,
        key: &Key,
        target: Target,
        draft: Draft,
        held: Option<Cause>,
    ) -> CommandResult<(LinkId, Code)> {
        let Draft { alias, title, tags, forward_query, limits, at, imported } = draft;
        self.addresses.refuse_loop(&target).map_err(Refusal::from)?;
        let id = LinkId(Uuid::now_v7());
        let owner_id = key.id;
        let at = at.unwrap_or_else(|| self.clock.now());
        let target = Arc::new(target);
        for tried in 0..CODES_TRIED {
            let (code, number) = match &alias {
                Some(alias) => (alias.clone(), None),
                None => {
                    let number = self.numbers.next().await?;
                    (Code::numbered(number, self.site.digests("link code")), Some(number))
                }
            };
            let url = target.as_str().to_owned();
            let text = LinkText { code, url, title: title.clone(), tags: tags.clone(), forward_query };
            let link =
                Created { owner_id, at, code_id: text.code.id(), text: key.encrypt(id, &text)?, limits, imported };
            // The unit of work returns only a generated code, never an alias. An alias may be personal data, and the
            // result is stored in an idempotency record, which outlives the deletion of the account.
            let target = target.clone();
            let to_hold = held.map(|_| (key.clone(), text.clone()));
            let generated = number.map(|_| text.code.clone());
            let unit = move |work: &mut UnitOfWork<'_>| {
                work.read::<Account>(owner_id)?.require_voice()?;
                work.read::<Blocklist>(Blocklist::ID)?.allow(&target)?;
                // An imported link may have expired, and still keeps its code from being given to another.
                if imported.is_none() {
                    limits.require_unexpired(at)?;
                }
                if generated.is_some() {
                    work.presume_free(link.code_id.claim());
                }
                require_free(work, link.code_id, id)?;
                let mut create = LinkCommand::Create(link.clone().into());
                if let Some((key, text)) = &to_hold {
                    create = hold_if(work, held, key, id, text, create)?;
                }
                work.create::<Link>(id, create)?;
                Ok((id, generated.clone()))
            };
            match (self.engine.run(context, unit).await, number) {
                (Err(CommandError::Refused { refusal: Refusal::Rule { code: ALIAS_TAKEN, .. }, .. }), Some(number)) => {
                    // Aliases are unlikely to match several generated codes in a row. So this segment of numbers was
                    // leased before, which can happen after a restore.
                    if tried > 1 {
                        self.numbers.abandon(number).await;
                    }
                }
                (done, _) => return Ok(done?.map(|(id, generated)| (id, generated.unwrap_or(text.code)))),
            }
        }
        Err(CommandError::Busy)
    }

    /// Returns the URL of a destination. For a place or a voucher of this site, it also returns the name.
    async fn target(
        &self,
        context: Context,
        user: UserId,
        to: Destination,
    ) -> Result<(Target, Option<String>), CommandError> {
        let path = match &to {
            Destination::Url(target) => return Ok((target.clone(), None)),
            Destination::Place(id) => format!("/places/{id}"),
            Destination::Voucher(id) => format!("/vouchers/{id}"),
            Destination::Post(id) => format!("/posts/{id}"),
        };
        let name = move |work: &mut UnitOfWork<'_>| match to {
            Destination::Place(id) => Ok(Some(work.read::<Place>(id)?.open()?.name.clone())),
            Destination::Voucher(id) => Ok(Some(work.read::<Voucher>(id)?.terms()?.title.clone())),
            Destination::Post(id) => posts::shown_to(work, user, id).map(|()| None),
            Destination::Url(_) => Ok(None),
        };
        Ok((
            self.addresses.page(&path).map_err(Refusal::from)?,
            self.engine.run(context.metadata.into(), name).await?.value,
        ))
    }
}
