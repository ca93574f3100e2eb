//! Holding a text for a moderator, and the moderator's decision. The author is told of both.

use plaza_domain::hold::{Held, Hold, HoldCommand, Subject};
use plaza_domain::link::{Link, LinkCommand};
use plaza_domain::notice::Topic;
use plaza_domain::post::{Outline, Post, PostCommand};
use plaza_domain::{PostId, UserId};
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::moderation::Moderation;
use crate::{Abort, CommandResult, Context, UnitOfWork, comments, earlier_answer, notices, posts, staff};

pub(crate) fn open(work: &mut UnitOfWork<'_>, id: Uuid, held: Held) -> Result<(), Abort> {
    notices::give(work, &[held.user_id], Topic::Held { subject: held.subject, subject_id: id })?;
    work.execute::<Hold>(id, HoldCommand::Open(held)).map(drop)
}

/// Takes a text out of the moderators' queue, because it has been deleted or replaced.
pub(crate) fn withdraw(work: &mut UnitOfWork<'_>, id: Uuid) -> Result<(), Abort> {
    work.execute::<Hold>(id, HoldCommand::Drop).map(drop)
}

impl Moderation {
    /// Publishes a held text, or turns it down. `version` is the one that the moderator has read.
    pub async fn judge(&self, context: Context, id: Uuid, version: u32, approved: bool) -> CommandResult<Uuid> {
        if let Some(earlier) = earlier_answer(&self.engine, context).await? {
            return Ok(earlier);
        }
        let waiting = move |work: &mut UnitOfWork<'_>| Ok(work.read::<Hold>(id)?.waiting(version)?.clone());
        let Held { user_id, subject, text, .. } = self.engine.run(context.metadata.into(), waiting).await?.value;
        let key = self.keys.of(user_id).await?;
        let text = text.map(|text| key.decrypt::<String>(id, &text)).transpose()?.unwrap_or_default();
        let reviewed =
            move |work: &mut UnitOfWork<'_>| Ok(work.read::<Post>(id.into())?.outline().ok().and_then(Outline::review));
        let past_owners = match self.engine.run(context.metadata.into(), reviewed).await?.value {
            Some((place_id, _)) => staff::past_owners(&self.accounts.pool, place_id).await?,
            None => Vec::new(),
        };
        let unit = move |work: &mut UnitOfWork<'_>| {
            waiting(work)?;
            work.execute::<Hold>(id, HoldCommand::Judge { approved })?;
            match subject {
                Subject::Post => judge_post(work, id.into(), approved, &past_owners)?,
                Subject::Name if approved => plaza_identity::set_name(work, user_id, &text)?,
                Subject::Link if approved && !work.read::<Link>(id.into())?.made()?.deleted => {
                    work.execute::<Link>(id.into(), LinkCommand::SetBlocked(false))?;
                }
                Subject::Name | Subject::Link => {}
            }
            notices::give(work, &[user_id], Topic::Judged { subject, subject_id: id, approved }).map(|()| id)
        };
        self.engine.run(context, unit).await
    }
}

/// Those whom a review or a comment concerns are told of it only once it is shown.
fn judge_post(work: &mut UnitOfWork<'_>, id: PostId, approved: bool, past_owners: &[UserId]) -> Result<(), Abort> {
    let judged = work.read::<Post>(id)?.after(PostCommand::Judge { approved })?;
    posts::change(work, id, PostCommand::Judge { approved })?;
    let outline = judged.outline()?;
    match (outline.review(), outline.parent_id) {
        _ if !judged.is_shown() => Ok(()),
        (Some(review), _) => posts::announce_review(work, id, outline.author_id, review, past_owners),
        (_, Some(parent_id)) => comments::announce(work, parent_id, outline.author_id, outline.from_place),
        (None, None) => Ok(()),
    }
}

/// Withdraws a held text of a deleted account.
pub fn erase_hold(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    withdraw(work, erasure.id)
}
