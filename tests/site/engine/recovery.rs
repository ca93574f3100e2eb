//! Old events, snapshots, restores and frozen writers.

use futures_util::future::join_all;
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::postgres::Database;
use sqlx::{Connection, Executor};

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn an_old_event_is_upcast_and_a_newer_one_fails_only_its_own_aggregate() {
    let servers = Servers::start().await;
    servers
        .sql(&format!(
            r#"INSERT INTO events VALUES
               ('jar', '{A}', 1, 'Filled', '1', '{{"type": "Filled", "coins": 3}}', '{{}}', 1, gen_random_uuid(), now()),
               ('jar', '{B}', 1, 'Filled', '3', '{{"type": "Filled", "cents": 3}}', '{{}}', 2, gen_random_uuid(), now())"#
        ))
        .await;
    let engine = engine(&servers);

    let (old, newer) = tokio::join!(fill(&engine, A, 5), fill(&engine, B, 5));

    assert_eq!([outcome(&old), outcome(&newer)], ["done", "Fault"]);
    assert_eq!(cents(&super::engine(&servers), A).await, 305);
}

#[tokio::test]
async fn a_snapshot_is_used_unless_it_is_damaged_outdated_or_of_another_history() {
    let servers = Servers::start().await;
    let writer = engine(&servers);
    join_all((0..300).map(|_| fill(&writer, A, 1))).await;
    eventually("there is a snapshot", async || servers.number("SELECT count(*) FROM aggregate_snapshots").await == 1)
        .await;
    fill(&writer, A, 7).await.unwrap();
    assert_eq!(cents(&engine(&servers), A).await, 307);

    // A wrong state shows whether the snapshot was believed.
    let planted = r#"'{"cents": -1000}'"#;
    for (change, believed) in [
        (format!("state = {planted}"), true),
        ("state = 'damaged'".to_owned(), false),
        (format!("state = {planted}, format = 0"), false),
        ("format = 1, commit_id = gen_random_uuid()".to_owned(), false),
    ] {
        servers.sql(&format!("UPDATE aggregate_snapshots SET {change}")).await;
        assert_eq!(cents(&engine(&servers), A).await != 307, believed, "{change}");
    }
}

#[tokio::test]
async fn after_a_restore_the_cache_is_not_believed_even_at_the_same_sequence() {
    let servers = Servers::start().await;
    let survivor = engine(&servers);
    fill(&survivor, A, 1).await.unwrap();
    fill(&survivor, A, 100).await.unwrap();

    servers.sql("DELETE FROM events WHERE position = 2").await;
    fill(&engine(&servers), A, 2).await.unwrap();

    assert_eq!(outcome(&fill(&survivor, A, -50).await), "empty");
    assert_eq!(cents(&survivor, A).await, 3);
}

#[tokio::test]
async fn a_frozen_holder_loses_the_lock() {
    let servers = Servers::start().await;
    let mut frozen = sqlx::PgConnection::connect(&servers.stack.urls.database).await.unwrap();
    frozen.execute("BEGIN; SELECT lock_log()").await.unwrap();

    assert_eq!(outcome(&fill(&engine(&servers), A, 1).await), "done");

    assert!(frozen.execute("COMMIT").await.is_err());
}

#[tokio::test]
async fn a_broken_connection_is_unavailable_and_the_next_one_waits_for_the_standby_even_to_read() {
    let servers = Servers::start().await;
    let engine = engine(&servers);
    fill(&engine, A, 1).await.unwrap();
    let mut blocker = servers.database.begin().await.unwrap();
    blocker.execute("LOCK receipts").await.unwrap();

    let cut = eventually("the append waits, and is cut off", async || {
        let end = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'relation'";
        servers.number(end).await == 1
    });
    let (lost, ()) = tokio::join!(fill(&engine, A, 10), cut);
    blocker.commit().await.unwrap();

    assert_eq!(outcome(&lost), "Unavailable");
    let await_standby = async |name: &str| {
        servers.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'")).await;
        servers.sql("SELECT pg_reload_conf()").await;
    };
    let count = async |of: &str| servers.number(&format!("SELECT count(*) FROM pg_stat_activity WHERE {of}")).await;
    await_standby("absent").await;
    // Commits heed it once the checkpointer has read it, which it does before any checkpoint.
    eventually("it is set", async || count("current_setting('synchronous_standby_names') = 'absent'").await > 0).await;
    servers.sql("CHECKPOINT").await;
    let released = async {
        eventually("it waits for the standby", async || count("wait_event = 'SyncRep'").await == 1).await;
        await_standby("").await;
    };
    assert_eq!(tokio::join!(cents(&engine, A), released).0, 1);
}

#[tokio::test]
async fn a_connection_that_died_silently_gives_up_its_place_in_the_pool() {
    let servers = Servers::start().await;
    let pool = Database::new(&servers.stack.urls.database, &NAMESPACE).unwrap().pool(1);
    let mut connection = pool.acquire().await.unwrap();
    let backend = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut *connection).await.unwrap();
    let signal = |signal| nix::sys::signal::kill(nix::unistd::Pid::from_raw(backend), signal).unwrap();

    signal(nix::sys::signal::Signal::SIGSTOP);
    drop(connection);
    let next = pool.execute("SELECT").await.or(pool.execute("SELECT").await);
    signal(nix::sys::signal::Signal::SIGCONT);

    assert!(next.is_ok(), "{next:?}");
}
