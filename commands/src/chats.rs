//! Chats with the guide, and the preferences that are stated in them.

use plaza_domain::account::Account;
use plaza_domain::chat::{Chat, ChatCommand, Progress, Question, Tokens};
use plaza_domain::preferences::{Preference, Preferences, PreferencesCommand, stated_in};
use plaza_domain::{ChatId, MessageId, PreferenceId, Refusal, Sealed, UserId};
use plaza_identity::Keys;
use plaza_infra::Clock;
use uuid::Uuid;

use crate::engine::{Halt, Work};
use crate::{CommandError, CommandResult, Context, Engine};

#[derive(Clone)]
pub struct Chats {
    pub(crate) engine: Engine,
    pub(crate) keys: Keys,
    pub(crate) clock: Clock,
}

impl Chats {
    pub async fn start(&self, context: Context, user: UserId, title: Option<String>) -> CommandResult<ChatId> {
        let id = ChatId(Uuid::now_v7());
        let start = ChatCommand::Start(user, self.sealed_title(user, id, title).await?);
        let unit = move |work: &mut Work<'_>| {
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
        title: Option<String>,
    ) -> CommandResult<ChatId> {
        self.as_owner(context, user, id, ChatCommand::Rename(self.sealed_title(user, id, title).await?)).await
    }

    /// Ends every turn that has no answer yet, whether or not a worker is there.
    pub async fn stop(&self, context: Context, user: UserId, id: ChatId) -> CommandResult<ChatId> {
        self.as_owner(context, user, id, ChatCommand::Stop).await
    }

    pub async fn delete(&self, context: Context, user: UserId, id: ChatId) -> CommandResult<ChatId> {
        self.as_owner(context, user, id, ChatCommand::Delete).await
    }

    /// The preferences that it states are noted in the same commit.
    pub async fn send(
        &self,
        context: Context,
        user: UserId,
        id: ChatId,
        question: Question,
    ) -> CommandResult<MessageId> {
        let (key, turn_id) = (self.keys.of(user).await?, MessageId(Uuid::now_v7()));
        let stated = stated_in(&question.text).into_iter().map(|text| {
            let id = PreferenceId(Uuid::now_v7());
            Ok(Preference { id, digest: key.digest(&text.to_lowercase()), text: key.seal(id, &text)? })
        });
        let (stated, question) = (stated.collect::<plaza_infra::Result<Vec<_>>>()?, key.seal(turn_id, &question)?);
        let unit = move |work: &mut Work<'_>| {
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
        let unit = move |work: &mut Work<'_>| match work.execute::<Preferences>(user, PreferencesCommand::Forget(id))? {
            true => Ok(()),
            false => Err(Refusal::NotFound("preference").into()),
        };
        self.engine.run(context, unit).await
    }

    /// For the guide. Tells whether the chat took the progress.
    pub async fn report(
        &self,
        context: Context,
        (id, turn_id): (ChatId, MessageId),
        tokens: Option<Tokens>,
        progress: Option<Progress>,
    ) -> CommandResult<bool> {
        let used = tokens.map(|tokens| (crate::now(&self.clock).day, tokens));
        let unit = move |work: &mut Work<'_>| {
            let chat = work.read::<Chat>(id)?;
            let is_taken = progress.as_ref().is_some_and(|progress| chat.awaits(turn_id, progress));
            work.execute::<Chat>(id, ChatCommand::Report { turn_id, used, progress: progress.clone() })
                .map(|_| is_taken)
        };
        self.engine.run(context, unit).await
    }

    async fn sealed_title(
        &self,
        user: UserId,
        id: ChatId,
        title: Option<String>,
    ) -> Result<Option<Sealed>, CommandError> {
        let Some(title) = title else { return Ok(None) };
        Ok(Some(self.keys.of(user).await?.seal(id, &title)?))
    }

    async fn as_owner(
        &self,
        context: Context,
        user: UserId,
        id: ChatId,
        command: ChatCommand,
    ) -> CommandResult<ChatId> {
        let unit = move |work: &mut Work<'_>| {
            work.read::<Chat>(id)?.require_owner(user)?;
            work.execute::<Chat>(id, command.clone()).map(|_| id)
        };
        self.engine.run(context, unit).await
    }
}

/// What came after its owner had left would never be cleared away.
fn require_account(work: &mut Work<'_>, user: UserId) -> Result<(), Halt> {
    if work.read::<Account>(user)?.is_open() { Ok(()) } else { Err(Refusal::NotFound("user").into()) }
}
