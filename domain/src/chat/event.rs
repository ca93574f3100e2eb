//! What happens in a chat. Everything that a user or a model wrote is encrypted. Ids, counts and durations are not.

use plaza_eventsourcing::domain_event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Day;
use crate::{Encrypted, MessageId, UserId};

/// Why no model wrote an answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fallback {
    NoModel,
    ModelFailed,
    TimeLimit,
    StepLimit,
    RepeatedCall,
    TokenBudget,
    DailyBudget,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u32,
    pub output: u32,
}

impl Tokens {
    pub fn total(self) -> u64 {
        u64::from(self.input) + u64::from(self.output)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolUse {
    /// From 0. The calls of one step ran at once.
    pub step: u32,
    pub duration_ms: u32,
    pub failed: bool,
    /// The tool, its arguments and its result.
    pub call: Encrypted,
}

/// A turn is named by the message that began it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ChatEvent {
    /// A user began a chat with the guide.
    ChatStarted { user_id: UserId, title: Option<Encrypted> },
    /// The owner gave the chat another title, or none.
    ChatRenamed { user_id: UserId, title: Option<Encrypted> },
    /// The owner sent a message, which begins a turn.
    ChatMessageSent { user_id: UserId, turn_id: MessageId, question: Encrypted },
    /// The guide used a tool.
    ChatToolCalled { user_id: UserId, turn_id: MessageId, tool: ToolUse },
    /// A model was called. The counts are estimates where it gave none.
    ChatTokensUsed { user_id: UserId, turn_id: MessageId, day: Day, tokens: Tokens },
    /// The guide answered. With a `fallback`, no model wrote the answer.
    ChatAnswered {
        user_id: UserId,
        turn_id: MessageId,
        answer_id: MessageId,
        fallback: Option<Fallback>,
        reply: Encrypted,
    },
    /// The user stopped a turn before it was answered.
    ChatTurnStopped { user_id: UserId, turn_id: MessageId },
    /// A model summed up the turns that began up to the position `through`.
    ChatSummarised { user_id: UserId, through: i64, summary: Encrypted },
    /// The chat was deleted, by its owner or because they left.
    ChatDeleted { user_id: UserId },
}

domain_event!(ChatEvent);

impl ChatEvent {
    pub fn user_id(&self) -> UserId {
        match self {
            Self::ChatStarted { user_id, .. }
            | Self::ChatRenamed { user_id, .. }
            | Self::ChatMessageSent { user_id, .. }
            | Self::ChatToolCalled { user_id, .. }
            | Self::ChatTokensUsed { user_id, .. }
            | Self::ChatAnswered { user_id, .. }
            | Self::ChatTurnStopped { user_id, .. }
            | Self::ChatSummarised { user_id, .. }
            | Self::ChatDeleted { user_id } => *user_id,
        }
    }
}
