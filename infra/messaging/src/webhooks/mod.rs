//! Webhooks, following the Standard Webhooks specification.
//!
//! Each endpoint has its own position in the log, from which a bounded number of deliveries is queued. The remaining
//! events wait in the log. So an endpoint that is down uses no memory, does not delay other endpoints, and misses
//! nothing.

mod address;
mod dispatcher;

use chrono::{DateTime, TimeDelta, Utc};
use plaza_eventsourcing::log::idempotency::{self, Idempotency, Settled};
use plaza_eventsourcing::postgres::{self, Pool, Transaction};
use plaza_eventsourcing::{Clock, Result, Timed};
use plaza_secrets::signature;
use serde::{Deserialize, Serialize};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use uuid::Uuid;

pub use address::Guard;
pub use dispatcher::Dispatcher;

pub const MAX_WEBHOOKS: i64 = 100;
const OLD_SECRET_SIGNS_FOR: TimeDelta = TimeDelta::hours(24);
const LOG_KEPT_FOR: TimeDelta = TimeDelta::days(30);

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub number: i64,
    pub url: String,
    pub event_types: Vec<String>,
    pub place_id: Option<Uuid>,
    pub secret: String,
    old_secret: Option<String>,
    old_secret_until: Option<DateTime<Utc>>,
    pub disabled: Option<String>,
    pub position: i64,
    pub succeeded_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Default)]
pub struct WebhookChange {
    pub url: Option<String>,
    pub event_types: Option<Vec<String>>,
    pub enabled: Option<bool>,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Delivery {
    pub id: Uuid,
    pub position: i64,
    pub event_type: String,
    pub status: String,
    pub due_at: Option<DateTime<Utc>>,
    #[sqlx(json)]
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub at: DateTime<Utc>,
    pub ms: u64,
    pub status: Option<u16>,
    /// Why there was no response, or the start of the body of a response that was not a success.
    pub error: Option<String>,
}

#[derive(Clone)]
pub struct Webhooks {
    pub pool: Pool,
    pub clock: Clock,
}

impl Webhooks {
    /// Creates a webhook, which gets the events from now on. This is refused if there are too many webhooks.
    pub async fn create(
        &self,
        key: Option<Idempotency>,
        url: &str,
        event_types: &[String],
        place: Option<Uuid>,
    ) -> Result<Settled> {
        let insert = sqlx::query(
            "INSERT INTO webhooks (id, url, event_types, place_id, secret, created_at, position)
             SELECT $1, $2, $3, $4, $5, $6, log_head()
             WHERE (SELECT count(*) FROM webhooks) < $7",
        );
        let id = Uuid::now_v7();
        let insert = insert.bind(id).bind(url).bind(event_types).bind(place).bind(signature::new_secret());
        self.write(key, id, insert.bind(self.clock.now()).bind(MAX_WEBHOOKS)).await
    }

    /// Changes a webhook if `is_expected` accepts it as it is now.
    pub async fn change(
        &self,
        key: Option<Idempotency>,
        id: Uuid,
        change: WebhookChange,
        is_expected: impl FnOnce(&Webhook) -> bool,
    ) -> Result<Settled> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let select = sqlx::query_as("SELECT * FROM webhooks WHERE id = $1 FOR NO KEY UPDATE").bind(id);
        let present: Option<Webhook> = select.fetch_optional(transaction.connection()).timed().await?;
        if !present.as_ref().is_some_and(is_expected) {
            return idempotency::settle(transaction, key, None).await;
        }
        let update = sqlx::query(
            "UPDATE webhooks SET url = coalesce($2, url), event_types = coalesce($3, event_types), quiet_until = 'epoch',
                 disabled = CASE WHEN $4 THEN NULL WHEN NOT $4 THEN 'an admin switched it off' ELSE disabled END
             WHERE id = $1",
        );
        let update = update.bind(id).bind(change.url).bind(change.event_types).bind(change.enabled);
        update.execute(transaction.connection()).timed().await?;
        idempotency::settle(transaction, key, Some(id)).await
    }

    pub async fn replace_secret(&self, key: Option<Idempotency>, id: Uuid) -> Result<Settled> {
        let update =
            sqlx::query("UPDATE webhooks SET old_secret = secret, secret = $2, old_secret_until = $3 WHERE id = $1");
        self.write(key, id, update.bind(id).bind(signature::new_secret()).bind(self.clock.now() + OLD_SECRET_SIGNS_FOR))
            .await
    }

    pub async fn delete(&self, key: Option<Idempotency>, id: Uuid) -> Result<Settled> {
        self.write(key, id, sqlx::query("DELETE FROM webhooks WHERE id = $1").bind(id)).await
    }

    /// Queues one delivery again. Without `delivery`, it queues all deliveries that have not succeeded.
    pub async fn redeliver(&self, key: Option<Idempotency>, id: Uuid, delivery: Option<Uuid>) -> Result<Settled> {
        let update = sqlx::query(
            "WITH queued AS (
                 UPDATE webhook_deliveries SET status = 'pending', due_at = $3, queued_at = $3, failures = 0
                 WHERE webhook_id = $1 AND (id = $2 OR $2 IS NULL AND status <> 'delivered') RETURNING id
             )
             UPDATE webhooks SET quiet_until = 'epoch' WHERE id = $1 AND ($2 IS NULL OR EXISTS (TABLE queued))",
        );
        self.write(key, id, update.bind(id).bind(delivery).bind(self.clock.now())).await
    }

    async fn write(
        &self,
        key: Option<Idempotency>,
        id: Uuid,
        query: Query<'_, Postgres, PgArguments>,
    ) -> Result<Settled> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let is_changed = query.execute(transaction.connection()).timed().await?.rows_affected() > 0;
        idempotency::settle(transaction, key, is_changed.then_some(id)).await
    }

    pub async fn get(&self, id: Uuid) -> Result<Option<Webhook>> {
        sqlx::query_as("SELECT * FROM webhooks WHERE id = $1").bind(id).fetch_optional(&self.pool).timed().await
    }

    /// Lists the webhooks whose `number` is greater than `after`, oldest first.
    pub async fn list(&self, after: i64, limit: i64) -> Result<Vec<Webhook>> {
        let select = sqlx::query_as("SELECT * FROM webhooks WHERE number > $1 ORDER BY number LIMIT $2");
        select.bind(after).bind(limit).fetch_all(&self.pool).timed().await
    }

    /// Lists a webhook's deliveries before a position, newest first.
    pub async fn deliveries(&self, id: Uuid, status: Option<&str>, before: i64, limit: i64) -> Result<Vec<Delivery>> {
        let select = sqlx::query_as(
            "SELECT deliveries.*, aggregate_type || '.' || event_type AS event_type
             FROM webhook_deliveries deliveries, event_at(deliveries.position)
             WHERE webhook_id = $1 AND ($2::text IS NULL OR status = $2) AND deliveries.position < $3
             ORDER BY deliveries.position DESC LIMIT $4",
        );
        select.bind(id).bind(status).bind(before).bind(limit).fetch_all(&self.pool).timed().await
    }

    pub async fn delete_old_deliveries(&self) -> Result<()> {
        let delete = "DELETE FROM webhook_deliveries WHERE id = ANY (ARRAY(
                          SELECT id FROM webhook_deliveries WHERE due_at IS NULL AND queued_at < $1 LIMIT 10000))";
        postgres::delete_in_steps(&self.pool, delete, self.clock.now() - LOG_KEPT_FOR).await
    }
}

/// Moves every webhook past imported events, so that no endpoint gets events again that the original site has
/// delivered.
pub const AFTER_IMPORT: &str = "UPDATE webhooks SET position = log_head()";
