//! The messages of a chat. Each turn has the user's question and, once the turn has ended, the guide's answer.

use plaza_domain::chat::{self, Call, ToolUse};
use plaza_domain::time::Time;
use plaza_projections::chats::TurnView;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, ToSchema)]
pub struct Message {
    pub id: Uuid,
    pub chat_id: Uuid,
    /// Plain text. `[1]` cites the source of that number.
    pub text: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[serde(flatten)]
    pub speaker: Speaker,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Speaker {
    User {
        /// Where I said that I was, in WGS-84.
        #[serde(skip_serializing_if = "Option::is_none")]
        lat: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        lon: Option<f64>,
    },
    Assistant(GuideAnswer),
}

/// What only the guide's messages have.
#[derive(Serialize, ToSchema)]
pub struct GuideAnswer {
    /// The message that it answers.
    pub reply_to: Uuid,
    /// `model`, `retrieval` if no model wrote it, or `stopped`, which has no text.
    pub ending: &'static str,
    /// With `retrieval`: `no_model`, `model_failed`, `time_limit`, `step_limit`, `repeated_call`, `token_budget` or
    /// `daily_budget`.
    pub reason: Option<&'static str>,
    /// The text ends before the model had finished it.
    pub cut_off: bool,
    /// Those that it cites, or all that the model was shown if it cites none.
    pub sources: Vec<Source>,
    pub tool_calls: Vec<ToolCall>,
    pub input_tokens: i64,
    pub output_tokens: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Source {
    pub number: u32,
    /// `place`, `review`, `knowledge`, `voucher`, `challenge` or `order`, or without an `id`: `estimate`, `weather` or `tool`.
    pub r#type: String,
    pub id: Option<Uuid>,
    pub title: String,
}

#[derive(Serialize, ToSchema)]
pub struct ToolCall {
    pub name: String,
    /// An object, or the model's text if that was not JSON.
    pub arguments: Value,
    /// Has `results` or `error`.
    #[schema(value_type = Object)]
    pub result: Value,
    pub failed: bool,
    pub duration_ms: u32,
}

impl Message {
    pub fn question(TurnView { row, question, .. }: &TurnView) -> Self {
        let (lat, lon) = question.point.map(|point| (point.lat(), point.lon())).unzip();
        let id = row.id.0;
        let text = question.text.clone();
        Self { id, chat_id: row.chat_id, text, created_at: row.created_at, speaker: Speaker::User { lat, lon } }
    }

    /// Returns the guide's answer, or `None` while the turn is still running.
    pub fn answer(TurnView { row, calls, reply, .. }: &TurnView) -> Option<Self> {
        let chat::Reply { text, is_cut_off, sources } = reply.clone().unwrap_or_default();
        let source = |chat::Source { number, kind, id, title }| Source { number, r#type: kind, id, title };
        let answer = GuideAnswer {
            reply_to: row.id.0,
            ending: reply.as_ref().map_or("stopped", |_| row.fallback.map_or("model", |_| "retrieval")),
            reason: row.fallback.map(Into::into),
            cut_off: is_cut_off,
            sources: sources.into_iter().map(source).collect(),
            tool_calls: calls.iter().map(tool_call).collect(),
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
        };
        // A stopped turn has no `ChatAnswered` event to give its answer an id, so the id is derived from the turn's id.
        let id = row.answer_id.unwrap_or(Uuid::from_u128(row.id.0.as_u128() ^ 1));
        let created_at = row.ended_at?;
        Some(Self { id, chat_id: row.chat_id, text, created_at, speaker: Speaker::Assistant(answer) })
    }
}

fn tool_call((tool, call): &(ToolUse, Call)) -> ToolCall {
    let [arguments, result] =
        [&call.arguments, &call.result].map(|text| serde_json::from_str(text).unwrap_or(text.clone().into()));
    ToolCall { name: call.name.clone(), arguments, result, failed: tool.failed, duration_ms: tool.duration_ms }
}
