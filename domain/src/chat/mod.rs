//! A user's conversation with the guide. A chat accepts each step and each answer only once, even if several workers
//! report it.

mod event;
mod text;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, handled_by_deciding};
use serde::{Deserialize, Serialize};

pub use event::{ChatEvent, Fallback, Tokens, ToolUse};
pub use text::{Call, Question, Reply, Source, citations, title};

use crate::time::Day;
use crate::version::{self, OnlyIf};
use crate::{ChatId, Encrypted, MessageId, Refusal, UserId};

const MAX_OPEN_TURNS: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chat {
    owner: Option<UserId>,
    title: Option<Encrypted>,
    deleted: bool,
    /// The turns that have no answer yet, oldest first, each with its number of steps.
    open: Vec<(MessageId, u32)>,
    summarised_through: i64,
}

#[derive(Clone, Debug)]
pub enum ChatCommand {
    Start(UserId, Option<Encrypted>),
    Rename {
        title: Option<Encrypted>,
        only_if: OnlyIf,
    },
    Send(MessageId, Encrypted),
    Stop,
    Delete,
    /// The guide reports its progress. The tokens are counted even if the progress comes too late to be accepted.
    Report {
        turn_id: MessageId,
        used: Option<(Day, Tokens)>,
        progress: Option<Progress>,
    },
}

#[derive(Clone, Debug)]
pub enum Progress {
    Step(Vec<ToolUse>),
    Answer { answer_id: MessageId, fallback: Option<Fallback>, reply: Encrypted },
    Summary { through: i64, summary: Encrypted },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum ChatError {
    #[error("{MAX_OPEN_TURNS} messages of this chat wait for an answer already")]
    TooManyWaiting,
}

impl Chat {
    /// Checks that the user owns this chat, even if it was deleted. Anyone else gets "not found".
    pub fn require_owner(&self, user: UserId) -> Result<(), Refusal> {
        if self.owner == Some(user) { Ok(()) } else { Err(Refusal::NotFound("chat")) }
    }

    /// Whether the chat would accept this progress. It would not if the turn has ended, or if another worker has
    /// reported the same progress first.
    pub fn awaits(&self, turn_id: MessageId, progress: &Progress) -> bool {
        let steps = self.open.iter().find(|(id, _)| *id == turn_id).map(|(_, steps)| *steps);
        match progress {
            Progress::Step(tools) => steps.is_some() && tools.iter().all(|tool| Some(tool.step) == steps),
            Progress::Answer { .. } => steps.is_some(),
            Progress::Summary { through, .. } => !self.deleted && *through > self.summarised_through,
        }
    }
}

impl Decide for Chat {
    type Id = ChatId;
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: ChatCommand) -> Result<Vec<ChatEvent>, Refusal> {
        use ChatEvent::*;
        let user_id = match (self.owner, &command) {
            (None, ChatCommand::Start(user_id, _)) => *user_id,
            (owner, _) => owner.ok_or(Refusal::NotFound("chat"))?,
        };
        Ok(match command {
            ChatCommand::Start(_, title) => {
                Vec::from_iter(self.owner.is_none().then_some(ChatStarted { user_id, title }))
            }
            ChatCommand::Delete => Vec::from_iter((!self.deleted).then_some(ChatDeleted { user_id })),
            ChatCommand::Report { turn_id, used, progress } => {
                let mut events =
                    Vec::from_iter(used.map(|(day, tokens)| ChatTokensUsed { user_id, turn_id, day, tokens }));
                match progress.filter(|progress| self.awaits(turn_id, progress)) {
                    Some(Progress::Step(tools)) => {
                        events.extend(tools.into_iter().map(|tool| ChatToolCalled { user_id, turn_id, tool }));
                    }
                    Some(Progress::Answer { answer_id, fallback, reply }) => {
                        events.push(ChatAnswered { user_id, turn_id, answer_id, fallback, reply });
                    }
                    Some(Progress::Summary { through, summary }) => {
                        events.push(ChatSummarised { user_id, through, summary })
                    }
                    None => {}
                }
                events
            }
            _ if self.deleted => return Err(Refusal::NotFound("chat")),
            ChatCommand::Rename { title, only_if } => {
                version::require(&only_if, "chat", version::of(&self.title))?;
                vec![ChatRenamed { user_id, title }]
            }
            ChatCommand::Send(..) if self.open.len() >= MAX_OPEN_TURNS => {
                return Err(Refusal::rule(ChatError::TooManyWaiting));
            }
            ChatCommand::Send(turn_id, question) => vec![ChatMessageSent { user_id, turn_id, question }],
            ChatCommand::Stop => self.open.iter().map(|&(turn_id, _)| ChatTurnStopped { user_id, turn_id }).collect(),
        })
    }
}

impl Aggregate for Chat {
    const TYPE: &'static str = "chat";
    type Command = ChatCommand;
    type Event = ChatEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ChatEvent) {
        match event {
            ChatEvent::ChatStarted { user_id, title } => {
                self.owner = Some(user_id);
                self.title = title;
            }
            ChatEvent::ChatRenamed { title, .. } => self.title = title,
            ChatEvent::ChatMessageSent { turn_id, .. } => self.open.push((turn_id, 0)),
            ChatEvent::ChatToolCalled { turn_id, tool, .. } => {
                self.open.iter_mut().filter(|(id, _)| *id == turn_id).for_each(|(_, steps)| *steps = tool.step + 1);
            }
            ChatEvent::ChatAnswered { turn_id, .. } | ChatEvent::ChatTurnStopped { turn_id, .. } => {
                self.open.retain(|(id, _)| *id != turn_id);
            }
            ChatEvent::ChatSummarised { through, .. } => self.summarised_through = through,
            ChatEvent::ChatDeleted { .. } => (self.deleted, self.open) = (true, Vec::new()),
            ChatEvent::ChatTokensUsed { .. } => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{execute, id};

    #[test]
    fn of_two_workers_only_the_first_has_its_step_or_answer_taken_and_both_have_their_tokens_counted() {
        let encrypted =
            Encrypted { key_id: id(1), alg: String::new(), nonce: String::new(), ciphertext: String::new() };
        let mut chat = Chat { owner: Some(id(1)), open: vec![(id(2), 0)], ..Chat::default() };
        let step =
            |step| Progress::Step(vec![ToolUse { step, duration_ms: 1, failed: false, call: encrypted.clone() }]);
        let answer = Progress::Answer { answer_id: id(3), fallback: None, reply: encrypted.clone() };

        let written = [step(0), step(0), step(1), answer.clone(), answer, step(2)].map(|progress| {
            let report =
                ChatCommand::Report { turn_id: id(2), used: Some(Default::default()), progress: Some(progress) };
            execute(&mut chat, report).unwrap().len()
        });

        assert_eq!(written, [2, 1, 2, 2, 1, 1]);
    }
}
