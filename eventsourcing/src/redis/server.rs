//! Which Redis to talk to: the server of a URL, the primary that sentinels name, or a Redis Cluster.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::cluster::ClusterClient;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{Client, ErrorKind, IntoConnectionInfo, RedisError, RedisResult, Role, TlsMode};
use tokio::sync::Mutex;

use super::connection::Connection;

const SENTINEL_FORM: &str = "it must be like redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME";
const CLUSTER_FORM: &str = "it must be like redis+cluster://:PASSWORD@HOST:PORT,HOST:PORT";
const CONNECT_WITHIN: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub(super) enum Server {
    Fixed(Client),
    Watched(Watched),
    Cluster(Box<ClusterClient>),
}

pub(super) struct Watched {
    /// A client for each sentinel. One client for all would take their answers in order, and so wait for a sentinel
    /// that hangs.
    sentinels: Vec<Mutex<Sentinel>>,
    /// The name under which the sentinels know the primary.
    name: String,
    primary: SentinelNodeConnectionInfo,
}

/// The parts of a sentinel URL, as ordinary Redis URLs.
#[derive(Debug)]
struct SentinelUrl {
    sentinels: Vec<String>,
    name: String,
    /// The primary's login and database. Its host is only a placeholder.
    primary: String,
}

impl SentinelUrl {
    /// Reads `[USER][:PASSWORD]@HOST[:PORT],…/NAME[/DB]`. The sentinels get the same password as the primary, unless
    /// `?sentinel_password=` gives another, or none.
    fn parse(scheme: &str, rest: &str) -> Option<Self> {
        let (rest, own) = rest.split_once("?sentinel_password=").map_or((rest, None), |(rest, own)| (rest, Some(own)));
        let (login, rest) = split_login(rest);
        let (hosts, path) = rest.split_once('/')?;
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        if name.is_empty() || path.contains('?') || !database.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let own = own.map_or(login.to_owned(), |own| if own.is_empty() { String::new() } else { format!(":{own}@") });
        let sentinels = url_of_each(scheme, &own, hosts, 26379);
        let primary = format!("{scheme}://{login}primary/{database}");
        Some(Self { sentinels, name: name.to_owned(), primary })
    }
}

/// Splits what follows a URL's scheme into the login, with its `@`, and the rest.
fn split_login(url: &str) -> (&str, &str) {
    url.split_at(url.rfind('@').map_or(0, |at| at + 1))
}

/// Returns an ordinary Redis URL for each of the `hosts`, which are separated by commas.
fn url_of_each(scheme: &str, login: &str, hosts: &str, default_port: u16) -> Vec<String> {
    let url = |host: &str| match host.rsplit(']').next().is_some_and(|end| end.contains(':')) {
        true => format!("{scheme}://{login}{host}"),
        false => format!("{scheme}://{login}{host}:{default_port}"),
    };
    hosts.split(',').map(str::trim).map(url).collect()
}

/// Reads `[USER][:PASSWORD]@HOST[:PORT],…`. A cluster has only the database 0.
fn cluster(scheme: &str, rest: &str) -> RedisResult<ClusterClient> {
    let (login, hosts) = split_login(rest);
    let hosts = hosts.strip_suffix("/0").unwrap_or(hosts).trim_end_matches('/');
    if hosts.contains(['/', '?']) {
        return Err((ErrorKind::InvalidClientConfig, CLUSTER_FORM).into());
    }
    ClusterClient::builder(url_of_each(scheme, login, hosts, 6379))
        .connection_timeout(CONNECT_WITHIN)
        .response_timeout(ANSWER_WITHIN)
        // These are enough to follow a key that has moved. A caller would wait through any more.
        .retries(3)
        .min_retry_wait(10)
        .max_retry_wait(50)
        .build()
}

impl Server {
    /// Reads one of Redis's own URLs, or one that starts with `redis+sentinel://` or `redis+cluster://`. With `rediss`
    /// in place of `redis`, each of them uses TLS.
    pub fn parse(url: &str) -> RedisResult<Self> {
        if let Some((scheme, rest)) = url.split_once("+cluster://") {
            return Ok(Self::Cluster(cluster(scheme, rest)?.into()));
        }
        let Some((scheme, rest)) = url.split_once("+sentinel://") else { return Client::open(url).map(Self::Fixed) };
        let url = SentinelUrl::parse(scheme, rest)
            .ok_or(RedisError::from((ErrorKind::InvalidClientConfig, SENTINEL_FORM)))?;
        let login = url.primary.into_connection_info()?.redis_settings().clone();
        let mut primary = SentinelNodeConnectionInfo::default().set_redis_connection_info(login);
        if scheme == "rediss" {
            primary = primary.set_tls_mode(TlsMode::Secure);
        }
        let sentinels = url.sentinels.into_iter().map(|url| Sentinel::build(vec![url]).map(Mutex::new));
        Ok(Self::Watched(Watched { sentinels: sentinels.collect::<RedisResult<_>>()?, name: url.name, primary }))
    }

    pub async fn connect(&self) -> RedisResult<Connection> {
        let client = match self {
            Self::Fixed(client) => client.clone(),
            Self::Watched(watched) => watched.find_primary().await?,
            Self::Cluster(cluster) => return cluster.get_async_connection().await.map(Connection::Cluster),
        };
        let config = ConnectionManagerConfig::new()
            .set_connection_timeout(Some(CONNECT_WITHIN))
            .set_response_timeout(Some(ANSWER_WITHIN))
            // A caller would wait through the retries, and every caller has a fallback.
            .set_number_of_retries(0);
        ConnectionManager::new_lazy_with_config(client, config).map(Connection::Single)
    }

    /// Fails if the server is down, or is no longer the primary. A cluster counts as down while any primary is.
    pub async fn check(&self, connection: &mut Connection) -> RedisResult<()> {
        match self {
            Self::Fixed(_) | Self::Cluster(_) => redis::cmd("PING").exec_async(connection).await,
            Self::Watched(_) => match redis::cmd("ROLE").query_async(connection).await? {
                Role::Primary { .. } => Ok(()),
                _ => Err(std::io::Error::other("it is not the primary").into()),
            },
        }
    }
}

impl Watched {
    /// Asks all sentinels at once, as any of them may be down or out of date. The first answer counts whose server
    /// confirms that it is the primary.
    async fn find_primary(&self) -> RedisResult<Client> {
        let answers = self.sentinels.iter().map(|sentinel| {
            async { sentinel.lock().await.async_master_for(&self.name, Some(&self.primary)).await }.boxed()
        });
        select_ok(answers).await.map(|(primary, _)| primary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rest: &str) -> String {
        let SentinelUrl { sentinels, name, primary } = SentinelUrl::parse("redis", rest).unwrap();
        format!("{} | {name} | {primary}", sentinels.join(", ")).replace("redis://", "")
    }

    #[test]
    fn a_sentinel_url_has_hosts_a_name_and_one_or_two_passwords() {
        assert_eq!(read("a, b:1/main"), "a:26379, b:1 | main | primary/");
        assert_eq!(read("u:p%40@a/main/2"), "u:p%40@a:26379 | main | u:p%40@primary/2");
        assert_eq!(read(":p@a/main?sentinel_password=q"), ":q@a:26379 | main | :p@primary/");
        assert_eq!(read(":p@a/main?sentinel_password="), "a:26379 | main | :p@primary/");
        for wrong in ["a", "a/", "a/main/x", "a/main?db=1", "a:port/main", "a,/main"] {
            assert!(Server::parse(&format!("redis+sentinel://{wrong}")).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_cluster_url_has_hosts_and_no_database() {
        let is_read = |rest| Server::parse(&format!("redis+cluster://{rest}")).is_ok();
        assert_eq!(["a", ":p@a:1, [::1]/", "u:p@a,b/0"].map(is_read), [true; 3]);
        assert_eq!(["", "a/2", "a?db=1", "a:port", "a,,b"].map(is_read), [false; 5]);
    }
}
