//! NATS JetStream, which holds a copy of the log's recent events for workers and outside consumers.

mod cloud_event;
mod occupant;
mod queue;
mod relay;

use std::time::Duration;

use async_nats::jetstream::consumer::{DeliverPolicy, push};
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, RawMessageErrorKind, Stream};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr, jetstream};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

pub use queue::Queue;
pub use relay::{Relay, Retention};

use crate::breaker::Probe;
use crate::effects::{self, LogMemory};
use crate::log::{Log, Nudge, StoredEvent};
use crate::{Breaker, Error, Namespace, Result, Site, Timed};

const EVENTS: &str = "events";
const NUDGE: &str = "nudge";
const NUDGE_AT_MOST_EVERY: Duration = Duration::from_millis(5);

/// A connection to NATS behind a circuit breaker. Clones share the connection.
#[derive(Clone)]
pub struct Bus {
    client: Client,
    jetstream: jetstream::Context,
    pub(crate) breaker: Breaker,
    namespace: Namespace,
    /// How many servers keep each stream.
    replicas: usize,
}

impl Probe for jetstream::Context {
    async fn ask(&mut self) -> Result<()> {
        // The client's own type for this answer has fields that a 2.9 server does not send.
        match self.request("INFO", &serde_json::json!({})).await.map_err(Error::nats)? {
            Response::<serde::de::IgnoredAny>::Ok(_) => Ok(()),
            Response::Err { error } => Err(Error::nats(error)),
        }
    }
}

struct StreamMemory {
    bus: Bus,
    site: Site,
}

#[async_trait]
impl LogMemory for StreamMemory {
    async fn compare_with(&self, log: &Log) -> Result<()> {
        self.bus.compare_with(log, &self.site).await
    }
}

/// Where the stream ends.
#[derive(Debug, Default)]
pub struct StreamEnd {
    /// The sequence number of the last message, which is the position of its event.
    pub sequence: i64,
    /// The last message, if it is still kept and is one of this site's events.
    pub event: Option<StoredEvent>,
}

impl Bus {
    /// Connects in the background to one of a comma-separated list of servers, and keeps reconnecting.
    ///
    /// It succeeds even if the servers are down, but fails if a server refuses the password.
    pub async fn connect(urls: &str, namespace: &Namespace) -> Result<Self> {
        let servers = urls.split(',').map(|url| url.trim().parse::<ServerAddr>().map_err(Error::nats));
        let servers = servers.collect::<Result<Vec<_>>>()?;
        let decode = |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        let signed_in = || match servers.first().map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => {
                ConnectOptions::with_user_and_password(decode(user), decode(password))
            }
            Some((Some(token), None)) => ConnectOptions::with_token(decode(token)),
            _ => ConnectOptions::new(),
        };
        let first_try = signed_in().connection_timeout(Duration::from_secs(1)).connect(&servers[..]).await;
        if first_try.is_err_and(|error| error.kind() == ConnectErrorKind::AuthorizationViolation) {
            return Err(Error::Unusable("NATS refused the user or the password".into()));
        }
        let options = signed_in()
            .name(namespace.application())
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempts| Duration::from_millis(50 * attempts.min(20) as u64));
        let client = options.connect(servers).await.map_err(Error::nats)?;
        let bus = Self {
            jetstream: jetstream::new(client.clone()),
            client,
            breaker: Breaker::new("NATS"),
            namespace: namespace.clone(),
            replicas: 1,
        };
        bus.breaker.watch(namespace, bus.jetstream.clone());
        Ok(bus)
    }

    /// Sets how many NATS servers keep a copy of each stream. The default is 1.
    pub fn with_replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// Returns the application's namespace.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// Returns the stream as a memory of how far this site's log has reached, for a
    /// [`RestoreDetector`](effects::RestoreDetector).
    pub fn log_memory(&self, site: &Site) -> impl LogMemory + use<> {
        StreamMemory { bus: self.clone(), site: site.clone() }
    }

    /// Returns the stream of events, if it exists.
    async fn events(&self) -> Result<Option<Stream>> {
        match self.jetstream.get_stream(self.namespace.stream(EVENTS)).await {
            Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(error) if error.code() == 404) => {
                Ok(None)
            }
            found => found.map(Some).map_err(Error::nats),
        }
    }

    /// Creates a stream, or updates its limits and its number of replicas. Replicas that an operator has added are
    /// kept.
    async fn configured(&self, config: Config) -> Result<Stream> {
        let config = Config { num_replicas: self.replicas, ..config };
        let stream = self.jetstream.get_or_create_stream(config.clone()).await.map_err(Error::nats)?;
        let actual = &stream.cached_info().config;
        let Config { max_bytes, max_age, description, .. } = config;
        let wanted = Config {
            max_bytes,
            max_age,
            description,
            num_replicas: self.replicas.max(actual.num_replicas),
            ..actual.clone()
        };
        if wanted != *actual {
            self.jetstream.update_stream(wanted).await.map_err(Error::nats)?;
        }
        Ok(stream)
    }

    /// Checks that JetStream answers, and returns the version of the server.
    pub async fn server_version(&self) -> Result<String> {
        self.call(self.jetstream.clone().ask()).await?;
        Ok(self.client.server_info().version)
    }

    /// Returns where the stream of events ends, or `None` if there is no such stream.
    pub async fn stream_end(&self, site: &Site) -> Result<Option<StreamEnd>> {
        self.call(async {
            let Some(stream) = self.events().await? else { return Ok(None) };
            let sequence = stream.cached_info().state.last_sequence;
            let body = match stream.get_raw_message(sequence.max(1)).await {
                Ok(last) => Some(last.payload).filter(|body| cloud_event::site_of(body) == Some(site.id)),
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => None,
                Err(error) => return Err(Error::nats(error)),
            };
            Ok(Some(StreamEnd {
                sequence: sequence as i64,
                event: body.and_then(|body| cloud_event::decode(&body).ok()),
            }))
        })
        .await
    }

    /// Pauses outside effects if the stream remembers an event that the log has lost.
    pub(crate) async fn compare_with(&self, log: &Log, site: &Site) -> Result<()> {
        match self.stream_end(site).await?.and_then(|end| end.event) {
            Some(last) if !log.contains([last.checkpoint(); 2]).await? => {
                effects::pause_for_loss(&log.pool, last.recorded_at).await
            }
            _ => Ok(()),
        }
    }

    async fn call<T>(&self, call: impl Future<Output = Result<T>> + Send) -> Result<T> {
        self.breaker.guard(call.timed()).await?
    }

    /// Forwards this node's nudges to the relay, on whichever node that runs. This future never ends.
    ///
    /// A lost nudge only delays the relay until its next poll.
    pub async fn forward(self, nudge: Nudge) {
        loop {
            nudge.received().await;
            let _ = self.breaker.guard(self.client.publish(self.namespace.subject(NUDGE), Bytes::new())).await;
            tokio::time::sleep(NUDGE_AT_MOST_EVERY).await;
        }
    }

    /// Publishes a message to the nodes that are listening now. The message is not stored, and may be lost.
    pub async fn tell(&self, subject: &str, message: Bytes) {
        let _ = self
            .call(async { self.client.publish(self.namespace.subject(subject), message).await.map_err(Error::nats) })
            .await;
    }

    /// Returns the messages that [`Self::tell`] publishes on a subject from now on. The result never ends. If NATS is
    /// down at the time of this call, the result stays empty.
    pub async fn listen(&self, subject: &str) -> BoxStream<'static, Bytes> {
        let listening = self
            .call(async { self.client.subscribe(self.namespace.subject(subject)).await.map_err(Error::nats) })
            .await;
        stream::iter(listening).flatten().map(|message| message.payload).chain(stream::pending()).boxed()
    }

    /// Returns the stream's events from a position on. They may repeat, have gaps or be of another history, so the
    /// caller must check for all three.
    pub(crate) async fn events_from(&self, position: i64) -> Result<BoxStream<'static, Result<StoredEvent>>> {
        let config = push::OrderedConfig {
            deliver_subject: self.client.new_inbox(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: position as u64 },
            ..Default::default()
        };
        let subscribe = async {
            let consumer = self
                .jetstream
                .create_consumer_on_stream(config, self.namespace.stream(EVENTS))
                .await
                .map_err(Error::nats)?;
            consumer.messages().await.map_err(Error::nats)
        };
        let messages = self.call(subscribe).await?.map_err(Error::nats);
        Ok(messages.map(|message| cloud_event::decode(&message?.payload)).boxed())
    }
}
