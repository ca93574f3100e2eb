//! A Redis server with a configuration of the test's own, for trying Sentinel and Redis Cluster.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use plaza_local::Programs;

use super::{Servers, eventually};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// Its password is `secret`. It is killed when it is dropped.
pub struct RedisServer {
    child: Child,
    pub port: u16,
    /// A second port, which the configuration may use as `{second port}`.
    pub second_port: u16,
}

impl RedisServer {
    pub async fn start(servers: &Servers, config: &str, flags: &[&str]) -> Self {
        // Another test may take a port before the server does, and the server then ends at once.
        for _ in 0..5 {
            let mut server = Self::spawn(servers, config, flags);
            let own_id = format!("process_id:{}", server.child.id());
            eventually("Redis answers or has ended", async || {
                server.child.try_wait().unwrap().is_some() || server.says(&["INFO", "server"]).await.contains(&own_id)
            })
            .await;
            if server.child.try_wait().unwrap().is_none() {
                return server;
            }
        }
        panic!("Redis does not start with {config}");
    }

    fn spawn(servers: &Servers, config: &str, flags: &[&str]) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, second_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let dir = servers.dir.path().join(format!("redis-{port}"));
        let own = format!("bind 127.0.0.1\nport {port}\nrequirepass secret\n");
        std::fs::create_dir_all(&dir).unwrap();
        std::fs::write(dir.join("redis.conf"), own + &config.replace("{second port}", &second_port.to_string()))
            .unwrap();
        let mut command =
            Command::new(Programs::new(std::env::var_os("PLAZA_SERVERS_PATH").as_deref()).redis().unwrap());
        command.arg(dir.join("redis.conf")).args(flags).current_dir(dir).stdout(Stdio::null());
        Self { child: command.spawn().unwrap(), port, second_port }
    }

    pub async fn run<T: redis::FromRedisValue>(&self, command: &[&str]) -> redis::RedisResult<T> {
        let client = redis::Client::open(format!("redis://:secret@127.0.0.1:{}", self.port))?;
        let patient =
            redis::AsyncConnectionConfig::new().set_connection_timeout(PATIENCE).set_response_timeout(PATIENCE);
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        redis::cmd(command[0]).arg(&command[1..]).query_async(&mut connection).await
    }

    /// Returns the answer to a command, or its error, as text.
    pub async fn says(&self, command: &[&str]) -> String {
        format!("{:?}", self.run::<redis::Value>(command).await)
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
