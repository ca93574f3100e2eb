//! Changing and resetting a password, and ending an account's sessions.

use plaza_domain::account::AccountCommand;
use plaza_domain::{Cause, Invalid, Refusal, UserId};
use plaza_infra::Timed;
use plaza_infra::log::receipts::Idempotency;
use plaza_infra::postgres::Transaction;

use super::{Accounts, User};
use crate::{IdentityError, Password, Result, Session, Sessions, sessions};

/// What a person sends to change their own password.
pub struct PasswordChange<'a> {
    pub current: Password,
    pub new: Password,
    /// The token of the session that goes on. All others end.
    pub token: &'a [u8],
}

impl Accounts {
    /// Gives the position of the change.
    pub async fn change_password(
        &self,
        cause: Cause,
        idempotency: Option<Idempotency>,
        id: UserId,
        change: PasswordChange<'_>,
        sessions: &Sessions,
    ) -> Result<i64> {
        // A quick hash of the request would be a quick hash of both passwords, so the key alone is stored.
        let idempotency = idempotency.map(|sent| Idempotency { request: sent.key, ..sent });
        if let Some(position) = self.repeated_at(idempotency).await? {
            return Ok(position);
        }
        let select = sqlx::query_scalar("SELECT password_hash FROM accounts WHERE id = $1").bind(id.0);
        let old_hash: Option<String> = select.fetch_optional(&self.pool).timed().await?.flatten();
        let wrong = || Invalid::new("current_password", "is not this account's password");
        if old_hash.is_none() {
            let detail = "this account signs in by phone, and has no password".to_owned();
            return Err(Refusal::Rule { code: "no_password", detail }.into());
        }
        if !change.current.matches(old_hash.clone()).await? {
            return Err(wrong().into());
        }
        let new_hash = change.new.hash().await?;

        let mut locked = self.lock(cause, id).await?;
        let update = sqlx::query("UPDATE accounts SET password_hash = $3 WHERE id = $1 AND password_hash = $2");
        let update = update.bind(id.0).bind(old_hash).bind(new_hash);
        if update.execute(locked.transaction.connection()).timed().await?.rows_affected() == 0 {
            return self.repeated_at(idempotency).await?.ok_or_else(|| wrong().into());
        }
        let ended = sessions::end_all_of(locked.transaction.connection(), Some(id), Some(change.token)).await?;
        locked.record(AccountCommand::ChangePassword).await?;
        let (_, position) = self.commit(locked, idempotency).await?;
        sessions.forget(ended);
        Ok(position)
    }

    /// For an operator. It ends all of the account's sessions.
    pub async fn reset_password(&self, cause: Cause, id: UserId, password: Password) -> Result<()> {
        self.restore_password(cause, id, Some(&password.hash().await?)).await
    }

    /// Like [`Self::reset_password`], for a password that is only known by its hash.
    pub async fn restore_password(&self, cause: Cause, id: UserId, hash: Option<&str>) -> Result<()> {
        let mut locked = self.lock(cause, id).await?;
        let update = sqlx::query("UPDATE accounts SET password_hash = $2 WHERE id = $1").bind(id.0).bind(hash);
        update.execute(locked.transaction.connection()).timed().await?;
        sessions::end_all_of(locked.transaction.connection(), Some(id), None).await?;
        locked.record(AccountCommand::ChangePassword).await?;
        self.commit(locked, None).await.map(drop)
    }

    /// Ends the sessions of one account, or of all. Every node refuses them within a second. Gives how many there were.
    pub async fn end_sessions(&self, of: Option<UserId>) -> Result<usize> {
        let mut transaction = Transaction::long(&self.pool).await?;
        let ended = sessions::end_all_of(transaction.connection(), of, None).await?;
        transaction.commit().await?;
        Ok(ended.len())
    }

    /// Starts a session unless the password has been changed since this hash of it was read.
    pub(crate) async fn start_session_by_password(&self, user: User, hash: &str) -> Result<Session> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let unchanged = sqlx::query("SELECT FROM accounts WHERE id = $1 AND password_hash = $2 FOR SHARE");
        let unchanged = unchanged.bind(user.id.0).bind(hash).fetch_optional(transaction.connection()).timed().await?;
        unchanged.ok_or(IdentityError::WrongCredentials)?;
        let session = sessions::start(transaction.connection(), vec![user], self.clock.now()).await?.pop();
        transaction.commit().await?;
        session.ok_or(IdentityError::NotFound)
    }
}
