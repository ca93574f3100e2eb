//! Redis under Sentinel. `bench/run cluster` tries it with TLS, and with the other servers' failovers.

use plaza_eventsourcing::{Redis, Site};

use crate::support::{RedisServer, Servers, eventually};

#[tokio::test]
async fn writes_follow_the_primary_that_the_sentinels_name() {
    let servers = Servers::start().await;
    let data = "masterauth secret\nsave \"\"\nrepl-diskless-sync-delay 0\n";
    let primary = RedisServer::start(&servers, data, &[]).await;
    let replica = RedisServer::start(&servers, &format!("{data}replicaof 127.0.0.1 {}\n", primary.port), &[]).await;
    eventually("it replicates", async || replica.says(&["INFO"]).await.contains("master_link_status:up")).await;
    let watch = format!(
        "monitor main 127.0.0.1 {} 1;auth-pass main secret;down-after-milliseconds main 3000;failover-timeout main 3000",
        primary.port
    );
    let sentinel = RedisServer::start(
        &servers,
        &watch.split(';').map(|line| format!("sentinel {line}\n")).collect::<String>(),
        &["--sentinel"],
    )
    .await;
    let site = Site::load(&servers.pool()).await.unwrap();
    // The first is no sentinel.
    let url =
        |password| format!("redis+sentinel://:{password}@127.0.0.1:{},127.0.0.1:{}/main", primary.port, sentinel.port);
    let redis = Redis::new(&url("secret"), &site).unwrap();
    let write =
        async |value: &str| redis::cmd("SET").arg("key").arg(value).exec_async(&mut redis.connection()).await.is_ok();
    eventually("it writes", async || write("first").await).await;
    eventually("the replica is known", async || {
        sentinel.says(&["SENTINEL", "replicas", "main"]).await.contains("\"ok\"")
    })
    .await;
    assert!(
        Redis::new(&url("wrong"), &site)
            .unwrap()
            .check()
            .await
            .unwrap_err()
            .to_string()
            .contains("refused the password")
    );

    let connections = async || {
        let said = sentinel.says(&["INFO", "stats"]).await;
        let count = said.split_once("total_connections_received:").unwrap().1;
        count.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse::<u64>().unwrap()
    };
    let before = connections().await;
    let failed_at = std::time::Instant::now();

    drop(primary);

    eventually("it writes again", async || write("second").await).await;
    assert!(replica.says(&["GET", "key"]).await.contains("second"));
    // It asked a dozen times over one connection, which it renews every 20 s. The others are this test's.
    let made = connections().await - before;
    assert!(made <= 5 + failed_at.elapsed().as_secs() / 20, "{made}");
}
