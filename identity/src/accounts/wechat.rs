//! The WeChat identities that sign in to an account. All identities with one union id belong to one account.

use plaza_domain::account::AccountCommand;
use plaza_domain::{Refusal, UserId};
use plaza_eventsourcing::{CommandError, Committed, Timed};
use serde_json::{Value, json};

use super::{Accounts, Context, Directory, UnitOfWork, User, changes};
use crate::wechat::Identity;
use crate::{Result, rule};

/// Gives the account `user_id` an identity, unless another account has its open id or its union id.
pub(super) const LINK: &str = "
    WITH linked AS (
        INSERT INTO wechat_identities
        SELECT * FROM jsonb_populate_record(NULL::wechat_identities, $1) new
        WHERE NOT EXISTS (SELECT FROM wechat_identities WHERE union_id = new.union_id AND user_id <> new.user_id)
        ON CONFLICT (app_id, open_id) DO UPDATE SET union_id = coalesce(excluded.union_id, wechat_identities.union_id)
        WHERE wechat_identities.user_id = excluded.user_id
        RETURNING user_id
    )
    UPDATE accounts SET has_wechat = true WHERE id IN (TABLE linked)";
/// A new way into an account is announced to the contacts that it has.
const TELL_CONTACTS: &str = "
    INSERT INTO outbox (user_id, kind, address)
    SELECT id, 'contact_changed', address FROM accounts, unnest(ARRAY[phone, email]) address
    WHERE id = ($1 #>> '{}')::uuid AND address IS NOT NULL";
const UNLINK: &str = "
    WITH unlinked AS (DELETE FROM wechat_identities WHERE user_id = ($1->>'id')::uuid)
    UPDATE accounts SET has_wechat = false, credentials_version = credentials_version + 1
    WHERE id = ($1->>'id')::uuid AND (username IS NOT NULL OR phone IS NOT NULL OR email IS NOT NULL)";

pub(super) fn last_way_in() -> Refusal {
    rule("last_way_in", "you could no longer sign in; add a phone number first")
}

pub(super) fn row(user_id: UserId, Identity { app_id, open_id, union_id }: &Identity) -> Value {
    json!({ "user_id": user_id, "app_id": app_id, "open_id": open_id, "union_id": union_id })
}

impl Directory {
    pub(crate) async fn with_wechat(&self, identity: &Identity) -> Result<Option<User>> {
        let select = sqlx::query_as(
            "SELECT accounts.* FROM wechat_identities JOIN accounts ON id = user_id
             WHERE (app_id, open_id) = ($1, $2) OR union_id = $3 ORDER BY (app_id, open_id) = ($1, $2) DESC LIMIT 1",
        );
        let select = select.bind(&identity.app_id).bind(&identity.open_id).bind(&identity.union_id);
        Ok(select.fetch_optional(&self.pool).timed().await?)
    }

    pub async fn wechat_identities(&self, id: UserId) -> Result<Vec<Identity>> {
        let select =
            sqlx::query_as("SELECT * FROM wechat_identities WHERE user_id = $1 ORDER BY app_id, open_id").bind(id.0);
        Ok(select.fetch_all(&self.pool).timed().await?)
    }
}

impl Accounts {
    /// Returns the account of someone who signs in, and stores those of their ids that are new.
    pub(crate) async fn recognise(&self, identity: &Identity) -> Result<Option<User>> {
        let user = self.with_wechat(identity).await?;
        if let Some(user) = &user {
            sqlx::query(LINK).bind(row(user.id, identity)).execute(&self.pool).timed().await?;
        }
        Ok(user)
    }

    pub(crate) async fn link_wechat(&self, context: Context, id: UserId, identity: Identity) -> Result<Committed<()>> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            changes::execute(work, id, AccountCommand::SetWechat(true))?;
            work.require_write(LINK, &row(id, &identity))?;
            work.write(TELL_CONTACTS, &id)
        };
        match self.engine.run(context, unit).await {
            Err(CommandError::NotWritten) => {
                Err(rule("wechat_taken", "this WeChat user signs in to another account").into())
            }
            committed => Ok(committed?),
        }
    }

    pub async fn unlink_wechat(&self, context: Context, id: UserId) -> Result<Committed<()>> {
        let is_linked = self.get(id).await?.has_wechat;
        let unit = move |work: &mut UnitOfWork<'_>| {
            if is_linked && changes::execute(work, id, AccountCommand::SetWechat(false))? {
                work.require_write(UNLINK, &json!({ "id": id }))?;
            }
            Ok(())
        };
        match self.engine.run(context, unit).await {
            Err(CommandError::NotWritten) => Err(last_way_in().into()),
            committed => Ok(committed?),
        }
    }
}
