//! Chats with the guide, and the preferences that are stated in them.

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::chat::{Chat, ChatCommand, Progress, Question, Tokens};
use plaza_domain::preferences::{Preference, Preferences, PreferencesCommand, stated_in};
use plaza_domain::version::OnlyIf;
use plaza_domain::{ChatId, Encrypted, MessageId, PreferenceId, Refusal, UserId};
use plaza_identity::Keys;
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::screening::{Screening, refuse_if_held};
use crate::{Abort, CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases};

#[derive(Clone)]
pub struct Chats {
    pub(crate) engine: Engine,
    pub(crate) keys: Keys,
    pub(crate) clock: Clock,
    pub screening: Screening,
}

impl UseCases {
    pub fn chats(&self) -> &Chats {
        self.shared(|with| Chats {
            engine: with.engine.clone(),
            keys: with.keys.clone(),
            clock: with.clock.clone(),
            screening: self.screening().clone(),
        })
    }
}

impl Chats {
    pub async fn start(&self, context: Context, user: UserId, title: Option<String>) -> CommandResult<ChatId> {
        let id = ChatId(Uuid::now_v7());
        let start = ChatCommand::Start(user, self.encrypted_title(user, id, title).await?);
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_account(work, user)?;
            work.create::<Chat>(id, start.clone()).map(|()| id)
        };
        self.engine.run(context, unit).await
    }

    pub async fn rename(
        &self,
        context: Context,
        user: UserId,
        id: ChatId,
        only_if: OnlyIf,
        title: Option<String>,
    ) -> CommandResult<ChatId> {
        let title = self.encrypted_title(user, id, title).await?;
        self.as_owner(context, user, id, ChatCommand::Rename { title, only_if }).await
    }

    /// Stops every turn that has no answer yet. This works even when no worker is running.
    pub async fn stop(&self, context: Context, user: UserId, id: ChatId) -> CommandResult<ChatId> {
        self.as_owner(context, user, id, ChatCommand::Stop).await
    }

    pub async fn delete(&self, context: Context, user: UserId, id: ChatId) -> CommandResult<ChatId> {
        self.as_owner(context, user, id, ChatCommand::Delete).await
    }

    /// Sends a message to the guide. Any preferences that the message states are saved in the same commit.
    pub async fn send(
        &self,
        context: Context,
        user: UserId,
        id: ChatId,
        question: Question,
    ) -> CommandResult<MessageId> {
        refuse_if_held("text", self.screening.texts("guide_question", user, &[("text", Some(&question.text))]).await?)?;
        let key = self.keys.of(user).await?;
        let turn_id = MessageId(Uuid::now_v7());
        let stated = stated_in(&question.text).into_iter().map(|text| {
            let id = PreferenceId(Uuid::now_v7());
            Ok(Preference { id, digest: key.digest(&text.to_lowercase()), text: key.encrypt(id, &text)? })
        });
        let stated = stated.collect::<plaza_eventsourcing::Result<Vec<_>>>()?;
        let question = key.encrypt(turn_id, &question)?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_account(work, user)?;
            work.read::<Chat>(id)?.require_owner(user)?;
            if !stated.is_empty() {
                work.execute::<Preferences>(user, PreferencesCommand::Note(stated.clone()))?;
            }
            work.execute::<Chat>(id, ChatCommand::Send(turn_id, question.clone())).map(|_| turn_id)
        };
        self.engine.run(context, unit).await
    }

    pub async fn forget(&self, context: Context, user: UserId, id: PreferenceId) -> CommandResult<()> {
        let unit =
            move |work: &mut UnitOfWork<'_>| match work.execute::<Preferences>(user, PreferencesCommand::Forget(id))? {
                true => Ok(()),
                false => Err(Refusal::NotFound("preference").into()),
            };
        self.engine.run(context, unit).await
    }

    /// Records the guide's progress on a turn and the tokens that it used. Returns whether the chat accepted the
    /// progress.
    pub async fn report(
        &self,
        context: Context,
        (id, turn_id): (ChatId, MessageId),
        tokens: Option<Tokens>,
        progress: Option<Progress>,
    ) -> CommandResult<bool> {
        let used = tokens.map(|tokens| (crate::now(&self.clock).day, tokens));
        let unit = move |work: &mut UnitOfWork<'_>| {
            let chat = work.read::<Chat>(id)?;
            let is_taken = progress.as_ref().is_some_and(|progress| chat.awaits(turn_id, progress));
            work.execute::<Chat>(id, ChatCommand::Report { turn_id, used, progress: progress.clone() })
                .map(|_| is_taken)
        };
        self.engine.run(context, unit).await
    }

    async fn encrypted_title(
        &self,
        user: UserId,
        id: ChatId,
        title: Option<String>,
    ) -> Result<Option<Encrypted>, CommandError> {
        let Some(title) = title else { return Ok(None) };
        Ok(Some(self.keys.of(user).await?.encrypt(id, &title)?))
    }

    async fn as_owner(
        &self,
        context: Context,
        user: UserId,
        id: ChatId,
        command: ChatCommand,
    ) -> CommandResult<ChatId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Chat>(id)?.require_owner(user)?;
            work.execute::<Chat>(id, command.clone()).map(|_| id)
        };
        self.engine.run(context, unit).await
    }
}

/// Refuses a user whose account is not open. Data that was written after an account's deletion would never be erased.
fn require_account(work: &mut UnitOfWork<'_>, user: UserId) -> Result<(), Abort> {
    if work.read::<Account>(user)?.is_open() { Ok(()) } else { Err(Refusal::NotFound("user").into()) }
}

/// Deletes a chat of a deleted account.
pub fn erase_chat(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    work.execute::<Chat>(erasure.id.into(), ChatCommand::Delete).map(drop)
}

/// Forgets a preference of a deleted account.
pub fn erase_preference(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    work.execute::<Preferences>(erasure.user_id, PreferencesCommand::Forget(erasure.id.into())).map(drop)
}
