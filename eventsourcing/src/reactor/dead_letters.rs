//! Dead letters: tasks of reactors that kept failing, and that wait for an operator.

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use crate::log::idempotency::{self, Idempotency, Settled};
use crate::postgres::{Pool, Transaction};
use crate::{Result, Timed};

/// A task that kept failing. It refers to its event and holds no copy, so encrypted data in the event stays encrypted.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct DeadLetter {
    /// The id of the task.
    pub id: Uuid,
    /// The task's place in the list, for paging with [`DeadLetters::list`].
    #[serde(skip)]
    pub number: i64,
    /// The name of the reactor.
    pub reactor: String,
    /// The position of the event.
    pub position: i64,
    /// The type of the event's aggregate.
    pub aggregate_type: String,
    /// The id of the event's aggregate.
    pub aggregate_id: Uuid,
    /// The name of the event's type.
    pub event_type: String,
    /// How often the task has failed, not counting outages.
    pub attempts: i32,
    /// The task's last error.
    pub error: String,
    /// When the task became a dead letter.
    pub parked_at: DateTime<Utc>,
    /// How many later tasks of the same reactor and aggregate wait for this task.
    pub waiting_behind: i64,
}

/// Lists, retries and discards the dead letters of all reactors, through the pool that it holds.
#[derive(Clone)]
pub struct DeadLetters(pub Pool);

impl DeadLetters {
    /// Returns up to `limit` dead letters whose `number` is greater than `after`, oldest first.
    pub async fn list(&self, after: i64, limit: i64) -> Result<Vec<DeadLetter>> {
        sqlx::query_as(include_str!("dead_letters.sql")).bind(after).bind(limit).fetch_all(&self.0).timed().await
    }

    /// Lets a worker try a dead letter again. If the task fails again, it becomes a dead letter with the same id.
    pub async fn retry(&self, id: Uuid, idempotency: Option<Idempotency>) -> Result<Settled> {
        let mut transaction = Transaction::begin(&self.0).await?;
        let retry = sqlx::query("UPDATE reactor_work SET due_at = coalesce(due_at, 'epoch') WHERE id = $1").bind(id);
        let found = retry.execute(transaction.connection()).timed().await?.rows_affected() > 0;
        idempotency::settle(transaction, idempotency, found.then_some(id)).await
    }

    /// Returns the dead letter with this id, if there is one.
    pub async fn get(&self, id: Uuid) -> Result<Option<DeadLetter>> {
        let number = sqlx::query_scalar("SELECT number FROM reactor_work WHERE id = $1").bind(id);
        let Some(number): Option<i64> = number.fetch_optional(&self.0).timed().await? else { return Ok(None) };
        Ok(self.list(number - 1, 1).await?.pop().filter(|letter| letter.id == id))
    }

    /// Lets a worker try again the dead letters that one reactor has for one aggregate.
    pub async fn retry_of(&self, reactor: &str, aggregate_id: Uuid) -> Result<()> {
        let retry =
            "UPDATE reactor_work SET due_at = 'epoch' WHERE reactor = $1 AND aggregate_id = $2 AND due_at IS NULL";
        sqlx::query(retry).bind(reactor).bind(aggregate_id).execute(&self.0).timed().await.map(drop)
    }

    /// Lets a worker try all dead letters again, and returns how many there were.
    pub async fn retry_all(&self) -> Result<u64> {
        let retry = sqlx::query("UPDATE reactor_work SET due_at = 'epoch' WHERE due_at IS NULL");
        Ok(retry.execute(&self.0).timed().await?.rows_affected())
    }

    /// Deletes a dead letter, so that the tasks behind it can run. It returns false if there is no such dead letter.
    pub async fn discard(&self, id: Uuid) -> Result<bool> {
        let discard = sqlx::query("DELETE FROM reactor_work WHERE id = $1 AND due_at IS NULL").bind(id);
        Ok(discard.execute(&self.0).timed().await?.rows_affected() > 0)
    }
}
