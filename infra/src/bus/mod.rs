//! NATS JetStream, which holds a copy of the log's recent events for workers and outside consumers.

mod cloud_event;
mod relay;

use std::time::Duration;

use async_nats::jetstream::consumer::{DeliverPolicy, push};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr, jetstream};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};

pub use relay::{Relay, Retention};

use crate::log::{Nudge, StoredEvent};
use crate::{Error, Result};

const STREAM: &str = "PLAZA_EVENTS";
const NUDGE_SUBJECT: &str = "plaza.nudge";
const NUDGE_AT_MOST_EVERY: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Bus {
    client: Client,
    jetstream: jetstream::Context,
}

impl Bus {
    /// Connects in the background to one of a comma-separated list of servers, and keeps reconnecting. A server
    /// that is away is no error, but one that refuses the password is.
    pub async fn connect(urls: &str) -> Result<Self> {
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
            .name("plaza")
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempts| Duration::from_millis(50 * attempts.min(20) as u64));
        let client = options.connect(servers).await.map_err(Error::nats)?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client })
    }

    /// Passes this node's nudges on to the relay, wherever it runs. One that is lost only delays it until its poll.
    pub async fn forward(self, nudge: Nudge) {
        loop {
            nudge.received().await;
            let _ = self.client.publish(NUDGE_SUBJECT, bytes::Bytes::new()).await;
            tokio::time::sleep(NUDGE_AT_MOST_EVERY).await;
        }
    }

    /// The stream from a position on. It may repeat, skip or diverge, and its reader checks for all three.
    pub(crate) async fn events_from(&self, position: i64) -> Result<BoxStream<'static, Result<StoredEvent>>> {
        let config = push::OrderedConfig {
            deliver_subject: self.client.new_inbox(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: position as u64 },
            ..Default::default()
        };
        let consumer = self.jetstream.create_consumer_on_stream(config, STREAM).await.map_err(Error::nats)?;
        let messages = consumer.messages().await.map_err(Error::nats)?.map_err(Error::nats);
        Ok(messages.map(|message| cloud_event::decode(&message?.payload)).boxed())
    }
}
