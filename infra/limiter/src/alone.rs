//! Lets a busy node count short limits in its own memory, while it provably is the only node that counts.
//!
//! Every node announces itself in Redis. A busy node that finds no other gets a lease, and counts alone until the lease
//! ends. Once another node has announced itself, the lease is not renewed. That node counts nothing until the lease has
//! ended and one more window has passed, so every attempt that still matters is in Redis again.

use std::sync::LazyLock;
use std::time::Duration;

use plaza_eventsourcing::{Redis, Result, Timed};
use redis::Script;
use tokio::time::Instant;
use uuid::Uuid;

/// Only limits with a window of up to this length are counted alone.
pub(super) const SHORT_WINDOW: Duration = Duration::from_secs(1);
pub(super) const ANNOUNCE_EVERY: Duration = Duration::from_millis(200);
const LEASE: Duration = Duration::from_millis(800);
/// By the time that a silent node is forgotten, its last attempts have left their windows.
const REMEMBERED_FOR: Duration = Duration::from_secs(3);

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("alone.lua")));

/// How a node may count the attempts of short limits.
pub(super) enum Counting {
    /// In its memory alone, until this time.
    Alone(Instant),
    Together,
    /// Not at all for this long, because another node has been counting alone.
    NotFor(Duration),
}

pub(super) async fn announce(redis: &Redis, node: Uuid, is_busy: bool) -> Result<Counting> {
    let others_wait = if is_busy { LEASE + SHORT_WINDOW } else { Duration::ZERO };
    let mut invocation = SCRIPT.prepare_invoke();
    let limits = redis.key_group("limit");
    invocation.key(format!("{limits}:nodes")).key(format!("{limits}:alone"));
    invocation.arg(node.to_string()).arg(REMEMBERED_FOR.as_millis() as u64).arg(others_wait.as_millis() as u64);
    // The lease is counted from before the call, so it ends here no later than in Redis.
    let asked = Instant::now();
    Ok(match invocation.invoke_async(&mut redis.connection()).within(super::REDIS_TIMEOUT).await? {
        (true, _) => Counting::Alone(asked + LEASE),
        (false, 0) => Counting::Together,
        (false, wait_ms) => Counting::NotFor(Duration::from_millis(wait_ms)),
    })
}
