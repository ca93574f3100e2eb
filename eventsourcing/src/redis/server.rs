//! Which Redis to talk to: the one of a URL, or the one that sentinels name.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::select_ok;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, ErrorKind, RedisError, RedisResult, Value};

const FORM: &str = "it must be like redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME";
const CONNECT_WITHIN: Duration = Duration::from_secs(1);
/// While there is no primary, nodes ask several times a second. A handshake for each question, or one that is given up
/// and begun again, can keep the sentinels too busy to choose one. For longer, a connection might have died unnoticed.
const SENTINEL_KEPT: Duration = Duration::from_secs(20);

pub(super) enum Server {
    Fixed(Client),
    Watched(Watched),
}

pub(super) struct Watched {
    sentinels: Vec<Client>,
    /// Connections to them, and since when, until a primary has been found.
    asking: Mutex<Option<(Instant, Vec<ConnectionManager>)>>,
    /// Of the primary, as the sentinels know it.
    name: String,
    /// The primary's URL before its host, and after its port.
    around: [String; 2],
}

impl Server {
    /// Beside Redis's own URLs it takes `redis+sentinel://[USER][:PASSWORD]@HOST[:PORT],…/NAME[/DB]`, and `rediss+` for
    /// TLS. The sentinels get the same password, unless `?sentinel_password=` gives another, or none.
    pub fn parse(url: &str) -> RedisResult<Self> {
        let Some((scheme, rest)) = url.split_once("+sentinel://") else { return Client::open(url).map(Self::Fixed) };
        let wrong = || RedisError::from((ErrorKind::InvalidClientConfig, FORM));
        let (rest, own) = rest.split_once("?sentinel_password=").map_or((rest, None), |(rest, own)| (rest, Some(own)));
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').ok_or_else(wrong)?;
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        if name.is_empty() || path.contains('?') || !database.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(wrong());
        }
        let own = own.map_or(login.to_owned(), |own| if own.is_empty() { String::new() } else { format!(":{own}@") });
        let sentinels = hosts.split(',').map(str::trim).map(|host| {
            let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
            Client::open(format!("{scheme}://{own}{host}{}", if has_port { "" } else { ":26379" }))
        });
        let around = [format!("{scheme}://{login}"), format!("/{database}")];
        let sentinels = sentinels.collect::<RedisResult<_>>()?;
        Ok(Self::Watched(Watched { sentinels, asking: Mutex::default(), name: name.to_owned(), around }))
    }

    pub async fn connect(&self) -> RedisResult<ConnectionManager> {
        match self {
            Self::Fixed(client) => lazily(client.clone(), CONNECT_WITHIN),
            Self::Watched(it) => it.find_primary().await,
        }
    }

    /// Fails if it is away, or is no longer the primary.
    pub async fn check(&self, connection: &mut ConnectionManager) -> RedisResult<()> {
        match self {
            Self::Fixed(_) => redis::cmd("PING").exec_async(connection).await,
            Self::Watched(_) => require_primary(connection).await,
        }
    }
}

impl Watched {
    /// Any sentinel may be away or out of date, so the first whose answer is true counts.
    async fn find_primary(&self) -> RedisResult<ConnectionManager> {
        let (primary, _) =
            select_ok(self.connections()?.into_iter().map(|sentinel| self.ask(sentinel).boxed())).await?;
        self.asking.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(primary)
    }

    fn connections(&self) -> RedisResult<Vec<ConnectionManager>> {
        let mut asking = self.asking.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, kept)) = asking.as_ref().filter(|(since, _)| since.elapsed() < SENTINEL_KEPT) {
            return Ok(kept.clone());
        }
        let new = self.sentinels.iter().map(|sentinel| lazily(sentinel.clone(), SENTINEL_KEPT));
        Ok(asking.insert((Instant::now(), new.collect::<RedisResult<_>>()?)).1.clone())
    }

    async fn ask(&self, mut sentinel: ConnectionManager) -> RedisResult<ConnectionManager> {
        let mut ask = redis::cmd("SENTINEL");
        let [start, end] = &self.around;
        let named = ask.arg("get-master-addr-by-name").arg(&self.name).query_async(&mut sentinel).await;
        let named: Option<(String, u16)> = named?;
        let (host, port) =
            named.ok_or((ErrorKind::InvalidClientConfig, "the sentinels watch no primary of that name"))?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let mut connection = lazily(Client::open(format!("{start}{host}:{port}{end}"))?, CONNECT_WITHIN)?;
        require_primary(&mut connection).await.map(|()| connection)
    }
}

async fn require_primary(connection: &mut ConnectionManager) -> RedisResult<()> {
    match redis::cmd("ROLE").query_async::<Vec<Value>>(connection).await?.first() {
        Some(Value::BulkString(role)) if role == b"master" => Ok(()),
        _ => Err(std::io::Error::other("it is not the primary").into()),
    }
}

fn lazily(client: Client, connect_within: Duration) -> RedisResult<ConnectionManager> {
    let config = ConnectionManagerConfig::new()
        .set_connection_timeout(Some(connect_within))
        .set_response_timeout(Some(Duration::from_secs(3)))
        // A caller waits through the retries, and every caller has something better to do.
        .set_number_of_retries(0);
    ConnectionManager::new_lazy_with_config(client, config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> String {
        let Server::Watched(Watched { sentinels, name, around, .. }) = Server::parse(url).unwrap() else { panic!() };
        let sentinels = sentinels.iter().map(Client::get_connection_info);
        let sentinels = sentinels.map(|it| format!("{} {}", it.addr(), it.redis_settings().password().unwrap_or("-")));
        format!("{} | {name} | {}", Vec::from_iter(sentinels).join(", "), around.join("*"))
    }

    #[test]
    fn a_sentinel_url_has_hosts_a_name_and_one_or_two_passwords() {
        assert_eq!(read("redis+sentinel://a, b:1/main"), "a:26379 -, b:1 - | main | redis://*/");
        assert_eq!(read("rediss+sentinel://u:p%40@a/main/2"), "a:26379 p@ | main | rediss://u:p%40@*/2");
        assert_eq!(read("redis+sentinel://:p@a/main?sentinel_password=q"), "a:26379 q | main | redis://:p@*/");
        assert_eq!(read("redis+sentinel://:p@a/main?sentinel_password="), "a:26379 - | main | redis://:p@*/");
        for wrong in ["a", "a/", "a/main/x", "a/main?db=1", "a:port/main", "a,/main"] {
            assert!(Server::parse(&format!("redis+sentinel://{wrong}")).is_err(), "{wrong}");
        }
    }
}
