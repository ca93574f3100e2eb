//! Streams an answer from the worker that writes it to every node on which a client is listening.
//!
//! Nothing is stored here. The worker publishes each change, encrypted, over NATS. On request it publishes the whole
//! draft.

mod listener;
mod place;

use std::convert::Infallible;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use plaza_domain::{Encrypted, MessageId};
use plaza_eventsourcing::nats::Bus;
use plaza_identity::Key;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uuid::Uuid;

pub use listener::{Listener, Listening, MAX_LISTENERS_PER_USER};
pub use place::{Frame, Place};

/// Changes are batched for this long, so that NATS does not carry a message for each token. The first token is sent at
/// once.
const TELL_AT_MOST_EVERY: std::time::Duration = std::time::Duration::from_millis(15);

/// The part of a turn that has been written so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Draft {
    /// The tools that were called.
    pub tools: Vec<String>,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
struct Change {
    /// Tells apart two workers that write the same turn.
    writer: Uuid,
    number: u64,
    /// Whether this change's text is appended to the earlier text. Otherwise it replaces the earlier text.
    adds: bool,
    draft: Draft,
}

fn subjects(turn: MessageId) -> [String; 2] {
    [format!("turns.{turn}"), format!("turns.{turn}.ask")]
}

pub(crate) async fn tell(bus: &Bus, key: &Key, turn: MessageId, mut drafts: watch::Receiver<Draft>) -> Infallible {
    let [subject, ask] = subjects(turn);
    let writer = Uuid::new_v4();
    let mut asked = bus.listen(&ask).await;
    let mut told = None::<String>;
    let mut number = 0;
    loop {
        let Draft { tools, text } = drafts.borrow_and_update().clone();
        let added = told.and_then(|told| text.strip_prefix(&told));
        let draft = Draft { tools, text: added.unwrap_or(&text).to_owned() };
        let encrypted = key.encrypt(turn, &Change { writer, number, adds: added.is_some(), draft });
        if let Some(message) = encrypted.ok().and_then(|encrypted| serde_json::to_vec(&encrypted).ok()) {
            bus.tell(&subject, message.into()).await;
        }
        if !text.is_empty() {
            tokio::time::sleep(TELL_AT_MOST_EVERY).await;
        }
        number += 1;
        told = tokio::select! {
            Ok(()) = drafts.changed() => Some(text),
            _ = asked.next() => None,
        };
    }
}

/// A copy of a worker's draft.
struct Copy {
    bus: Bus,
    turn: MessageId,
    changes: BoxStream<'static, Vec<u8>>,
    last: Option<(Uuid, u64)>,
    draft: Draft,
}

impl Copy {
    async fn start(bus: &Bus, turn: MessageId) -> Self {
        let [subject, ask] = subjects(turn);
        let changes = bus.listen(&subject).await.map(Vec::from).boxed();
        bus.tell(&ask, Default::default()).await;
        Self { bus: bus.clone(), turn, changes, last: None, draft: Draft::default() }
    }

    /// Waits for the next change that can be applied. If a change was lost, asks the worker for the whole draft.
    async fn follow(&mut self, key: &Key) {
        while let Some(message) = self.changes.next().await {
            let encrypted = serde_json::from_slice::<Encrypted>(&message).ok();
            let Some(Change { writer, number, adds, mut draft }) =
                encrypted.and_then(|it| key.decrypt(self.turn, &it).ok())
            else {
                continue;
            };
            if adds && self.last != Some((writer, number.wrapping_sub(1))) {
                self.bus.tell(&subjects(self.turn)[1], Default::default()).await;
                continue;
            }
            if adds {
                draft.text.insert_str(0, &self.draft.text);
            }
            self.last = Some((writer, number));
            self.draft = draft;
            return;
        }
    }
}
