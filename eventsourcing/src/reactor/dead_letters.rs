//! Work that is parked until a person has looked at it.

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use crate::log::idempotency::{self, Idempotency, Settled};
use crate::postgres::{Pool, Transaction};
use crate::{Result, Timed};

/// It names its event and holds no copy of it, so what is sealed there stays sealed.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct DeadLetter {
    pub id: Uuid,
    #[serde(skip)]
    pub number: i64,
    pub reactor: String,
    pub position: i64,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub event_type: String,
    pub attempts: i32,
    pub error: String,
    pub parked_at: DateTime<Utc>,
    /// The same aggregate's later work, which waits for this.
    pub waiting_behind: i64,
}

#[derive(Clone)]
pub struct DeadLetters(pub Pool);

impl DeadLetters {
    /// Oldest first, after a letter's `number`.
    pub async fn list(&self, after: i64, limit: i64) -> Result<Vec<DeadLetter>> {
        sqlx::query_as(include_str!("dead_letters.sql")).bind(after).bind(limit).fetch_all(&self.0).timed().await
    }

    /// Lets a worker try it again. If that fails too, it is parked again under the same id.
    pub async fn retry(&self, id: Uuid, idempotency: Option<Idempotency>) -> Result<Settled> {
        let mut transaction = Transaction::begin(&self.0).await?;
        let retry = sqlx::query("UPDATE reactor_work SET due_at = coalesce(due_at, 'epoch') WHERE id = $1").bind(id);
        let found = retry.execute(transaction.connection()).timed().await?.rows_affected() > 0;
        idempotency::settle(transaction, idempotency, found.then_some(id)).await
    }

    pub async fn get(&self, id: Uuid) -> Result<Option<DeadLetter>> {
        let number = sqlx::query_scalar("SELECT number FROM reactor_work WHERE id = $1").bind(id);
        let Some(number): Option<i64> = number.fetch_optional(&self.0).timed().await? else { return Ok(None) };
        Ok(self.list(number - 1, 1).await?.pop().filter(|letter| letter.id == id))
    }

    /// Lets a worker try again what one reactor has parked of one aggregate.
    pub async fn retry_of(&self, reactor: &str, aggregate_id: Uuid) -> Result<()> {
        let retry =
            "UPDATE reactor_work SET due_at = 'epoch' WHERE reactor = $1 AND aggregate_id = $2 AND due_at IS NULL";
        sqlx::query(retry).bind(reactor).bind(aggregate_id).execute(&self.0).timed().await.map(drop)
    }

    /// Gives how many there were.
    pub async fn retry_all(&self) -> Result<u64> {
        let retry = sqlx::query("UPDATE reactor_work SET due_at = 'epoch' WHERE due_at IS NULL");
        Ok(retry.execute(&self.0).timed().await?.rows_affected())
    }

    /// Gives the work up, and lets what waits behind it go on. False if there is no such dead letter.
    pub async fn discard(&self, id: Uuid) -> Result<bool> {
        let discard = sqlx::query("DELETE FROM reactor_work WHERE id = $1 AND due_at IS NULL").bind(id);
        Ok(discard.execute(&self.0).timed().await?.rows_affected() > 0)
    }
}
