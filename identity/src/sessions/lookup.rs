//! The cache of sessions. A single task both fills the cache and removes changed sessions from it. So if a sign-out
//! races with a lookup, the next poll removes the stale entry.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chrono::TimeDelta;
use plaza_clock::Clock;
use plaza_domain::time::Time;
use plaza_domain::{Caller, Role, UserId};
use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, Timed};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::token::TokenHash;
use super::{IDLE_LIMIT, SLIDE_EVERY};

const BATCH: usize = 1024;
const POLL_EVERY: Duration = Duration::from_millis(200);
/// If a node has not polled successfully for this long, it stops using its cache and asks Postgres about every token.
const TRUST_FOR: Duration = Duration::from_millis(950);
/// Polls overlap by more than a transaction can last, because a change may commit well after its timestamp.
const OVERLAP: TimeDelta = TimeDelta::seconds(30);
/// If polls are further apart than this, the whole cache is cleared. Changes are kept only somewhat longer, so some of
/// them may have been missed.
const LONGEST_SILENCE: TimeDelta = TimeDelta::minutes(30);

pub(super) struct Lookup {
    pub hash: TokenHash,
    /// This sender is dropped without an answer if Postgres fails.
    pub answer: oneshot::Sender<Option<Caller>>,
}

#[derive(Clone, Copy)]
struct Cached {
    user_id: UserId,
    /// `None` while the account is suspended.
    role: Option<Role>,
    has_phone: bool,
    has_totp: bool,
    /// When the session's expiry is next to be extended, in seconds since 1970.
    slide_at: u32,
}

impl Cached {
    fn caller(&self) -> Caller {
        let caller = self.role.map_or(Caller::suspended(self.user_id), |role| Caller::new(self.user_id, role));
        Caller { has_phone: self.has_phone, needs_totp: caller.role.is_site_staff() && !self.has_totp, ..caller }
    }
}

pub(super) struct Cache {
    sessions: quick_cache::sync::Cache<TokenHash, Cached>,
    started: Instant,
    trusted_until_ms: AtomicU64,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        let sessions = quick_cache::sync::Cache::new(capacity);
        Self { sessions, started: Instant::now(), trusted_until_ms: AtomicU64::new(0) }
    }

    pub fn get(&self, hash: TokenHash, now: Time) -> Option<Caller> {
        let trusted = (self.started.elapsed().as_millis() as u64) < self.trusted_until_ms.load(Ordering::Acquire);
        let cached = trusted.then(|| self.sessions.get(&hash))??;
        (now.timestamp() < i64::from(cached.slide_at)).then(|| cached.caller())
    }

    pub fn remove(&self, hash: TokenHash) {
        self.sessions.remove(&hash);
    }
}

pub(super) async fn serve(pool: Pool, clock: Clock, cache: Arc<Cache>, mut queue: mpsc::Receiver<Lookup>) {
    let mut batch = Vec::new();
    let mut poll_at = Instant::now();
    let mut polled = None;
    loop {
        if Instant::now() >= poll_at {
            polled = purge(&pool, &cache, polled).await.ok().or(polled);
            poll_at = Instant::now() + POLL_EVERY;
        }
        match timeout_at(poll_at, queue.recv_many(&mut batch, BATCH)).await {
            Err(_) => {}
            Ok(0) => return,
            Ok(_) => match find(&pool, &batch, clock.now()).await {
                Ok(found) => {
                    found.iter().for_each(|(hash, cached)| cache.sessions.insert(*hash, *cached));
                    for Lookup { hash, answer } in batch.drain(..) {
                        let _ = answer.send(found.get(&hash).map(Cached::caller));
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, tokens = batch.len(), "sessions could not be looked up");
                    batch.clear();
                }
            },
        }
    }
}

/// What the last poll saw.
#[derive(Clone, Copy, sqlx::FromRow)]
struct Poll {
    now: Time,
    restored_at: Option<Time>,
    #[sqlx(flatten)]
    head: Checkpoint,
}

#[derive(sqlx::FromRow)]
struct Changes {
    #[sqlx(flatten)]
    poll: Poll,
    same_history: bool,
    changed: Vec<[u8; 32]>,
}

/// Drops the sessions that changed since the last poll, or all of them if the database was restored.
async fn purge(pool: &Pool, cache: &Cache, last: Option<Poll>) -> Result<Poll> {
    let asked = cache.started.elapsed();
    let head = last.map(|last| last.head).unwrap_or_default();
    let changes = sqlx::query_as(include_str!("changes.sql")).bind(last.map(|last| last.now - OVERLAP));
    let Changes { poll, same_history, changed } =
        changes.bind(head.position).bind(head.commit_id).fetch_one(pool).timed().await?;
    let follows = |last: Poll| (poll.now - last.now).abs() <= LONGEST_SILENCE && poll.restored_at == last.restored_at;
    if !(same_history && last.is_some_and(follows)) {
        cache.sessions.clear();
    }
    changed.into_iter().for_each(|hash| cache.remove(TokenHash(hash)));
    cache.trusted_until_ms.store((asked + TRUST_FOR).as_millis() as u64, Ordering::Release);
    Ok(poll)
}

#[derive(sqlx::FromRow)]
struct Found {
    token_hash: [u8; 32],
    user_id: Uuid,
    role: Option<String>,
    has_phone: bool,
    has_totp: bool,
    expires_at: Time,
}

async fn find(pool: &Pool, batch: &[Lookup], now: Time) -> Result<HashMap<TokenHash, Cached>> {
    metrics::counter!("plaza_session_lookups_total").increment(1);
    let rows: Vec<Found> = sqlx::query_as(include_str!("lookup.sql"))
        .bind(batch.iter().map(|lookup| lookup.hash.0).collect::<Vec<_>>())
        .bind(now)
        .bind(now + IDLE_LIMIT - SLIDE_EVERY)
        .bind(now + IDLE_LIMIT)
        .fetch_all(pool)
        .timed()
        .await?;
    let found = rows.into_iter().map(|Found { token_hash, user_id, role, has_phone, has_totp, expires_at }| {
        let slide_at = u32::try_from((expires_at - IDLE_LIMIT + SLIDE_EVERY).timestamp()).unwrap_or(0);
        (
            TokenHash(token_hash),
            Cached { user_id: UserId(user_id), role: role.as_deref().map(super::role), has_phone, has_totp, slide_at },
        )
    });
    Ok(found.collect())
}
