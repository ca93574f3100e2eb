//! Read models of which each node has its own copy.
//!
//! Each node reports its progress to Postgres, and fetches from there the requests of `replay` and `verify`.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use sqlx::types::Json;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Progress, Projection, keep_current, rebuild};
use crate::postgres::Pool;
use crate::subscription::{Reader, Subscription};
use crate::{Differences, Error, Result, Timed, faults, retry};

const REPORT_EVERY: Duration = Duration::from_millis(500);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(100);
const LEAVE_WITHIN: Duration = Duration::from_secs(1);
/// A node that has not reported for 5 seconds counts as stopped.
const RUNNING: &str = "seen_at > now() - interval '5 seconds'";

/// The state of one read model on one node, as the node last reported it.
#[derive(Debug, sqlx::FromRow)]
pub struct NodeModel {
    /// The name of the read model.
    pub name: String,
    /// The address that the node serves on.
    pub node: String,
    /// The position of the live generation, if there is one.
    pub position: Option<i64>,
    /// The position of the next generation, if a rebuild has begun.
    pub rebuilt_to: Option<i64>,
}

/// The address of each node, with the result of the request on that node.
pub type Answers<T> = Vec<(String, Result<T, String>)>;

/// Returns the read models of all running nodes, ordered by name and then by node.
pub async fn all(pool: &Pool) -> Result<Vec<NodeModel>> {
    let select = format!("SELECT * FROM node_models WHERE {RUNNING} ORDER BY name, node");
    sqlx::query_as(&select).fetch_all(pool).timed().await
}

/// Asks every running node to rebuild its copy of a read model, and waits. Each node answers with the position at which
/// it switched to the new generation.
pub async fn replay(pool: &Pool, name: &str, progress: Progress<'_>) -> Result<Answers<i64>> {
    ask(pool, name, "replay", progress).await
}

/// Asks every running node to compare its copy of a read model with a fresh rebuild, and waits for the answers.
pub async fn verify(pool: &Pool, name: &str, progress: Progress<'_>) -> Result<Answers<Differences>> {
    ask(pool, name, "verify", progress).await
}

/// A node that stops before it answers is left out of the result.
async fn ask<T>(pool: &Pool, name: &str, task: &str, progress: Progress<'_>) -> Result<Answers<T>>
where
    T: DeserializeOwned + Send + Unpin + 'static,
{
    let insert = format!(
        "INSERT INTO node_tasks SELECT gen_random_uuid(), id, $2 FROM node_models WHERE name = $1 AND {RUNNING} RETURNING id"
    );
    let ids: Vec<Uuid> = sqlx::query_scalar(&insert).bind(name).bind(task).fetch_all(pool).timed().await?;
    // A node that is busy with its task may report late.
    let select = "SELECT node, answer, done, total FROM node_tasks JOIN node_models ON node_models.id = model
         WHERE node_tasks.id = ANY ($1) AND (answer IS NOT NULL OR seen_at > now() - interval '15 seconds')
         ORDER BY node";
    loop {
        let rows = sqlx::query_as::<_, (String, Option<Json<Result<T, String>>>, i64, i64)>(select);
        let rows = rows.bind(&ids).fetch_all(pool).timed().await?;
        let Some(slowest) = rows.iter().filter(|row| row.1.is_none()).min_by_key(|row| row.2) else {
            if rows.len() < ids.len() {
                tracing::warn!(name, nodes = ids.len() - rows.len(), "some nodes stopped before they had answered");
            }
            sqlx::query("DELETE FROM node_tasks WHERE id = ANY ($1)").bind(&ids).execute(pool).timed().await?;
            return Ok(rows.into_iter().filter_map(|(node, answer, ..)| Some((node, answer?.0))).collect());
        };
        progress(slowest.2, slowest.3);
        sleep(LOOK_EVERY).await;
    }
}

/// Deletes the rows of nodes that have not reported for an hour, such as nodes that were killed.
pub async fn tidy(pool: &Pool) -> Result<()> {
    sqlx::query("DELETE FROM node_models WHERE seen_at < now() - interval '1 hour'")
        .execute(pool)
        .timed()
        .await
        .map(drop)
}

/// Keeps this node's copy of a read model current, reports its progress, and carries out the requests to rebuild or
/// verify it, until `stop` is cancelled.
pub async fn host(projection: &dyn Projection, subscription: &Subscription, node: &str, stop: CancellationToken) {
    let namespace = subscription.reader().log.namespace();
    let (task, done, total) = Default::default();
    let host = Host { id: Uuid::now_v7(), node, projection, reader: subscription.reader(), task, done, total };
    let report = retry::forever(namespace, "reporting", || host.report());
    let work = retry::forever(namespace, "tasks", || host.work());
    let sweep = retry::forever(namespace, "sweeping", || sleep(SWEEP_EVERY).then(|()| projection.sweep()));
    stop.run_until_cancelled(async { tokio::join!(keep_current(projection, subscription), report, work, sweep) }).await;
    let leave = sqlx::query("DELETE FROM node_models WHERE id = $1").bind(host.id);
    let _ = leave.execute(&host.reader.log.pool).within(LEAVE_WITHIN).await;
}

struct Host<'a> {
    id: Uuid,
    node: &'a str,
    projection: &'a dyn Projection,
    reader: &'a Reader,
    /// The task that was waiting at the last report, if any.
    task: watch::Sender<Option<(Uuid, String)>>,
    done: AtomicI64,
    total: AtomicI64,
}

impl Host<'_> {
    async fn report(&self) -> Result<()> {
        let generations = self.projection.generations().await.unwrap_or_default();
        let [position, rebuilt_to] = [generations.live, generations.next].map(|it| Some(it?.checkpoint.position));
        let [done, total] = [&self.done, &self.total].map(|number| number.load(Ordering::Relaxed));
        let report = sqlx::query_as(
            "WITH reported AS (
                 INSERT INTO node_models VALUES ($1, $2, $3, $4, $5, $6, $7, now())
                 ON CONFLICT (id) DO UPDATE SET position = $4, rebuilt_to = $5, done = $6, total = $7, seen_at = now()
             )
             SELECT id, task FROM node_tasks WHERE model = $1 AND answer IS NULL ORDER BY id LIMIT 1",
        );
        let report = report.bind(self.id).bind(self.projection.spec().name).bind(self.node).bind(position);
        let task = report.bind(rebuilt_to).bind(done).bind(total).fetch_optional(&self.reader.log.pool).timed().await?;
        self.task.send_if_modified(|last| std::mem::replace(last, task) != *last);
        sleep(REPORT_EVERY).await;
        Ok(())
    }

    async fn work(&self) -> Result<()> {
        let mut tasks = self.task.subscribe();
        let waiting = tasks.wait_for(Option::is_some).await.ok().and_then(|task| task.clone());
        let Some((id, task)) = waiting else { return Ok(()) };
        let progress =
            |done, total| _ = (self.done.store(done, Ordering::Relaxed), self.total.store(total, Ordering::Relaxed));
        let answer = match task.as_str() {
            "replay" => {
                rebuild(self.projection, self.reader, &progress).await.map(|position| serde_json::json!(position))
            }
            "verify" => self.differences(&progress).await.map(|found| serde_json::json!(found)),
            _ => Err(Error::Unusable(format!("this node's release cannot {task}"))),
        };
        progress(0, 0);
        let update = sqlx::query("UPDATE node_tasks SET answer = $2::json WHERE id = $1").bind(id);
        update.bind(Json(answer.map_err(|error| error.to_string()))).execute(&self.reader.log.pool).timed().await?;
        let _ = tasks.changed().await;
        Ok(())
    }

    /// Waits for a first build, unless that is failing.
    async fn differences(&self, progress: Progress<'_>) -> Result<Differences> {
        loop {
            match self.projection.differences(self.reader, progress).await {
                Err(Error::Building)
                    if !faults::current(&self.reader.log.pool).await?.contains_key(self.projection.spec().name) =>
                {
                    sleep(REPORT_EVERY).await;
                }
                found => return found,
            }
        }
    }
}
