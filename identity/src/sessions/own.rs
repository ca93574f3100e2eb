//! What a person sees of their own sessions, and whether a session is recent enough for a risky change.

use std::net::IpAddr;

use chrono::TimeDelta;
use plaza_domain::time::Time;
use plaza_domain::{Refusal, UserId};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::{IDLE_LIMIT, Sessions, TokenHash};

const RECENT_FOR: TimeDelta = TimeDelta::minutes(15);
/// A session's id is the start of its token's hash, from which the token cannot be found.
const ID: &str = "encode(substring(token_hash FOR 16), 'hex')::uuid";

#[derive(sqlx::FromRow)]
pub struct SessionView {
    pub id: Uuid,
    pub is_current: bool,
    /// `None` for a session that the first release started.
    pub started_at: Option<Time>,
    expires_at: Time,
    pub device: Option<String>,
    pub address: Option<String>,
}

impl SessionView {
    /// Returns when the session was last used, to within a day.
    pub fn last_used_at(&self) -> Time {
        self.expires_at - IDLE_LIMIT
    }

    pub fn cursor(&self) -> (Time, Uuid) {
        (self.started_at.unwrap_or_default(), self.id)
    }
}

impl Sessions {
    /// Notes the browser and the address from which a session was started.
    pub async fn describe(&self, token: &[u8], device: Option<String>, address: IpAddr) -> Result<()> {
        let update = sqlx::query("UPDATE sessions SET device = $2, address = $3 WHERE token_hash = $1");
        update
            .bind(TokenHash::of(token).0)
            .bind(device)
            .bind(address.to_string())
            .execute(&self.pool)
            .timed()
            .await
            .map(drop)
    }

    /// Lists a user's sessions, newest first. `token` is that of the session which asks.
    pub async fn list(
        &self,
        user: UserId,
        token: &[u8],
        after: Option<(Time, Uuid)>,
        limit: i64,
    ) -> Result<Vec<SessionView>> {
        let select = format!(
            "SELECT *, {ID} AS id, token_hash = $2 AS is_current FROM sessions
             WHERE user_id = $1 AND expires_at > $3 AND coalesce((coalesce(started_at, 'epoch'), {ID}) < ($4, $5), true)
             ORDER BY coalesce(started_at, 'epoch') DESC, id DESC LIMIT $6"
        );
        let (last_start, last_id) = after.unzip();
        let select = sqlx::query_as(&select).bind(user.0).bind(TokenHash::of(token).0).bind(self.clock.now());
        select.bind(last_start).bind(last_id).bind(limit).fetch_all(&self.pool).timed().await
    }

    /// Ends one of a user's sessions, if it exists.
    pub async fn end_one(&self, user: UserId, id: Uuid) -> Result<()> {
        let end = format!(
            "WITH ended AS (DELETE FROM sessions WHERE user_id = $1 AND {ID} = $2 RETURNING token_hash)
             INSERT INTO session_changes TABLE ended RETURNING token_hash"
        );
        self.forget(sqlx::query_scalar(&end).bind(user.0).bind(id).fetch_all(&self.pool).timed().await?);
        Ok(())
    }

    /// Refuses a session that was not started in the last minutes. An account that has only a token cannot sign in again,
    /// so its session always counts as recent.
    pub async fn require_recent(&self, token: &[u8]) -> crate::Result<()> {
        let select = sqlx::query(
            "SELECT FROM sessions JOIN accounts ON id = user_id
             WHERE token_hash = $1 AND (started_at > $2 OR password_hash IS NULL AND phone IS NULL AND NOT has_wechat)",
        );
        let found = select.bind(TokenHash::of(token).0).bind(self.clock.now() - RECENT_FOR).fetch_optional(&self.pool);
        let detail = "sign in again, and do this within 15 minutes";
        found.timed().await?.map(drop).ok_or(Refusal::Needs { code: "recent_sign_in_required", detail }.into())
    }
}
