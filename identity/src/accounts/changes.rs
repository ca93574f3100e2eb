//! Changes to an account. Each gives the user as changed, and the change's position.

use plaza_domain::account::{Account, AccountCommand};
use plaza_domain::{Actor, Cause, ImageId, Language, Refusal, Role, UserId};
use plaza_infra::log::receipts::{self, Idempotency, NewReceipt};
use plaza_infra::postgres::Transaction;
use plaza_infra::{Error, Timed};

use super::history::History;
use super::{Accounts, User, new_account};
use crate::{IdentityError, Result, Sessions, sessions};

/// What to change. `Some(None)` removes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProfileChange<'a> {
    /// The one that others see.
    pub name: Option<Option<&'a str>>,
    pub language: Option<Option<Language>>,
}

/// An account's row, locked.
pub(super) struct Locked {
    pub transaction: Transaction,
    user: User,
    history: History,
}

impl Locked {
    pub async fn record(&mut self, command: AccountCommand) -> Result<()> {
        let account = Account::open(self.user.role, self.user.suspended, self.user.avatar_id);
        Ok(self.history.change(&mut self.transaction, self.user.id, &account, command).await?)
    }

    async fn update(mut self, changed: User, command: AccountCommand) -> Result<Self> {
        if changed != self.user {
            let User { id, role, name, language, avatar_id, suspended, .. } = &changed;
            let update =
                "UPDATE accounts SET role = $2, name = $3, language = $4, avatar_id = $5, suspended = $6 WHERE id = $1";
            let update = sqlx::query(update).bind(id.0).bind(<&str>::from(role)).bind(name);
            let update = update.bind(language.map(<&str>::from)).bind(avatar_id.map(|id| id.0)).bind(suspended);
            update.execute(self.transaction.connection()).timed().await?;
            self.record(command).await?;
        }
        Ok(Self { user: changed, ..self })
    }
}

impl Accounts {
    pub async fn change(
        &self,
        cause: Cause,
        idempotency: Option<Idempotency>,
        id: UserId,
        change: ProfileChange<'_>,
    ) -> Result<(User, i64)> {
        let name = change.name.map(new_account::name).transpose()?;
        let locked = self.lock(cause, id).await?;
        let old = locked.user.clone();
        let (name, language) = (name.unwrap_or(old.name.clone()), change.language.unwrap_or(old.language));
        self.commit(locked.update(User { name, language, ..old }, AccountCommand::ChangeProfile).await?, idempotency)
            .await
    }

    pub async fn set_avatar(
        &self,
        cause: Cause,
        idempotency: Option<Idempotency>,
        id: UserId,
        avatar_id: Option<ImageId>,
    ) -> Result<(User, i64)> {
        let locked = self.lock(cause, id).await?;
        if locked.user.suspended && avatar_id.is_some() {
            return Err(Refusal::Suspended.into());
        }
        let changed = User { avatar_id, ..locked.user.clone() };
        let (_, position) =
            self.commit(locked.update(changed, AccountCommand::SetAvatar(avatar_id)).await?, idempotency).await?;
        // A repeat brings a new id, which was not stored.
        Ok((self.get(id).await?, position))
    }

    pub async fn set_suspended(
        &self,
        cause: Cause,
        idempotency: Option<Idempotency>,
        id: UserId,
        suspended: bool,
    ) -> Result<(User, i64)> {
        let mut locked = self.lock(cause, id).await?;
        // The session of an admin who was suspended a moment ago may still pass for an admin's.
        if let Actor::User(admin) = cause.actor {
            let select = sqlx::query_scalar("SELECT suspended FROM accounts WHERE id = $1").bind(admin.0);
            if select.fetch_optional(locked.transaction.connection()).timed().await? == Some(true) {
                return Err(Refusal::Suspended.into());
            }
        }
        sessions::uncache_all_of(locked.transaction.connection(), id).await?;
        let changed = User { suspended, ..locked.user.clone() };
        self.commit(locked.update(changed, AccountCommand::SetSuspended(suspended)).await?, idempotency).await
    }

    /// Takes effect on every node within a second, also for sessions that exist.
    pub async fn set_role(&self, cause: Cause, id: UserId, role: Role) -> Result<User> {
        let mut locked = self.lock(cause, id).await?;
        sessions::uncache_all_of(locked.transaction.connection(), id).await?;
        let changed = User { role, ..locked.user.clone() };
        Ok(self.commit(locked.update(changed, AccountCommand::SetRole(role)).await?, None).await?.0)
    }

    /// Deletes the row, and with it the key and the sessions, in the commit of the event that says so.
    pub async fn erase(
        &self,
        cause: Cause,
        idempotency: Option<Idempotency>,
        id: UserId,
        sessions: Option<&Sessions>,
    ) -> Result<i64> {
        let mut locked = match self.lock(cause, id).await {
            Err(IdentityError::NotFound) => return self.repeated_at(idempotency).await?.ok_or(IdentityError::NotFound),
            locked => locked?,
        };
        let ended = sessions::uncache_all_of(locked.transaction.connection(), id).await?;
        sqlx::query("DELETE FROM accounts WHERE id = $1")
            .bind(id.0)
            .execute(locked.transaction.connection())
            .timed()
            .await?;
        locked.record(AccountCommand::Erase).await?;
        let (_, position) = self.commit(locked, idempotency).await?;
        if let Some(sessions) = sessions {
            sessions.forget(ended);
        }
        Ok(position)
    }

    pub(super) async fn lock(&self, cause: Cause, id: UserId) -> Result<Locked> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        // It also keeps a session from starting meanwhile.
        let locked = sqlx::query_as("SELECT * FROM accounts WHERE id = $1 FOR UPDATE").bind(id.0);
        let user = locked.fetch_optional(transaction.connection()).timed().await?.ok_or(IdentityError::NotFound)?;
        Ok(Locked { transaction, user, history: History::new(cause) })
    }

    /// A repeat changes nothing, and gives the user as it would have left them.
    pub(super) async fn commit(&self, locked: Locked, idempotency: Option<Idempotency>) -> Result<(User, i64)> {
        let Locked { transaction, user, mut history } = locked;
        if let Some(idempotency) = idempotency {
            let events_before = history.append.events.len() as i64;
            history.append.unused_receipt_keys.push(idempotency.key);
            history.append.receipts.push(NewReceipt { idempotency, answer: "null".into(), events_before });
        }
        let Some(position) = history.commit(transaction).await? else {
            return Ok((user, self.repeated_at(idempotency).await?.ok_or(Error::Busy)?));
        };
        self.nudge.send();
        Ok((user, position))
    }

    /// The position of the first request with this key, if there was one. It must have been the same request.
    pub(super) async fn repeated_at(&self, sent: Option<Idempotency>) -> Result<Option<i64>> {
        let keys = Vec::from_iter(sent.map(|sent| sent.key));
        match receipts::find(&mut *self.pool.acquire().timed().await?, &keys).await?.pop() {
            Some(receipt) if Some(receipt.idempotency) != sent => Err(IdentityError::KeyReused),
            receipt => Ok(receipt.map(|receipt| receipt.position)),
        }
    }
}
