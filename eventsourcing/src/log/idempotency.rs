//! The first answers to requests that may be repeated.

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Append;
use crate::postgres::{self, Pool, Transaction};
use crate::{Result, Timed};

const KEPT_FOR: TimeDelta = TimeDelta::hours(24);

/// Hashes of a caller's `Idempotency-Key`, together with who they are, and of their request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Idempotency {
    pub key: Uuid,
    pub request: Uuid,
}

impl Idempotency {
    /// Hashes a key and a request. Make the key include who the caller is, so that two callers cannot collide.
    ///
    /// Anyone can compute these hashes. If a request is secret and easy to guess, use
    /// [`Site::digest`](crate::Site::digest) instead.
    pub fn new(key: impl AsRef<[u8]>, request: impl AsRef<[u8]>) -> Self {
        let hash = |bytes: &[u8]| {
            let mut hash = [0; 16];
            blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut hash);
            Uuid::from_bytes(hash)
        };
        Self { key: hash(key.as_ref()), request: hash(request.as_ref()) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NewIdempotencyRecord {
    pub idempotency: Idempotency,
    /// JSON, holding ids and states but nothing personal.
    pub answer: String,
    /// How many of the commit's events the answer had seen, its own included.
    pub events_before: i64,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct IdempotencyRecord {
    #[sqlx(flatten)]
    pub idempotency: Idempotency,
    pub answer: String,
    pub position: i64,
}

/// The receipts that exist for any of these keys.
pub async fn find(connection: &mut PgConnection, keys: &[Uuid]) -> Result<Vec<IdempotencyRecord>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let found = sqlx::query_as("SELECT key, request, answer, position FROM receipts WHERE key = ANY ($1)");
    found.bind(keys).fetch_all(connection).timed().await
}

/// What became of a change to something that stands beside the log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settled {
    /// Now or by an earlier request with the same key. With the id of what it changed, and the log's position then.
    Done(Uuid, i64),
    /// It found nothing to change.
    Refused(i64),
    KeyReused,
}

/// Ends the transaction of such a change, which commits only if it `changed` something and is no repeat.
pub async fn settle(
    mut transaction: Transaction,
    idempotency: Option<Idempotency>,
    changed: Option<Uuid>,
) -> Result<Settled> {
    let answer = || format!("\"{}\"", changed.unwrap_or_default());
    let idempotency_records = Vec::from_iter(idempotency.map(|idempotency| NewIdempotencyRecord {
        idempotency,
        answer: answer(),
        events_before: 0,
    }));
    let append = Append {
        unused_idempotency_keys: Vec::from_iter(idempotency.map(|sent| sent.key)),
        idempotency_records,
        ..Append::default()
    };
    let settled = match (append.execute(transaction.connection()).await?, changed) {
        (Some(position), Some(id)) => return transaction.commit().await.map(|()| Settled::Done(id, position)),
        (Some(position), None) => Settled::Refused(position),
        (None, _) => match find(transaction.connection(), &append.unused_idempotency_keys).await?.pop() {
            Some(first) if Some(first.idempotency) == idempotency => {
                Settled::Done(serde_json::from_str(&first.answer).unwrap_or_default(), first.position)
            }
            _ => Settled::KeyReused,
        },
    };
    transaction.rollback().await.map(|()| settled)
}

pub async fn delete_expired(pool: &Pool, now: DateTime<Utc>) -> Result<()> {
    let delete =
        "DELETE FROM receipts WHERE key = ANY (ARRAY(SELECT key FROM receipts WHERE stored_at < $1 LIMIT 10000))";
    postgres::delete_in_steps(pool, delete, now - KEPT_FOR).await
}
