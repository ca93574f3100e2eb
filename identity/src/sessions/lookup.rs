//! The cache of sessions, and the one task that both fills and purges it, so that the two cannot race.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chrono::TimeDelta;
use plaza_domain::time::Time;
use plaza_domain::{Caller, UserId};
use plaza_infra::{Clock, Result, Timed};
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::token::TokenHash;
use super::{IDLE_LIMIT, SLIDE_EVERY};
use crate::accounts;

const BATCH: usize = 1024;
const POLL_EVERY: Duration = Duration::from_millis(200);
/// A node that has not heard of sign-outs for this long asks Postgres about every token.
const TRUST_FOR: Duration = Duration::from_millis(950);
/// Polls overlap by more than a transaction can last, since a change may commit well after it was stamped.
const OVERLAP: TimeDelta = TimeDelta::seconds(30);
/// Changes are kept longer than this. After a longer silence, some may have been missed.
const LONGEST_SILENCE: TimeDelta = TimeDelta::minutes(30);

pub(super) struct Lookup {
    pub hash: TokenHash,
    /// Dropped without an answer if Postgres fails.
    pub answer: oneshot::Sender<Option<Caller>>,
}

#[derive(Clone, Copy)]
struct Cached {
    caller: Caller,
    /// When its expiry is next to be moved, in seconds since 1970.
    slide_at: u32,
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
        (now.timestamp() < i64::from(cached.slide_at)).then_some(cached.caller)
    }

    pub fn remove(&self, hash: TokenHash) {
        self.sessions.remove(&hash);
    }
}

pub(super) async fn serve(pool: PgPool, clock: Clock, cache: Arc<Cache>, mut queue: mpsc::Receiver<Lookup>) {
    let (mut batch, mut poll_at, mut polled) = (Vec::new(), Instant::now(), None);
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
                        let _ = answer.send(found.get(&hash).map(|cached| cached.caller));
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

/// Drops the sessions that changed since `last`, and gives the database's time.
async fn purge(pool: &PgPool, cache: &Cache, last: Option<Time>) -> Result<Time> {
    let asked = cache.started.elapsed();
    let changes = sqlx::query_as("SELECT now(), ARRAY(SELECT token_hash FROM session_changes WHERE changed_at > $1)");
    let (now, changed): (Time, Vec<[u8; 32]>) =
        changes.bind(last.map(|last| last - OVERLAP)).fetch_one(pool).timed().await?;
    if last.is_none_or(|last| (now - last).abs() > LONGEST_SILENCE) {
        cache.sessions.clear();
    }
    changed.into_iter().for_each(|hash| cache.remove(TokenHash(hash)));
    cache.trusted_until_ms.store((asked + TRUST_FOR).as_millis() as u64, Ordering::Release);
    Ok(now)
}

async fn find(pool: &PgPool, batch: &[Lookup], now: Time) -> Result<HashMap<TokenHash, Cached>> {
    metrics::counter!("plaza_session_lookups_total").increment(1);
    let rows: Vec<([u8; 32], Uuid, String, Time)> = sqlx::query_as(include_str!("lookup.sql"))
        .bind(batch.iter().map(|lookup| lookup.hash.0).collect::<Vec<_>>())
        .bind(now)
        .bind(now + IDLE_LIMIT - SLIDE_EVERY)
        .bind(now + IDLE_LIMIT)
        .fetch_all(pool)
        .timed()
        .await?;
    let found = rows.into_iter().map(|(hash, id, role, expires_at)| {
        let slide_at = u32::try_from((expires_at - IDLE_LIMIT + SLIDE_EVERY).timestamp()).unwrap_or(0);
        (TokenHash(hash), Cached { caller: Caller { id: UserId(id), role: accounts::role(&role) }, slide_at })
    });
    Ok(found.collect())
}
