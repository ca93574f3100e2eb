//! Test support: a running site, clients that call it, and shortcuts for common steps.

mod app;
mod challenges;
mod client;
mod endpoint;
mod entries;
pub mod guide;
mod live;
mod orders;
mod pictures;
mod posts;
mod redis_server;
mod scenes;
mod servers;
mod stacks;

use std::time::Duration;

pub use app::{Sale, TestApp};
pub use client::{Answer, Client, tally};
pub use endpoint::{Call, Endpoint};
pub use orders::state;
pub use pictures::{files_under, photo};
pub use redis_server::RedisServer;
pub use scenes::{busy_challenge, busy_sale, every_read, late_payment, used_sale};
pub use servers::{Servers, open_tempdir};

/// Polls until a condition holds. Use this only if there is no log position to wait for. The time limit only keeps a
/// failing test from hanging.
pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    within(Duration::from_secs(60), what, holds).await;
}

pub async fn within(limit: Duration, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + limit;
    while !holds().await {
        assert!(tokio::time::Instant::now() < deadline, "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Returns a JSON object with the given fields added or replaced.
pub fn with(mut object: serde_json::Value, fields: serde_json::Value) -> serde_json::Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// Returns a JSON array with the given field of each item.
pub fn each<'a>(items: impl IntoIterator<Item = &'a serde_json::Value>, field: &str) -> serde_json::Value {
    items.into_iter().map(|item| item[field].clone()).collect()
}

/// Returns a JSON array with the given fields of an object. The names are separated by spaces.
pub fn fields(object: &serde_json::Value, names: &str) -> serde_json::Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

/// Returns a command that runs a script with the project's own Python, which has the packages that the scripts need.
pub fn python(script: &str) -> std::process::Command {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = std::process::Command::new(root.join("scripts/python"));
    command.arg(root.join(script));
    command
}
