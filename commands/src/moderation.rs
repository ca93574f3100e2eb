//! Reporting posts and users, and what admins do about the reports.

use plaza_domain::account::Account;
use plaza_domain::notice::Topic;
use plaza_domain::post::{Ground, Post, PostCommand};
use plaza_domain::report::{Filed, Outcome, Reason, Report, ReportCommand};
use plaza_domain::{PostId, Refusal, UserId, hold};
use plaza_eventsourcing::Decide;
use plaza_identity::{Accounts, Keys, Sessions};
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::{Abort, CommandResult, Committed, Context, Engine, UnitOfWork, UseCases, account_deletion, notices, posts};

#[derive(Clone)]
pub struct Moderation {
    pub(crate) engine: Engine,
    pub(crate) accounts: Accounts,
    pub(crate) keys: Keys,
}

#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Post(PostId),
    User(UserId),
}

impl UseCases {
    pub fn moderation(&self) -> &Moderation {
        self.shared(|with| Moderation {
            engine: with.engine.clone(),
            accounts: with.accounts.clone(),
            keys: with.keys.clone(),
        })
    }
}

impl Moderation {
    /// Hides a post while its author is suspended, and shows it again afterwards.
    pub async fn follow_suspension(&self, context: Context, author: UserId, id: PostId) -> CommandResult<()> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let account = work.read::<Account>(author)?;
            if account.is_erased() {
                return Ok(());
            }
            let command = PostCommand::SetHidden(Ground::Suspension, account.is_suspended());
            posts::change(work, id, command)
        };
        self.engine.run(context, unit).await
    }

    /// Reports a post or a user, even if one of the two users has blocked the other. A report that only repeats an open
    /// report by the same person changes nothing.
    pub async fn report(
        &self,
        context: Context,
        reporter_id: UserId,
        subject: Subject,
        (reason, note): (Reason, Option<String>),
    ) -> CommandResult<Uuid> {
        let (Subject::Post(PostId(id)) | Subject::User(UserId(id))) = subject;
        let key = self.keys.of(reporter_id).await?;
        let encrypted = note.as_ref().map(|note| key.encrypt(id, note)).transpose()?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Account>(reporter_id)?.require_voice()?;
            let (user_id, post_id) = match subject {
                Subject::Post(id) => {
                    let post = Some(work.read::<Post>(id)?).filter(|post| post.is_shown());
                    (post.ok_or(Refusal::NotFound("post"))?.outline()?.author_id, Some(id))
                }
                Subject::User(id) => (id, None),
            };
            work.read::<Account>(user_id)?.require_voice().map_err(|_| Refusal::NotFound("user"))?;
            let is_repeated = |earlier: &Filed| {
                let earlier_note = earlier.note.as_ref().and_then(|note| key.decrypt::<String>(id, note).ok());
                earlier.reason == reason && (note.is_none() || note == earlier_note)
            };
            if work.read::<Report>(id)?.open_by(reporter_id).iter().any(is_repeated) {
                return Ok(id);
            }
            let filed = Filed { reporter_id, user_id, post_id, reason, note: encrypted.clone() };
            work.execute::<Report>(id, ReportCommand::File(filed.into())).map(|_| id)
        };
        self.engine.run(context, unit).await
    }

    pub async fn close_reports(&self, context: Context, subject: Uuid, outcome: Outcome) -> CommandResult<bool> {
        self.engine.run(context, move |work| close_reports(work, subject, outcome)).await
    }

    /// Hides or restores a post. Hiding a post also closes its reports.
    pub async fn set_hidden(&self, context: Context, id: PostId, hidden: bool) -> CommandResult<PostId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            if work.read::<Post>(id)?.is_deleted() {
                return Err(Refusal::NotFound("post").into());
            }
            let command = PostCommand::SetHidden(Ground::Moderation, hidden);
            let post = work.read::<Post>(id)?;
            let author_id = post.outline()?.author_id;
            if post.is_held() {
                let detail = "this post is held; approve it or turn it down in the queue of held texts".to_owned();
                return Err(Refusal::Rule { code: "held", detail }.into());
            }
            if !post.decide(command.clone())?.is_empty() {
                let restored = Topic::Judged { subject: hold::Subject::Post, subject_id: id.0, approved: true };
                notices::give(work, &[author_id], if hidden { Topic::PostRemoved { post_id: id } } else { restored })?;
            }
            posts::change(work, id, command)?;
            if hidden {
                close_reports(work, id.0, Outcome::Hidden)?;
            }
            Ok(id)
        };
        self.engine.run(context, unit).await
    }

    /// Suspends or reinstates an account. A reactor then updates the person's posts and reports, and this method waits
    /// briefly for that reactor.
    pub async fn set_suspended(
        &self,
        context: Context,
        id: UserId,
        suspended: bool,
        sessions: &Sessions,
    ) -> CommandResult<UserId> {
        let position = sessions.changing(id, self.accounts.set_suspended(context, id, suspended)).await?.position;
        Ok(Committed {
            value: id,
            position: crate::followed_up(&self.accounts.pool, &[account_deletion::PEOPLE], id.0, position).await,
        })
    }
}

/// Closes the open reports on a post or a person, and tells those who made them. Returns whether there were any.
pub(crate) fn close_reports(work: &mut UnitOfWork<'_>, subject: Uuid, outcome: Outcome) -> Result<bool, Abort> {
    let reporters = work.read::<Report>(subject)?.reporters();
    notices::give(work, &reporters, Topic::ReportClosed { upheld: outcome != Outcome::Dismissed })?;
    work.execute::<Report>(subject, ReportCommand::Close(outcome))
}

/// Closes the reports on a post of a deleted account.
pub fn erase_reports(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    close_reports(work, erasure.id, Outcome::Deleted).map(drop)
}
