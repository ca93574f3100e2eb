//! Redis under Sentinel. `bench/run cluster` tries it with TLS, and with the other servers' failovers.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use plaza_eventsourcing::{Redis, Site};
use plaza_local::Programs;

use crate::support::{Servers, eventually};

struct Server(Child, u16);

impl Server {
    fn start(servers: &Servers, config: &str, flags: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let path = servers.path(&format!("{port}.conf"));
        let own = format!("bind 127.0.0.1\nport {port}\nrequirepass secret\n");
        std::fs::write(&path, own + config).unwrap();
        let program = Programs::new(std::env::var_os("PLAZA_SERVERS_PATH").as_deref()).redis().unwrap();
        let mut command = Command::new(program);
        Self(command.arg(path).args(flags).current_dir(servers.dir.path()).stdout(Stdio::null()).spawn().unwrap(), port)
    }

    async fn says(&self, command: &[&str]) -> String {
        let client = redis::Client::open(format!("redis://:secret@127.0.0.1:{}", self.1)).unwrap();
        let Ok(mut connection) = client.get_multiplexed_async_connection().await else { return String::new() };
        format!("{:?}", redis::cmd(command[0]).arg(&command[1..]).query_async::<redis::Value>(&mut connection).await)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[tokio::test]
async fn writes_follow_the_primary_that_the_sentinels_name() {
    let servers = Servers::start().await;
    let data = "masterauth secret\nsave \"\"\nrepl-diskless-sync-delay 0\n";
    let primary = Server::start(&servers, data, &[]);
    let replica = Server::start(&servers, &format!("{data}replicaof 127.0.0.1 {}\n", primary.1), &[]);
    eventually("it replicates", async || replica.says(&["INFO"]).await.contains("master_link_status:up")).await;
    let watch = format!(
        "monitor main 127.0.0.1 {} 1;auth-pass main secret;down-after-milliseconds main 3000;failover-timeout main 3000",
        primary.1
    );
    let sentinel = Server::start(
        &servers,
        &watch.split(';').map(|line| format!("sentinel {line}\n")).collect::<String>(),
        &["--sentinel"],
    );
    let site = Site::load(&servers.pool()).await.unwrap();
    // The first is no sentinel.
    let url = |password| format!("redis+sentinel://:{password}@127.0.0.1:{},127.0.0.1:{}/main", primary.1, sentinel.1);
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
