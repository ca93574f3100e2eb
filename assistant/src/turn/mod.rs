//! A turn: the reactor's handling of one message, which ends in one answer.
//!
//! Each step is stored as an event, so a worker that takes a turn over continues from the last step.

mod answer;
mod fallback;
mod listing;
mod plan;
mod prompt;
mod steps;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plaza_commands::Context;
use plaza_commands::chats::Chats;
use plaza_domain::chat::{Call, Chat, ChatEvent, Fallback, Tokens};
use plaza_domain::preferences::MAX_PREFERENCES;
use plaza_domain::{ChatId, MessageId};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Recorded, Result};
use plaza_identity::Key;
use plaza_projections::PageRequest;
use plaza_projections::chats::{TurnView, Turns};
use plaza_projections::waiters::Waiter;
use plaza_reactors::{because_of, guide};
use tokio::sync::watch;
use uuid::Uuid;

pub(crate) use prompt::steps as step_messages;

use crate::Model;
use crate::exclusions::Exclusions;
use crate::live::{self, Draft};
use crate::mcp::Servers;
use crate::tools::{Asker, Tools};

/// The model sees at most this many earlier turns word for word. When this many turns are not yet summarised, all but
/// the last few are summarised.
const RECENT_TURNS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Budgets {
    /// How many times the model may be called in one turn.
    pub steps: u32,
    pub turn_tokens: u64,
    /// How many tokens each user may spend in a day.
    pub daily_tokens: u64,
    pub turn_time: Duration,
}

pub struct Guide {
    pub model: Option<Model>,
    pub tools: Arc<Tools>,
    pub servers: Servers,
    pub budgets: Budgets,
    pub chats: Chats,
    pub bus: Bus,
    pub log: Log,
}

struct Turn<'a> {
    guide: &'a Guide,
    context: Context,
    key: &'a Key,
    chat: ChatId,
    view: TurnView,
    /// The chat's last turns before this one, and the user's preferences. Both have the latest first.
    earlier: Vec<TurnView>,
    preferences: Vec<(Uuid, String)>,
    exclusions: Exclusions,
    asker: Asker,
    /// The tool calls so far, each with the number of its step.
    calls: Vec<(u32, Call)>,
    tokens: u64,
    /// Tokens that have been spent, or are being spent, and are not in the log yet.
    unreported: Option<Tokens>,
    /// Whether a model wrote this turn's answer.
    has_model: bool,
    /// Whether the model's answer ends before the model had finished it.
    is_cut_off: bool,
    draft: &'a watch::Sender<Draft>,
}

/// Why a model's loop ended without an answer.
enum Abort {
    Fallback(Fallback),
    /// The turn was stopped, or another worker is ahead.
    Overtaken,
    Failed(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Guide {
    /// Runs the guide's background work, on the worker that runs the guide's reactor.
    pub async fn run(&self, pool: &Pool) {
        tokio::join!(self.servers.run(pool), self.tools.retrieval.embed_forever());
    }

    /// Returns once the turn has been stopped or its chat is gone.
    async fn ended(&self, mut news: Waiter, key: &Key, chat: ChatId, turn: MessageId) {
        loop {
            let found = self.tools.read_models.chats().turn(Some(news.next().await), key, chat, turn).await;
            if found.is_ok_and(|turn| turn.is_none_or(|turn| turn.row.ended_at.is_some() && turn.reply.is_none())) {
                return;
            }
        }
    }
}

#[async_trait]
impl Reactor for Guide {
    fn spec(&self) -> Spec {
        guide::SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event.of::<Chat>(), Some((_, ChatEvent::ChatMessageSent { .. })))
    }

    /// Allows time for the model's answer, then for the fallback answer, and then for a summary.
    fn patience(&self) -> Duration {
        self.budgets.turn_time + self.tools.timeout + Duration::from_secs(120)
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let Some((chat, &ChatEvent::ChatMessageSent { user_id, turn_id, .. })) = event.event.of::<Chat>() else {
            return Ok(Reacted::Done);
        };
        let chats = &self.tools.read_models.chats();
        let news = chats.waiters.for_work(user_id);
        // The turn is read at the head of the log, to include steps that another worker may have recorded.
        let (key, head) = tokio::try_join!(chats.key(user_id), self.log.head())?;
        let (Some(key), seen) = (&key, Some(head.position)) else { return Ok(Reacted::Done) };
        let Some(view) = chats.turn(seen, key, chat, turn_id).await?.filter(|turn| turn.row.ended_at.is_none()) else {
            return Ok(Reacted::Done);
        };
        let (preferences, earlier) = tokio::try_join!(
            chats.preferences(seen, key, PageRequest { limit: MAX_PREFERENCES as u32, after: None }),
            chats.turns(seen, key, Some(chat), Turns::Through(view.row.position - 1), RECENT_TURNS as i64),
        )?;
        let preferences = Vec::from_iter(preferences.items.into_iter().map(|it| (it.id, it.text)));
        let questions = [&view].into_iter().chain(&earlier).map(|turn| turn.question.text.as_str());
        let exclusions = Exclusions::of(questions.chain(preferences.iter().map(|(_, text)| text.as_str())));
        let (draft, drafts) = watch::channel(Draft::default());
        let mut turn = Turn {
            guide: self,
            context: because_of(event, guide::SPEC),
            key,
            chat,
            asker: Asker { user: Some(user_id), seen, point: view.question.point },
            calls: view.calls.iter().map(|(tool, call)| (tool.step, call.clone())).collect(),
            tokens: (view.row.input_tokens + view.row.output_tokens).unsigned_abs(),
            unreported: None,
            has_model: false,
            is_cut_off: false,
            view,
            earlier,
            preferences,
            exclusions,
            draft: &draft,
        };
        let answered = tokio::select! {
            answered = turn.answer() => answered,
            () = self.ended(news, key, chat, turn_id) => Ok(false),
            never = live::tell(&self.bus, key, turn_id, drafts) => match never {},
        };
        if matches!(answered, Ok(true)) && turn.has_model {
            turn.summarise().await;
        }
        if turn.unreported.is_some() {
            turn.report(None).await?;
        }
        // If the chat refused a step, the turn may still be open, with a step that this attempt did not know about. So
        // the reactor tries again.
        Ok(if answered? { Reacted::Done } else { Reacted::AgainAt(self.tools.clock.now()) })
    }
}
