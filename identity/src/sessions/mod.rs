//! Sessions: stored in Postgres, so that all nodes share them, and cached in each node's memory.

mod lookup;
mod own;
mod token;

use std::sync::Arc;

use chrono::TimeDelta;
use plaza_clock::Clock;
use plaza_domain::time::Time;
use plaza_domain::{Caller, Role, UserId};
use plaza_eventsourcing::postgres::{self, Pool};
use plaza_eventsourcing::{Error, Result, Timed};
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

pub use own::SessionView;
pub use token::Token;

use self::lookup::{Cache, Lookup};
pub(crate) use self::token::TokenHash;

/// A session ends after this long without use.
pub(crate) const IDLE_LIMIT: TimeDelta = TimeDelta::days(30);
/// A session's expiry is extended at most this often, so that most requests do not cause a write.
const SLIDE_EVERY: TimeDelta = TimeDelta::days(1);
/// This is more than a node has connections, so a rush cannot fill the queue for other requests.
const QUEUE: usize = 65_536;

/// Makes every node read the sessions of the account `id` again.
pub(crate) const UNCACHE_ALL: &str =
    "INSERT INTO session_changes SELECT token_hash FROM sessions WHERE user_id = ($1->>'id')::uuid";
/// Ends the sessions of the account `id`, except the one with `kept_token_hash`.
pub(crate) const END_ALL: &str = "
    WITH ended AS (
        DELETE FROM sessions
        WHERE user_id = ($1->>'id')::uuid AND token_hash IS DISTINCT FROM decode($1->>'kept_token_hash', 'hex')
        RETURNING token_hash
    )
    INSERT INTO session_changes TABLE ended";

#[derive(Clone)]
pub struct Sessions {
    pool: Pool,
    clock: Clock,
    cache: Arc<Cache>,
    lookups: mpsc::Sender<Lookup>,
    hits: metrics::Counter,
    misses: metrics::Counter,
    staff_need_totp: bool,
}

impl Sessions {
    /// Starts the session cache. Only the cache uses `lookup_pool`, so that other queries cannot delay a sign-out.
    pub fn start(pool: Pool, lookup_pool: Pool, clock: Clock, capacity: usize) -> Self {
        let cache = Arc::new(Cache::new(capacity));
        let (lookups, queue) = mpsc::channel(QUEUE);
        tokio::spawn(lookup::serve(lookup_pool, clock.clone(), cache.clone(), queue));
        let [hits, misses] = pool.namespace().cache_counters("sessions", "memory");
        Self { pool, clock, cache, lookups, hits, misses, staff_need_totp: false }
    }

    /// With `true`, a role on the site counts only for an account that has a second factor.
    pub fn requiring_totp_of_staff(self, staff_need_totp: bool) -> Self {
        Self { staff_need_totp, ..self }
    }

    /// Returns the caller that a token belongs to, if the token is valid.
    pub async fn caller(&self, token: &[u8]) -> Result<Option<Caller>> {
        Ok(self.look_up(TokenHash::of(token)).await?.map(|caller| match caller.needs_totp && self.staff_need_totp {
            true => Caller { role: Role::User, ..caller },
            false => Caller { needs_totp: false, ..caller },
        }))
    }

    async fn look_up(&self, hash: TokenHash) -> Result<Option<Caller>> {
        if let Some(caller) = self.cache.get(hash, self.clock.now()) {
            self.hits.increment(1);
            return Ok(Some(caller));
        }
        self.misses.increment(1);
        self.pool.breaker().check()?;
        let (answer, answered) = oneshot::channel();
        self.lookups.try_send(Lookup { hash, answer }).map_err(|_| Error::Busy)?;
        async { answered.await.map_err(|_| Error::Timeout) }.timed().await
    }

    /// Ends a session. Every node refuses it within a second. This node refuses it at once, unless a lookup of the
    /// session is under way.
    pub async fn end(&self, token: &[u8]) -> Result<()> {
        let hash = TokenHash::of(token);
        let end = "WITH ended AS (DELETE FROM sessions WHERE token_hash = $1 RETURNING token_hash)
                   INSERT INTO session_changes TABLE ended";
        sqlx::query(end).bind(hash.0).execute(&self.pool).timed().await?;
        self.cache.remove(hash);
        Ok(())
    }

    /// Ends all of a user's sessions, except that of the token `kept`.
    pub async fn end_all_of(&self, id: UserId, kept: Option<&[u8]>) -> Result<()> {
        let ended = end_all_of(&mut *self.pool.acquire().timed().await?, Some(id), kept).await?;
        self.forget(ended);
        Ok(())
    }

    /// Runs a change to an account, and then makes this node read the account's sessions again at once. Other nodes do so
    /// within a second.
    pub async fn changing<T>(&self, id: UserId, change: impl Future<Output = crate::Result<T>>) -> crate::Result<T> {
        let select = sqlx::query_scalar("SELECT token_hash FROM sessions WHERE user_id = $1").bind(id.0);
        let hashes = select.fetch_all(&self.pool).timed().await?;
        change.await.inspect(|_| self.forget(hashes))
    }

    /// Removes these sessions from this node's cache.
    fn forget(&self, hashes: Vec<[u8; 32]>) {
        hashes.into_iter().for_each(|hash| self.cache.remove(TokenHash(hash)));
    }

    /// Deletes expired sessions, and old records of session changes.
    pub async fn delete_expired(pool: &Pool, now: Time) -> Result<()> {
        let changes = "DELETE FROM session_changes WHERE changed_at < now() - interval '1 hour'";
        sqlx::query(changes).execute(pool).timed().await?;
        let sessions = "DELETE FROM sessions
                        WHERE token_hash = ANY (ARRAY(SELECT token_hash FROM sessions WHERE expires_at < $1 LIMIT 10000))";
        postgres::delete_in_steps(pool, sessions, now).await
    }
}

/// Ends the sessions of one user, or of all users, except the session of the token `kept`. Returns the token hashes of
/// the sessions that ended.
pub(crate) async fn end_all_of(
    connection: &mut PgConnection,
    id: Option<UserId>,
    kept: Option<&[u8]>,
) -> Result<Vec<[u8; 32]>> {
    let whose = if id.is_some() { "user_id = $1" } else { "true" };
    let end = format!(
        "WITH ended AS (DELETE FROM sessions WHERE {whose} AND token_hash IS DISTINCT FROM $2 RETURNING token_hash)
         INSERT INTO session_changes TABLE ended RETURNING token_hash"
    );
    let end = sqlx::query_scalar(&end).bind(id.map(|id| id.0)).bind(kept.map(|token| TokenHash::of(token).0));
    end.fetch_all(connection).patiently().await
}

pub(crate) fn hash_in_hex(token: &[u8]) -> String {
    hex::encode(TokenHash::of(token).0)
}

/// Parses a stored role. A role that this build does not know counts as the least privileged one.
pub(crate) fn role(stored: &str) -> Role {
    stored.parse().unwrap_or_default()
}
