//! The messages that a model is sent.

use plaza_domain::chat::Call;
use plaza_eventsourcing::Result;
use plaza_projections::chats::TurnView;
use serde_json::{Value, json};

use super::Turn;
use crate::clipped;
use crate::tools::quoted;

const PREFERENCES: usize = 8;
/// An earlier message is cut to this size.
const MESSAGE_BYTES: usize = 4000;

impl Turn<'_> {
    /// Returns the first messages: the rules, what is known about the user, the recent turns, and the question.
    pub(super) async fn opening(&self) -> Result<Vec<Value>> {
        let tools = &self.guide.tools;
        let seen = self.asker.seen;
        let question = &self.view.question;
        let chat = tools.read_models.chats().get(seen, self.key, self.chat).await?;
        let stated = Vec::from_iter(self.preferences.iter().map(|(id, text)| (*id, text.as_str())));
        let (summarised, summary) = chat.map_or((0, None), |chat| (chat.row.summarised, chat.summary));
        let known = json!({
            "local_time": tools.local(tools.clock.now()),
            "user_position": question.point.map(|point| format!("{:.4},{:.4}", point.lat(), point.lon())),
            "user_preferences": tools.retrieval.recall(self.key.id, &stated, &question.text, PREFERENCES).await?,
            "user_excludes": self.exclusions.things,
            "summary_of_earlier_turns": summary,
        });
        let rules = json!({"role": "system", "content": format!("{}\n{}", include_str!("prompt.txt"), quoted(&known))});
        let earlier = self.earlier.iter().rev().filter(|turn| turn.row.position > summarised).flat_map(exchange);
        Ok([rules].into_iter().chain(earlier).chain([json!({"role": "user", "content": question.text})]).collect())
    }
}

/// Returns a turn as a question and an answer. Some chat templates require the two roles to alternate, so a stopped
/// turn gets a placeholder answer.
pub(super) fn exchange(turn: &TurnView) -> [Value; 2] {
    let answer = match &turn.reply {
        None => "(stopped)".to_owned(),
        // A fallback answer quotes other people. It is passed as data, so that their words do not count as the guide's
        // own.
        Some(reply) if turn.row.fallback.is_some() => quoted(&json!({"search_results_shown": uncited(&reply.text)})),
        Some(reply) => uncited(&reply.text).replace('<', "‹"),
    };
    [
        json!({"role": "user", "content": clipped(&turn.question.text, MESSAGE_BYTES)}),
        json!({"role": "assistant", "content": answer}),
    ]
}

/// Removes the citations from an earlier answer. Each turn numbers its sources from 1, so an old number would point to
/// the wrong source.
fn uncited(answer: &str) -> String {
    let pieces = plaza_domain::chat::citations(clipped(answer, MESSAGE_BYTES));
    pieces.map(|(text, cited)| if cited.is_empty() { text } else { text.trim_end_matches(' ') }).collect()
}

pub(crate) fn steps(calls: &[(u32, Call)]) -> Vec<Value> {
    let mut messages = Vec::new();
    for step in calls.chunk_by(|left, right| left.0 == right.0) {
        let requests = step.iter().map(|(_, call)| {
            // Several endpoints refuse a history that has arguments which are not JSON.
            let arguments = arguments(&call.arguments).unwrap_or(json!({})).to_string();
            let mut request =
                json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
            if let Some(extra) = &call.extra_content {
                request["extra_content"] = extra.clone();
            }
            request
        });
        let mut asked = json!({"role": "assistant", "content": step[0].1.said, "tool_calls": Vec::from_iter(requests)});
        if let Some(reasoning) = &step[0].1.reasoning {
            asked["reasoning_content"] = json!(reasoning);
        }
        messages.push(asked);
        messages.extend(
            step.iter().map(|(_, call)| json!({"role": "tool", "tool_call_id": call.id, "content": call.result})),
        );
    }
    messages
}

/// Parses a tool call's arguments. Blank text counts as an empty object.
pub(super) fn arguments(written: &str) -> Option<Value> {
    if written.trim().is_empty() {
        Some(json!({}))
    } else {
        serde_json::from_str(written).ok().filter(Value::is_object)
    }
}
