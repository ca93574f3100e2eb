//! Changing and resetting a password.

use chrono::TimeDelta;
use plaza_domain::account::{AccountCommand, ContactKind};
use plaza_domain::{Invalid, Refusal, UserId};
use plaza_eventsourcing::log::idempotency::{self, Idempotency};
use plaza_eventsourcing::{CommandError, Committed, Timed};
use serde::Serialize;
use serde_json::json;

use super::{Accounts, Context, UnitOfWork, User, authority, changes};
use crate::{IdentityError, Password, Result, rule, sessions};

const SET_PASSWORD: &str = "
    UPDATE accounts SET password_hash = $1->>'new_hash', credentials_version = credentials_version + 1, reset_hash = NULL
    WHERE id = ($1->>'id')::uuid AND coalesce(credentials_version = ($1->>'credentials_version')::integer, true)";
const QUEUE_RESET_LINK: &str =
    "INSERT INTO outbox (user_id, kind, address) VALUES (($1->>'id')::uuid, 'reset_link', $1->>'address')";

pub const RESET_VALID_FOR: TimeDelta = TimeDelta::hours(1);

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
    /// If this is given, the password is changed only if no way to sign in has changed since this version.
    credentials_version: Option<i32>,
    new_hash: String,
    kept_token_hash: Option<String>,
}

impl Accounts {
    pub async fn change_password(
        &self,
        mut context: Context,
        id: UserId,
        change: PasswordChange<'_>,
    ) -> Result<Committed<()>> {
        // A fast hash of the request would let an attacker guess both passwords quickly. So the idempotency record
        // holds only the idempotency key.
        context.idempotency = context.idempotency.map(|sent| Idempotency { request: sent.key, ..sent });
        if let Some(first) = self.first_answer(context.idempotency).await? {
            return Ok(first);
        }
        let User { password_hash: old_hash, credentials_version, .. } = self.get(id).await?;
        let wrong = || Invalid::new("current_password", "is not this account's password");
        if old_hash.is_none() {
            return Err(rule("no_password", "this account has no password; set one with a password reset").into());
        }
        if !change.current.matches(old_hash).await? {
            // The first request with this key may have changed the password a moment ago.
            return self.first_answer(context.idempotency).await?.ok_or_else(|| wrong().into());
        }
        let kept_token_hash = Some(sessions::hash_in_hex(change.token));
        let credentials_version = Some(credentials_version);
        let new = NewPassword { id, credentials_version, new_hash: change.new.hash().await?, kept_token_hash };
        match self.set_password(context, new).await {
            Err(CommandError::NotWritten) => Err(wrong().into()),
            committed => Ok(committed?),
        }
    }

    /// Sets the password of someone who has proved that the account is theirs, and ends all its sessions.
    pub(crate) async fn reset_own_password(
        &self,
        context: Context,
        user: &User,
        password: Password,
    ) -> Result<Committed<()>> {
        let credentials_version = Some(user.credentials_version);
        let new =
            NewPassword { id: user.id, credentials_version, new_hash: password.hash().await?, kept_token_hash: None };
        match self.set_password(context, new).await {
            Err(CommandError::NotWritten) => Err(IdentityError::WrongCredentials),
            committed => Ok(committed?),
        }
    }

    /// Queues a reset link for one of the account's own contacts. Whoever asks for it never sees the link.
    pub(crate) async fn request_reset_link(
        &self,
        context: Context,
        id: UserId,
        to: Option<(ContactKind, String)>,
    ) -> Result<Committed<ContactKind>> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            authority::require_over(work, context, id)?;
            let no_contact =
                || rule("no_contact", "this account has no phone or email to which this site can send a link");
            let (kind, address) = to.as_ref().ok_or_else(no_contact)?;
            changes::execute(work, id, AccountCommand::SendResetLink)?;
            work.write(QUEUE_RESET_LINK, &json!({ "id": id, "address": address })).map(|()| *kind)
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// Makes the token of a reset link, which replaces any earlier one. Returns `None` if the address is no longer the
    /// account's. The token has only letters and digits, which is all that a text message's template allows.
    pub async fn new_reset_token(&self, id: UserId, address: &str) -> plaza_eventsourcing::Result<Option<String>> {
        let token = hex::encode(rand::random::<[u8; 16]>());
        let update =
            sqlx::query("UPDATE accounts SET reset_hash = $3, reset_until = $4 WHERE id = $1 AND $2 IN (phone, email)");
        let update = update.bind(id.0).bind(address).bind(sessions::hash_in_hex(token.as_bytes()));
        let updated = update.bind(self.clock.now() + RESET_VALID_FOR).execute(&self.pool).timed().await?;
        Ok((updated.rows_affected() == 1).then_some(token))
    }

    pub(crate) async fn with_reset_token(&self, token: &str) -> Result<Option<User>> {
        let select = sqlx::query_as("SELECT * FROM accounts WHERE reset_hash = $1 AND reset_until > $2");
        let select = select.bind(sessions::hash_in_hex(token.trim().as_bytes())).bind(self.clock.now());
        Ok(select.fetch_optional(&self.pool).timed().await?)
    }

    /// Sets a password on behalf of an operator, and ends all of the account's sessions.
    pub async fn reset_password(&self, context: Context, id: UserId, password: Password) -> Result<()> {
        self.restore_password(context, id, password.hash().await?).await
    }

    /// Like [`Self::reset_password`], for a password that is only known by its hash.
    pub async fn restore_password(&self, context: Context, id: UserId, new_hash: String) -> Result<()> {
        self.set_password(context, NewPassword { id, credentials_version: None, new_hash, kept_token_hash: None })
            .await?;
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
