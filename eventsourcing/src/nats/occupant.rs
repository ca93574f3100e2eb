//! Finds out who uses this namespace in NATS: which site owns its stream, and which nodes are connected now.

use std::time::Duration;

use async_nats::client::RequestErrorKind;
use async_nats::jetstream::stream::RawMessageErrorKind;
use async_nats::{Request, Subscriber};
use uuid::Uuid;

use super::{Bus, EVENTS, NUDGE, cloud_event};
use crate::breaker::Probe;
use crate::{Error, Result};

const NODES: &str = "nodes";
const ANSWER_WITHIN: Duration = Duration::from_millis(700);

#[cfg_attr(not(feature = "redis"), allow(dead_code))]
impl Bus {
    pub(crate) fn stream_of_another_site(&self, owner: Uuid) -> Error {
        Error::Unusable(format!(
            "this NATS holds the events of another site, {owner}. Give this site a {} of its own, or a NATS of its own. \
             If that site is gone for good, `{} take-over` deletes its streams",
            self.namespace.instance_setting(),
            self.namespace.application(),
        ))
    }

    /// Returns the site whose events the stream holds. This and [`Self::some_node`] also work while the bus is barred.
    pub(crate) async fn stream_owner(&self) -> Result<Option<Uuid>> {
        let Some(stream) = self.events().await? else { return Ok(None) };
        let info = stream.cached_info();
        if let Some(named) = info.config.description.as_ref().and_then(|text| text.parse().ok()) {
            return Ok(Some(named));
        }
        match stream.get_raw_message(info.state.last_sequence.max(1)).await {
            Ok(last) => Ok(cloud_event::site_of(&last.payload)),
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(Error::nats(error)),
        }
    }

    /// Returns the id of any node that is connected now. A relay that listens for nudges but does not answer with an id
    /// is reported as the nil id.
    pub(crate) async fn some_node(&self) -> Result<Option<Uuid>> {
        // A missing answer from the nodes means something only if the server itself answers.
        self.jetstream.clone().ask().await?;
        let ask = async |name| {
            let request = Request::new().timeout(Some(ANSWER_WITHIN));
            self.client.send_request(self.namespace.subject(name), request).await.map_err(|error| error.kind())
        };
        match ask(NODES).await {
            Ok(answer) => Ok(Uuid::from_slice(&answer.payload).ok()),
            Err(RequestErrorKind::NoResponders) => {
                Ok(matches!(ask(NUDGE).await, Err(RequestErrorKind::TimedOut)).then(Uuid::nil))
            }
            Err(_) => Ok(None),
        }
    }

    /// Subscribes to the requests that [`Self::some_node`] sends.
    pub(crate) async fn questions(&self) -> Result<Subscriber> {
        self.client.subscribe(self.namespace.subject(NODES)).await.map_err(Error::nats)
    }

    pub(crate) async fn answer(&self, question: async_nats::Message, node: Uuid) {
        if let Some(inbox) = question.reply {
            let _ = self.client.publish(inbox, node.as_bytes().to_vec().into()).await;
        }
    }

    /// Deletes the stream of events, and these queues.
    pub(crate) async fn delete_streams(&self, queues: &[&str]) -> Result<()> {
        for name in queues {
            // A missing queue is not an error. If the server is down, the next call fails as well.
            let _ = self.jetstream.delete_stream(self.namespace.stream(name)).await;
        }
        self.jetstream.delete_stream(self.namespace.stream(EVENTS)).await.map(drop).map_err(Error::nats)
    }
}
