//! A refill that is held up while its value changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join;
use plaza::features;
use plaza_cache::{Cache, CacheSettings, Row, Source, Stamp};
use plaza_domain::place::Place;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::subscription::Subscription;
use plaza_eventsourcing::{AnyEvent, Result, aggregates};
use plaza_projections::ReadModels;
use serde_json::json;
use sqlx::PgPool;
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::support::{TestApp, eventually};

#[derive(Default)]
struct Controls {
    loads: AtomicU32,
    scans: AtomicU32,
    /// Taken after reading, and before answering.
    gate: Mutex<()>,
}

/// Gives each place's version.
struct Versions(PgPool, Arc<ReadModel>, Arc<Controls>);

#[async_trait]
impl Source for Versions {
    type Key = Uuid;
    type Value = i64;

    const SPEC: Spec = Spec { name: "versions", version: 1, aggregates: aggregates![Place] };
    const FILTER: (usize, f64) = (2, 0.001);

    fn model(&self) -> &ReadModel {
        &self.1
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Uuid> {
        if let Some((id, _)) = event.of::<Place>() { Some(id.0) } else { None }
    }

    async fn load(&self, _: Option<i64>, keys: &[Uuid]) -> Result<(i64, Vec<Row<Self>>)> {
        let select = "SELECT live.position, changed, places.version FROM projection_generations live, places WHERE name = 'places' AND id = $1";
        let (at, changed, version) = sqlx::query_as(select).bind(keys[0]).fetch_one(&self.0).await?;
        self.2.loads.fetch_add(1, Ordering::SeqCst);
        drop(self.2.gate.lock().await);
        Ok((at, vec![Row { key: keys[0], changed, value: Some(version) }]))
    }

    async fn keys(&self, after: Option<&Uuid>) -> Result<Vec<(Uuid, Stamp)>> {
        let select = sqlx::query_as("SELECT id, changed, updated_at FROM places WHERE $1 IS NULL").bind(after);
        let rows = select.fetch_all(&self.0).await?;
        self.2.scans.fetch_add(rows.is_empty().into(), Ordering::SeqCst);
        Ok(rows.into_iter().map(|(id, position, at)| (id, Stamp::new(position, at))).collect())
    }
}

async fn node(app: &TestApp) -> (Arc<Cache<Versions>>, Arc<Controls>) {
    let stores = app.node.stores.clone();
    let clock = app.clock.clone();
    let controls = Arc::<Controls>::default();
    let source = Versions(
        app.database.clone(),
        features::all().on_read_models(&ReadModels::new(&stores)).read_models().to_vec().remove(0),
        controls.clone(),
    );
    let cache = Arc::new(Cache::new(source, stores.log.clone()));
    let running = cache.clone();
    let subscription = Subscription::new(features::all().on_log(stores.pool.clone()).reader());
    let settings = CacheSettings { entries: 100, lifetime: Duration::from_secs(300) };
    tokio::spawn(async move { running.run(&subscription, &stores.redis, &clock, settings).await });
    eventually("it knows all keys", async || controls.scans.load(Ordering::SeqCst) == 1).await;
    (cache, controls)
}

#[tokio::test]
async fn a_slow_refill_overwrites_nothing_newer_in_memory_or_in_redis() {
    let app = TestApp::start().await;
    let id: Uuid = app.place().await.parse().unwrap();
    let (slow, controls) = node(&app).await;
    let in_redis = async || {
        let script = "local key = redis.call('KEYS', '*:cache:versions:*')[1] return key and redis.call('GET', key)";
        app.redis::<Option<String>>(&["EVAL", script, "0"]).await
    };
    // A node does without a Redis that is slow, so on a busy machine it may take several.
    let on_new_node = async |seen| {
        let (new, controls) = node(&app).await;
        assert_eq!(new.find(seen, id).await.unwrap(), Some(2.into()));
        controls.loads.load(Ordering::SeqCst)
    };
    let held = controls.gate.lock().await;
    let overtake = async {
        eventually("it has read version 1", async || controls.loads.load(Ordering::SeqCst) == 1).await;
        let position = app.admin.patch(&format!("/v1/places/{id}"), json!({"name": "New"})).await.position();
        eventually("version 2 is in Redis", async || on_new_node(Some(position)).await == 0).await;
        let newer = in_redis().await.unwrap();
        drop(held);
        (position, newer)
    };

    let (stale, (position, newer)) = join(slow.find(None, id), overtake).await;

    assert_eq!(stale.unwrap(), Some(1.into()));
    assert_eq!(in_redis().await, Some(newer));
    assert_eq!(slow.find(Some(position), id).await.unwrap(), Some(2.into()));
    eventually("a new node reads it from Redis", async || on_new_node(None).await == 0).await;
}

#[tokio::test]
async fn the_bloom_filter_grows_and_never_hides_a_key() {
    let app = TestApp::start().await;
    let (cache, _) = node(&app).await;

    app.places((0..50).map(|id| json!({"id": id, "name": "Stall"}))).await;

    for place in app.anyone.list("/v1/places", 100).await {
        assert_eq!(cache.find(None, place["id"].as_str().unwrap().parse().unwrap()).await.unwrap(), Some(1.into()));
    }
}
