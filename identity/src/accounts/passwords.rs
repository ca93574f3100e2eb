//! Changing and resetting a password.

use plaza_domain::account::AccountCommand;
use plaza_domain::{Invalid, Refusal, UserId};
use plaza_eventsourcing::log::idempotency::{self, Idempotency};
use plaza_eventsourcing::{CommandError, Committed, Timed};
use serde::Serialize;

use super::{Accounts, Context, UnitOfWork, changes};
use crate::{Password, Result, Sessions, sessions};

const SET_PASSWORD: &str = "
    UPDATE accounts SET password_hash = $1->>'new_hash'
    WHERE id = ($1->>'id')::uuid AND ($1->>'old_hash' IS NULL OR password_hash = $1->>'old_hash')";

/// What a person sends to change their own password.
pub struct PasswordChange<'a> {
    pub current: Password,
    pub new: Password,
    /// The token of the session that stays valid. All other sessions end.
    pub token: &'a [u8],
}

/// The argument of [`SET_PASSWORD`] and of [`sessions::END_ALL`].
#[derive(Serialize)]
struct NewPassword {
    id: UserId,
    /// If this is given, the password is changed only if its stored hash is still this one.
    old_hash: Option<String>,
    new_hash: String,
    kept_token_hash: Option<String>,
}

impl Accounts {
    pub async fn change_password(
        &self,
        mut context: Context,
        id: UserId,
        change: PasswordChange<'_>,
        sessions: &Sessions,
    ) -> Result<Committed<()>> {
        // A fast hash of the request would let an attacker guess both passwords quickly. So the idempotency record
        // holds only the idempotency key.
        context.idempotency = context.idempotency.map(|sent| Idempotency { request: sent.key, ..sent });
        if let Some(first) = self.first_answer(context.idempotency).await? {
            return Ok(first);
        }
        let select = sqlx::query_scalar("SELECT password_hash FROM accounts WHERE id = $1").bind(id.0);
        let old_hash: Option<String> = select.fetch_optional(&self.pool).timed().await?.flatten();
        let wrong = || Invalid::new("current_password", "is not this account's password");
        if old_hash.is_none() {
            let detail = "this account signs in by phone, and has no password".to_owned();
            return Err(Refusal::Rule { code: "no_password", detail }.into());
        }
        if !change.current.matches(old_hash.clone()).await? {
            // The first request with this key may have changed the password a moment ago.
            return self.first_answer(context.idempotency).await?.ok_or_else(|| wrong().into());
        }
        let kept_token_hash = Some(sessions::hash_in_hex(change.token));
        let new = NewPassword { id, old_hash, new_hash: change.new.hash().await?, kept_token_hash };
        let ending = sessions::hashes_of(&self.pool, id).await?;
        let committed = match self.set_password(context, new).await {
            Err(CommandError::NotWritten) => return Err(wrong().into()),
            committed => committed?,
        };
        sessions.forget(ending);
        Ok(committed)
    }

    /// Sets a password on behalf of an operator, and ends all of the account's sessions.
    pub async fn reset_password(&self, context: Context, id: UserId, password: Password) -> Result<()> {
        self.restore_password(context, id, password.hash().await?).await
    }

    /// Like [`Self::reset_password`], for a password that is only known by its hash.
    pub async fn restore_password(&self, context: Context, id: UserId, new_hash: String) -> Result<()> {
        self.set_password(context, NewPassword { id, old_hash: None, new_hash, kept_token_hash: None }).await?;
        Ok(())
    }

    async fn set_password(&self, context: Context, new: NewPassword) -> Result<Committed<()>, CommandError<Refusal>> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            changes::execute(work, new.id, AccountCommand::ChangePassword)?;
            work.require_write(SET_PASSWORD, &new)?;
            work.write(sessions::END_ALL, &new)
        };
        self.engine.run(context, unit).await
    }

    /// Returns the result of the first request with this idempotency key, if there was one.
    async fn first_answer(&self, sent: Option<Idempotency>) -> Result<Option<Committed<()>>> {
        let Some(sent) = sent else { return Ok(None) };
        match idempotency::find(&mut *self.pool.acquire().timed().await?, &[sent.key]).await?.pop() {
            Some(record) if record.idempotency != sent => Err(CommandError::KeyReused.into()),
            record => Ok(record.map(|record| Committed { value: (), position: record.position })),
        }
    }
}
