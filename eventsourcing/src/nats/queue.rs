//! A queue of messages from any node to the workers. A message stays until it is handled, so it may be handled twice.

use std::time::Duration;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Bus;
use crate::{Error, Result, Timed};

const MAX_BYTES: i64 = 256 << 20;
const SEND_WITHIN: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 16;
const LISTEN_FOR: Duration = Duration::from_secs(2);
const REDELIVER_AFTER: Duration = Duration::from_secs(3);
const CONSUMER: &str = "workers";

/// A durable queue in JetStream. Any node can send to it, and each message is handled at least once.
#[derive(Clone)]
pub struct Queue {
    bus: Bus,
    stream: String,
    subject: String,
}

impl Bus {
    /// Returns the queue with this name. Its stream is created when a worker first calls [`Queue::serve`].
    pub fn queue(&self, name: &str) -> Queue {
        Queue { bus: self.clone(), stream: self.namespace.stream(name), subject: self.namespace.subject(name) }
    }
}

impl Queue {
    /// Adds a message to the queue.
    ///
    /// This fails while the queue is full, and until a worker has created the queue. The message may have arrived even
    /// if the call fails.
    pub async fn send(&self, message: Bytes) -> Result<()> {
        let send = async {
            let sent = self.bus.jetstream.publish(self.subject.clone(), message).await;
            sent.map_err(Error::nats)?.await.map(drop).map_err(Error::nats)
        };
        self.bus.call(send.within(SEND_WITHIN)).await
    }

    /// Calls `work` for each message, and removes the message when that succeeds. It runs until `work` or NATS fails.
    pub async fn serve<F: Future<Output = Result<()>>>(&self, work: impl Fn(Bytes) -> F) -> Result<()> {
        let config = Config {
            name: self.stream.to_owned(),
            subjects: vec![self.subject.to_owned()],
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::New,
            max_bytes: MAX_BYTES,
            ..Config::default()
        };
        let durable =
            pull::Config { durable_name: Some(CONSUMER.to_owned()), ack_wait: REDELIVER_AFTER, ..Default::default() };
        loop {
            // The stream and the consumer are set up in each round, because a server that has lost either does not tell
            // its listeners.
            let listen = async {
                let stream = self.bus.configured(config.clone()).await?;
                let consumer = stream.get_or_create_consumer(CONSUMER, durable.clone()).await.map_err(Error::nats)?;
                consumer.batch().max_messages(AT_ONCE).expires(LISTEN_FOR).messages().await.map_err(Error::nats)
            };
            let mut messages = self.bus.call(listen).await?;
            let mut working = FuturesUnordered::new();
            let mut is_listening = true;
            while is_listening || !working.is_empty() {
                tokio::select! {
                    next = self.bus.breaker.guard(messages.next()), if is_listening => match next? {
                        Some(Ok(message)) => working.push(done(work(message.payload.clone()), message)),
                        Some(Err(error)) => return Err(Error::nats(error.to_string())),
                        None => is_listening = false,
                    },
                    Some(result) = working.next() => result?,
                }
            }
        }
    }
}

async fn done(work: impl Future<Output = Result<()>>, message: Message) -> Result<()> {
    work.await?;
    async { message.ack().await.map_err(Error::nats) }.timed().await
}
