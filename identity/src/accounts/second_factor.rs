//! An account's TOTP secret and recovery codes.

use plaza_domain::account::AccountCommand;
use plaza_domain::{Actor, Invalid, Metadata, UserId};
use plaza_eventsourcing::{CommandError, Committed, Timed};
use serde_json::json;

use super::{Accounts, Context, Directory, UnitOfWork, authority, changes};
use crate::totp::{self, TotpSecret};
use crate::{Result, codes, rule, sessions};

const CONFIRM: &str = "
    UPDATE accounts
    SET totp_secret = totp_pending, totp_pending = NULL, totp_step = ($1->>'step')::bigint,
        credentials_version = credentials_version + 1
    WHERE id = ($1->>'id')::uuid AND totp_secret IS NULL AND totp_pending = decode($1->>'secret', 'hex')";
const SET_RECOVERY_CODES: &str = "
    UPDATE accounts SET recovery_hashes = ARRAY(SELECT jsonb_array_elements_text($1->'hashes'))
    WHERE id = ($1->>'id')::uuid AND totp_secret IS NOT NULL";
const REMOVE: &str = "
    UPDATE accounts
    SET totp_secret = NULL, totp_step = 0, recovery_hashes = '{}', credentials_version = credentials_version + 1
    WHERE id = ($1->>'id')::uuid";

impl Directory {
    /// Returns the secret that the user has yet to confirm.
    pub async fn pending_totp(&self, id: UserId) -> Result<Option<TotpSecret>> {
        let select = sqlx::query_scalar("SELECT totp_pending FROM accounts WHERE id = $1").bind(id.0);
        Ok(select.fetch_optional(&self.pool).timed().await?.flatten())
    }
}

impl Accounts {
    /// Makes a new secret. It has no effect until the user has confirmed it with a code.
    pub async fn begin_totp(&self, id: UserId) -> Result<TotpSecret> {
        let secret = TotpSecret::random();
        let update = sqlx::query("UPDATE accounts SET totp_pending = $2 WHERE id = $1 AND totp_secret IS NULL");
        match update.bind(id.0).bind(&secret).execute(&self.pool).timed().await?.rows_affected() {
            0 => Err(rule("totp_on", "this account has a second factor already").into()),
            _ => Ok(secret),
        }
    }

    /// The codes are not stored, so a repeated request cannot get the first answer. It takes no idempotency key.
    pub(crate) async fn confirm_totp(
        &self,
        metadata: Metadata,
        id: UserId,
        code: &str,
        token: &[u8],
    ) -> Result<Committed<Vec<String>>> {
        let not_begun = || rule("totp_not_begun", "no secret is waiting to be confirmed");
        let secret = self.pending_totp(id).await?.ok_or_else(not_begun)?;
        let step = secret.step_of(&codes::as_sent(code), self.clock.now());
        let step = step.ok_or_else(|| Invalid::new("code", "is wrong, or was used already"))?;
        let (codes, hashes) = recovery_codes(id);
        let change = json!({
            "id": id, "secret": hex::encode(&secret.0), "step": step, "hashes": hashes, "kept_token_hash": sessions::hash_in_hex(token),
        });
        let unit = move |work: &mut UnitOfWork<'_>| {
            changes::execute(work, id, AccountCommand::SetTotp(true))?;
            work.require_write(CONFIRM, &change)?;
            work.require_write(SET_RECOVERY_CODES, &change)?;
            changes::refresh_sessions(work, id)?;
            work.write(sessions::END_ALL, &change)
        };
        match self.engine.run(metadata.into(), unit).await {
            Err(CommandError::NotWritten) => Err(not_begun().into()),
            committed => Ok(committed?.map(|()| codes)),
        }
    }

    pub(crate) async fn replace_recovery_codes(
        &self,
        metadata: Metadata,
        id: UserId,
    ) -> Result<Committed<Vec<String>>> {
        let (codes, hashes) = recovery_codes(id);
        let unit = move |work: &mut UnitOfWork<'_>| {
            changes::execute(work, id, AccountCommand::SetTotp(true))?;
            work.require_write(SET_RECOVERY_CODES, &json!({ "id": id, "hashes": hashes }))
        };
        Ok(self.engine.run(metadata.into(), unit).await?.map(|()| codes))
    }

    pub async fn remove_totp(&self, context: Context, id: UserId) -> Result<Committed<()>> {
        let has_totp = self.get(id).await?.has_totp;
        let unit = move |work: &mut UnitOfWork<'_>| {
            if context.metadata.actor != Actor::User(id) {
                authority::require_over(work, context, id)?;
            }
            if has_totp && changes::execute(work, id, AccountCommand::SetTotp(false))? {
                changes::refresh_sessions(work, id)?;
                work.require_write(REMOVE, &json!({ "id": id }))?;
            }
            Ok(())
        };
        Ok(self.engine.run(context, unit).await?)
    }

    /// Uses up a code from the app or a recovery code, and tells whether it was right.
    pub(crate) async fn use_second_factor(&self, id: UserId, typed: &str) -> Result<bool> {
        let select = sqlx::query_scalar("SELECT totp_secret FROM accounts WHERE id = $1").bind(id.0);
        let secret: Option<TotpSecret> = select.fetch_optional(&self.pool).timed().await?.flatten();
        let update = match secret.and_then(|secret| secret.step_of(&codes::as_sent(typed), self.clock.now())) {
            Some(step) => sqlx::query("UPDATE accounts SET totp_step = $2 WHERE id = $1 AND totp_step < $2").bind(id.0).bind(step),
            None => sqlx::query(
                "UPDATE accounts SET recovery_hashes = array_remove(recovery_hashes, $2) WHERE id = $1 AND $2 = ANY (recovery_hashes)",
            )
            .bind(id.0)
            .bind(totp::recovery_hash(id, typed)),
        };
        Ok(update.execute(&self.pool).timed().await?.rows_affected() == 1)
    }
}

/// Returns new recovery codes, and their hashes.
fn recovery_codes(id: UserId) -> (Vec<String>, Vec<String>) {
    totp::new_recovery_codes().into_iter().map(|code| (code.clone(), totp::recovery_hash(id, &code))).unzip()
}
