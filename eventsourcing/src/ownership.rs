//! Keeps a site from using a Redis, a NATS or a folder that another database is using.
//!
//! A copy of a site has the same id and secret as the original, so those cannot tell the two apart. A row that was just
//! written can. Each node renews its own row in Postgres every second, and then announces its id in Redis and on NATS.
//! A node that is announced there, but has no recent row in this database, runs on another database.
//!
//! When all nodes of that database have stopped, or the database is lost, their announcements expire. A recovered site
//! then takes over simply by starting.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use redis::AsyncCommands;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::nats::Bus;
use crate::postgres::{Pool, WriteHealth};
use crate::{Breaker, Error, Redis, Result, Site, Timed, lease};

const KEY: &str = "node";
const RENEW_EVERY: Duration = Duration::from_secs(1);
const NAMED_FOR: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const ASK_WITHIN: Duration = Duration::from_secs(3);
const COMPLAIN_EVERY: Duration = Duration::from_secs(5);

fn used_by_another_database(pool: &Pool, server: &str) -> Error {
    let setting = pool.namespace().instance_setting();
    Error::Unusable(format!(
        "this {server} is in use by running nodes of another database. If this site is a copy or a second site, give it \
         a {setting} of its own, such as staging, or a {server} of its own. If it replaces that database, stop \
         those nodes, and it takes over when it starts"
    ))
}

async fn is_own(pool: &Pool, node: Uuid) -> Result<bool> {
    if node.is_nil() {
        return lease::any_held(pool).await;
    }
    let select = "SELECT EXISTS (SELECT FROM running_nodes WHERE id = $1 AND seen_at > now() - interval '10 seconds')";
    sqlx::query_scalar(select).bind(node).fetch_one(pool).timed().await
}

/// Fails if a node of another database is running. It waits long enough for the announcement of a stopped node to
/// expire.
async fn require_no_stranger<F>(pool: &Pool, refusal: Error, some_node: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<Option<Uuid>>> + Send,
{
    let deadline = Instant::now() + NAMED_FOR + RENEW_EVERY;
    while let Some(node) = some_node().within(ASK_WITHIN).await? {
        if is_own(pool, node).await? {
            break;
        }
        if Instant::now() > deadline {
            return Err(refusal);
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}

/// Checks that no node of another database is using this site's keys in Redis.
///
/// After any error, Redis counts as down until this function is called again and succeeds. A temporary error means that
/// a server did not answer.
pub async fn claim_redis(pool: &Pool, redis: &Redis) -> Result<()> {
    let some_node = || async { Ok(redis.peek(KEY).await?.and_then(|node| node.parse().ok())) };
    let claimed = require_no_stranger(pool, used_by_another_database(pool, "Redis"), some_node).await;
    redis.breaker.set_barred(claimed.is_err());
    claimed
}

/// Does for NATS what [`claim_redis`] does for Redis. The stream of another site is refused even while that site is
/// stopped.
pub async fn claim_nats(pool: &Pool, bus: &Bus, site: &Site) -> Result<()> {
    let claim = async {
        require_no_stranger(pool, used_by_another_database(pool, "NATS"), || bus.some_node()).await?;
        let owner = bus.stream_owner().within(ASK_WITHIN).await?;
        owner.filter(|owner| *owner != site.id).map_or(Ok(()), |owner| Err(bus.stream_of_another_site(owner)))
    };
    let claimed = claim.await;
    bus.breaker.set_barred(claimed.is_err());
    claimed
}

/// Refuses a folder in which nodes of another database of the same site are running. They would share its files.
pub async fn claim_folder(pool: &Pool, dir: &Path, site_id: Uuid) -> Result<()> {
    let refusal = Error::Unusable(format!(
        "the folder {} is in use by running nodes of another database of this site. If this is a copy, give it a \
         folder of its own. If it replaces that database, stop those nodes",
        dir.display()
    ));
    require_no_stranger(pool, refusal, || async { Ok(some_node_in(&marks(dir, site_id))) }).await
}

/// Returns the folder in which each running node holds a lock on a file that is named after the node's id.
fn marks(dir: &Path, site_id: Uuid) -> PathBuf {
    dir.join("nodes").join(site_id.to_string())
}

/// Returns the id of any running node in the folder. On the way, it removes the files of nodes that have stopped.
fn some_node_in(marks: &Path) -> Option<Uuid> {
    fs::read_dir(marks).ok()?.flatten().find_map(|entry| {
        let node = entry.file_name().to_str()?.parse().ok()?;
        match File::open(entry.path()).ok()?.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Some(node),
            _ => fs::remove_file(entry.path()).ok().and(None),
        }
    })
}

/// The file gets its name only once it is locked, so that it is never mistaken for the file of a stopped node.
fn mark(marks: &Path, node: Uuid) -> std::io::Result<File> {
    fs::create_dir_all(marks)?;
    let draft = marks.join(format!("{node}.new"));
    let file = File::create(&draft)?;
    file.lock()?;
    fs::rename(draft, marks.join(node.to_string()))?;
    Ok(file)
}

/// Turns the result of a claim into a success if the claim failed only because a server is down.
pub fn unless_down(claimed: Result<()>) -> Result<()> {
    claimed.or_else(|error| if error.is_temporary() { Ok(()) } else { Err(error) })
}

/// Deletes the stream of another site and these queues, unless that site is running. It returns the id of that site, if
/// anything was deleted.
///
/// If `only` is given, the stream is deleted only if it belongs to the site with that id.
pub async fn take_over(
    pool: &Pool,
    bus: &Bus,
    site: &Site,
    queues: &[&str],
    only: Option<Uuid>,
) -> Result<Option<Uuid>> {
    require_no_stranger(pool, used_by_another_database(pool, "NATS"), || bus.some_node()).await?;
    let owner =
        bus.stream_owner().timed().await?.filter(|owner| *owner != site.id && only.is_none_or(|it| it == *owner));
    if owner.is_some() {
        bus.delete_streams(queues).timed().await?;
    }
    Ok(owner)
}

/// Announces that one node is running, so that nodes of other databases stay away from its servers and its folder.
pub struct Presence {
    id: Uuid,
    pool: Pool,
    redis: Redis,
    bus: Bus,
    site: Site,
    health: WriteHealth,
    renewed_at: watch::Sender<Option<Instant>>,
}

impl Presence {
    /// Returns the presence of a node with a new id. `health` is told when Postgres refuses the node's writes.
    pub fn new(pool: Pool, redis: Redis, bus: Bus, site: Site, health: WriteHealth) -> Self {
        Self { id: Uuid::new_v4(), pool, redis, bus, site, health, renewed_at: watch::Sender::new(None) }
    }

    /// Announces this node in Redis, on NATS and in its folder, for as long as the future runs. A server whose claim
    /// has failed is first claimed again.
    pub async fn run(&self, dir: &Path) {
        let _mark = mark(&marks(dir, self.site.id), self.id)
            .inspect_err(|error| tracing::warn!(%error, "this node cannot name itself in its folder"));
        let in_redis = async {
            when_claimed(&self.redis.breaker, || claim_redis(&self.pool, &self.redis)).await;
            let mut renewals = self.renewed_at.subscribe();
            renewals.mark_changed();
            while renewals.changed().await.is_ok() {
                if self.is_alive() {
                    let mut redis = self.redis.connection();
                    let name = redis.set_ex::<_, _, ()>(self.redis.key(KEY), self.id.to_string(), NAMED_FOR.as_secs());
                    let _ = name.timed().await;
                }
            }
        };
        let on_nats = async {
            when_claimed(&self.bus.breaker, || claim_nats(&self.pool, &self.bus, &self.site)).await;
            let Ok(mut questions) = self.bus.questions().await else { return };
            while let Some(question) = questions.next().await {
                if self.is_alive() {
                    self.bus.answer(question, self.id).await;
                }
            }
        };
        let in_postgres = async {
            loop {
                self.renew().await;
                sleep(RENEW_EVERY).await;
            }
        };
        tokio::join!(in_redis, on_nats, in_postgres);
    }

    fn is_alive(&self) -> bool {
        self.renewed_at.borrow().is_some_and(|at| at.elapsed() < NAMED_FOR)
    }

    /// Renews this node's row in Postgres. The commit does not wait for the disk, because a row that is lost in a crash
    /// is written again.
    pub async fn renew(&self) {
        let renew = sqlx::query(
            "WITH old AS (DELETE FROM running_nodes WHERE seen_at < now() - interval '1 hour' AND id <> $1)
             INSERT INTO running_nodes VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now()
             RETURNING set_config('synchronous_commit', 'off', true)",
        );
        match renew.bind(self.id).execute(&self.pool).timed().await {
            Ok(_) => _ = self.renewed_at.send_replace(Some(Instant::now())),
            Err(error) => self.health.note(&error),
        }
    }
}

async fn when_claimed<F: Future<Output = Result<()>>>(breaker: &Breaker, claim: impl Fn() -> F) {
    while breaker.is_barred() {
        match claim().await {
            Ok(()) => {}
            Err(error) if error.is_temporary() => sleep(LOOK_EVERY).await,
            Err(error) => {
                tracing::error!(%error, "this node does without a server that is not its own");
                sleep(COMPLAIN_EVERY).await;
            }
        }
    }
}
