//! Delivers webhooks. Each endpoint that has work gets a task of its own.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::FutureExt;
use futures_util::future::join_all;
use plaza_eventsourcing::effects::RestoreDetector;
use plaza_eventsourcing::log::{Log, StoredEvent};
use plaza_eventsourcing::{Error, Result, Timed, faults, shortened};
use plaza_http::Answer;
use plaza_secrets::signature::Secrets;
use reqwest::header::RETRY_AFTER;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::types::Json;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::{Attempt, Guard, Webhook, Webhooks};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const ANSWER_WITHIN: Duration = Duration::from_secs(20);
const AT_ONCE: i64 = 16;
const EVENTS_PER_STEP: i64 = 5000;
const MAX_WAITING: i64 = 5000;
/// The retry delays of the Standard Webhooks specification. They add up to over three days.
const DELAYS_SECS: [i64; 9] = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
/// The pause for an endpoint that is overloaded and does not say for how long.
const USUAL_PAUSE: TimeDelta = TimeDelta::seconds(5);
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(1);

pub struct Dispatcher {
    webhooks: Webhooks,
    guard: Guard,
    restore_detector: RestoreDetector,
    http: OnceLock<Result<reqwest::Client, String>>,
}

#[derive(Serialize)]
struct Message<'a> {
    r#type: String,
    timestamp: DateTime<Utc>,
    position: i64,
    aggregate_id: Uuid,
    version: &'a str,
    actor: &'a str,
    data: &'a RawValue,
}

impl Dispatcher {
    pub const NAME: &str = "webhooks";

    pub fn new(webhooks: Webhooks, guard: Guard, restore_detector: RestoreDetector) -> Arc<Self> {
        Arc::new(Self { webhooks, guard, restore_detector, http: OnceLock::new() })
    }

    pub async fn run(self: Arc<Self>) {
        faults::retry_and_report(&self.webhooks.pool, Self::NAME, || self.clone().deal()).await;
    }

    async fn deal(self: Arc<Self>) -> Result<()> {
        let mut running = JoinSet::new();
        let mut busy = HashSet::new();
        loop {
            let with_work = sqlx::query_as(
                "SELECT * FROM webhooks WHERE disabled IS NULL AND quiet_until <= $1 AND id <> ALL ($2)
                 AND (position < log_head()
                      OR EXISTS (SELECT FROM webhook_deliveries WHERE webhook_id = webhooks.id AND due_at <= $1))",
            );
            let with_work = with_work.bind(self.webhooks.clock.now()).bind(Vec::from_iter(&busy));
            let with_work: Vec<Webhook> = with_work.fetch_all(&self.webhooks.pool).timed().await?;
            if !with_work.is_empty() && self.restore_detector.allow_effects().await? {
                for webhook in with_work {
                    let id = webhook.id;
                    busy.insert(id);
                    running.spawn(self.clone().round(webhook).map(move |result| (id, result)));
                }
            }
            let first = tokio::select! {
                Some(ended) = running.join_next() => Some(ended),
                () = tokio::time::sleep(LOOK_EVERY) => None,
            };
            for ended in first.into_iter().chain(std::iter::from_fn(|| running.try_join_next())) {
                let (id, result) = ended.map_err(|error| Error::Unusable(error.to_string()))?;
                busy.remove(&id);
                result?;
            }
        }
    }

    async fn round(self: Arc<Self>, webhook: Webhook) -> Result<()> {
        let pool = &self.webhooks.pool;
        let now = self.webhooks.clock.now();
        let queue = sqlx::query(include_str!("queue.sql")).bind(webhook.id).bind(now);
        queue.bind(EVENTS_PER_STEP).bind(MAX_WAITING).execute(pool).timed().await?;
        let due = sqlx::query_as(
            "SELECT id, position, failures FROM webhook_deliveries WHERE webhook_id = $1 AND due_at <= $2
             ORDER BY due_at, position LIMIT $3",
        );
        let due: Vec<(Uuid, i64, i32)> = due.bind(webhook.id).bind(now).bind(AT_ONCE).fetch_all(pool).timed().await?;
        if due.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
            return Ok(());
        }
        let events =
            Log::new(pool.clone()).events_at(&Vec::from_iter(due.iter().map(|(_, position, _)| *position))).await?;
        let event = |position: i64| events.iter().find(|event| event.position == position);
        let tried = join_all(due.iter().map(|(_, position, _)| self.attempt(&webhook, event(*position)))).await;

        let now = self.webhooks.clock.now();
        let outcomes = due.iter().zip(&tried).map(|((.., failures), (attempt, _))| outcome(attempt, *failures, now));
        let (statuses, due_ats): (Vec<_>, Vec<_>) = outcomes.unzip();
        statuses
            .iter()
            .for_each(|status| metrics::counter!("plaza_webhook_attempts_total", "status" => *status).increment(1));
        sqlx::query(include_str!("record.sql"))
            .bind(webhook.id)
            .bind(now)
            .bind(Vec::from_iter(due.iter().map(|(id, ..)| id)))
            .bind(statuses)
            .bind(due_ats)
            .bind(Vec::from_iter(tried.iter().map(|(attempt, _)| Json(attempt))))
            .bind(tried.iter().filter_map(|(_, pause)| Some(now + (*pause)?)).max())
            .bind(tried.iter().any(|(attempt, _)| attempt.status == Some(410)))
            .execute(pool)
            .timed()
            .await
            .map(drop)
    }

    /// Makes one attempt at a delivery. It also returns the pause that the endpoint asks for, if any.
    async fn attempt(&self, webhook: &Webhook, event: Option<&StoredEvent>) -> (Attempt, Option<TimeDelta>) {
        let at = self.webhooks.clock.now();
        let started = Instant::now();
        let answer = self.send(webhook, event, at).await;
        let (status, error) = match &answer {
            Ok(Answer { status, .. }) if status.is_success() => (Some(status.as_u16()), None),
            Ok(Answer { status, body, .. }) => {
                (Some(status.as_u16()), Some(String::from_utf8_lossy(body).into_owned()))
            }
            Err(cause) => (None, Some(cause.clone())),
        };
        let error = error.map(|error| shortened(error).replace('\0', ""));
        (
            Attempt { at, ms: started.elapsed().as_millis() as u64, status, error },
            answer.ok().and_then(|answer| pause(&answer, at)),
        )
    }

    async fn send(&self, webhook: &Webhook, event: Option<&StoredEvent>, now: DateTime<Utc>) -> Result<Answer, String> {
        let event = event.ok_or("the log no longer has this event")?;
        let url = self.guard.parse(&webhook.url).map_err(|reason| format!("it {reason}"))?;
        let message = Message {
            r#type: format!("{}.{}", event.aggregate_type, event.event_type),
            timestamp: event.recorded_at,
            position: event.position,
            aggregate_id: event.aggregate_id,
            version: &event.event_version,
            actor: &event.metadata.actor,
            data: serde_json::from_str(&event.payload).map_err(|error| error.to_string())?,
        };
        let old = webhook.old_secret.as_deref().filter(|_| webhook.old_secret_until > Some(now)).unwrap_or_default();
        let secrets: Secrets = format!("{} {old}", webhook.secret).parse()?;
        // No proxy is used, because a proxy would resolve the name itself and bypass the guard.
        let http = self.http.get_or_init(|| {
            plaza_http::builder(ANSWER_WITHIN)
                .no_proxy()
                .dns_resolver(self.guard.clone())
                .build()
                .map_err(plaza_http::cause)
        });
        let id = format!("evt_{}_{}", event.position, event.commit_id.simple());
        let body = serde_json::to_vec(&message).unwrap_or_default();
        plaza_http::send(secrets.sign(http.clone()?.post(url), &id, now, body), 1024).await
    }
}

/// The delivery's status, and when it is next due.
fn outcome(attempt: &Attempt, failures: i32, now: DateTime<Utc>) -> (&'static str, Option<DateTime<Utc>>) {
    match (&attempt.error, DELAYS_SECS.get(failures as usize)) {
        (None, _) => ("delivered", None),
        (_, Some(secs)) => ("pending", Some(now + TimeDelta::milliseconds(secs * rand::random_range(1000..1100)))),
        (_, None) => ("failed", None),
    }
}

fn pause(answer: &Answer, now: DateTime<Utc>) -> Option<TimeDelta> {
    let asked = answer.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|value| {
        let until = || Some(DateTime::parse_from_rfc2822(value).ok()?.to_utc() - now);
        value.parse().ok().and_then(TimeDelta::try_seconds).or_else(until)
    });
    let is_overloaded = [429, 502, 503, 504].contains(&answer.status.as_u16());
    is_overloaded.then(|| asked.unwrap_or(USUAL_PAUSE).clamp(TimeDelta::zero(), LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use reqwest::StatusCode;
    use reqwest::header::HeaderMap;

    use super::*;

    #[test]
    fn an_endpoint_gets_a_pause_of_an_hour_at_most() {
        let granted = |asked: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, asked.parse().unwrap())]);
            let answer = Answer { status: StatusCode::TOO_MANY_REQUESTS, headers, body: Vec::new() };
            pause(&answer, DateTime::UNIX_EPOCH).unwrap().num_seconds()
        };

        assert_eq!(["3599", "3601"].map(granted), [3599, 3600]);
    }
}
