//! Assembles a model's answer from streamed chunks. Providers differ in how they split an answer into chunks.

use plaza_domain::chat::Tokens;
use serde_json::Value;

use crate::clipped;

/// The values of `finish_reason` that mean an unfinished text. The last two are Zhipu's and DeepSeek's own.
const STOPPED: [&str; 4] = ["length", "content_filter", "sensitive", "insufficient_system_resource"];
/// This limit and the limits below keep one step of a turn small enough to be stored in an event.
pub(crate) const MAX_TEXT_BYTES: usize = 48 << 10;
const MAX_REASONING_BYTES: usize = 48 << 10;
const MAX_ARGUMENT_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 128;
/// The most tool calls in one step. Further calls are dropped, and the model can repeat them in its next step.
const MAX_CALLS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Completion {
    pub text: String,
    /// The model's reasoning text. DeepSeek refuses a tool's result unless the reasoning is sent back with the tool
    /// call, even if the reasoning is empty.
    pub reasoning: Option<String>,
    pub calls: Vec<Request>,
    pub tokens: Option<Tokens>,
    pub is_finished: bool,
    /// Whether the endpoint stopped the model, at its limit of tokens or by its content filter.
    pub was_stopped: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Request {
    index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Completion {
    pub fn is_full(&self) -> bool {
        self.text.len() + char::MAX.len_utf8() > MAX_TEXT_BYTES
    }

    /// Adds a chunk to the answer. `field` is `delta` for a streamed chunk, and `message` for a whole answer.
    pub fn add(&mut self, chunk: &Value, field: &str) {
        let count = |name| chunk["usage"][name].as_u64().map(|count| count.min(u32::MAX.into()) as u32);
        let tokens =
            count("prompt_tokens").zip(count("completion_tokens")).map(|(input, output)| Tokens { input, output });
        self.tokens = tokens.filter(|tokens| tokens.total() > 0).or(self.tokens);
        let finish_reason = chunk["choices"][0]["finish_reason"].as_str().unwrap_or_default();
        self.is_finished |= !finish_reason.is_empty();
        self.was_stopped |= STOPPED.contains(&finish_reason);
        let part = &chunk["choices"][0][field];
        if let Some(text) = part["content"].as_str().or(part["refusal"].as_str()) {
            let text = if self.text.is_empty() { text.trim_start() } else { text };
            append(&mut self.text, text, MAX_TEXT_BYTES);
        }
        if let Some(reasoning) = part["reasoning_content"].as_str() {
            append(self.reasoning.get_or_insert_default(), reasoning, MAX_REASONING_BYTES);
        }
        for call in part["tool_calls"].as_array().into_iter().flatten() {
            self.add_call(call, field == "message");
        }
    }

    fn add_call(&mut self, part: &Value, is_whole: bool) {
        let text =
            |value: &Value| clipped(value.as_str().unwrap_or_default(), MAX_NAME_BYTES).replace(char::is_control, "");
        let index = part["index"].as_u64();
        let id = text(&part["id"]);
        let name = text(&part["function"]["name"]);
        // Neither the index nor the id alone shows whether this part continues an earlier call. Ollama gives every call
        // the same index, or no index, and Qwen continues a call with an empty id.
        let is_continued = |call: &Request| match id.is_empty() {
            true => call.index == index && (name.is_empty() || call.name.is_empty() || index.is_some()),
            false => call.index == index && call.id == id,
        };
        let continued = self.calls.iter().rposition(is_continued).filter(|_| !is_whole);
        if continued.is_none() && self.calls.len() == MAX_CALLS {
            return;
        }
        let at = continued.unwrap_or_else(|| {
            self.calls.push(Request { index, id, ..Request::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.name.is_empty() {
            call.name = name;
        }
        match &part["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => append(&mut call.arguments, text, MAX_ARGUMENT_BYTES),
            object => append(&mut call.arguments, &object.to_string(), MAX_ARGUMENT_BYTES),
        }
    }
}

fn append(text: &mut String, more: &str, max_bytes: usize) {
    let more = clipped(more, max_bytes - text.len());
    text.extend(more.chars().filter(|c| !c.is_control() || ['\n', '\t'].contains(c)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn two_calls_are_told_apart_in_every_dialect() {
        let part = |index: Value, id: Value, name: Value, arguments: Value| json!({"choices": [{"delta": {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}}]});
        let interleaved =
            json!([[0, "a", "x", ""], [1, "b", "y", "{"], [0, null, null, "{\"q\":1}"], [1, null, null, "}"]]);
        let empty_ids = json!([[0, "a", "x", "{\"q\""], [0, "", "", ":1}"], [1, "b", "y", null], [1, "", "", "{}"]]);
        let one_index = json!([[0, "a", "x", "{\"q\":1}"], [0, "b", "y", "{}"]]);
        let bare = json!([[null, null, "x", {"q": 1}], [null, null, "y", {}]]);

        for dialect in [interleaved, empty_ids, one_index, bare] {
            let mut completion = Completion::default();
            for it in dialect.as_array().unwrap() {
                completion.add(&part(it[0].clone(), it[1].clone(), it[2].clone(), it[3].clone()), "delta");
            }
            let calls = Vec::from_iter(completion.calls.iter().map(|call| format!("{}{}", call.name, call.arguments)));
            assert_eq!(calls, ["x{\"q\":1}", "y{}"], "{dialect}");
        }
    }

    #[test]
    fn a_completion_is_cut_to_48_kib_and_eight_calls_of_8_kib() {
        let call = json!({"function": {"name": "route", "arguments": "a".repeat(8193)}});
        let message = json!({"content": "a".repeat(49_153), "tool_calls": vec![call; 9]});
        let mut completion = Completion::default();

        completion.add(&json!({"choices": [{ "message": message }]}), "message");

        assert_eq!(completion.text.len(), 49_152);
        assert_eq!(Vec::from_iter(completion.calls.iter().map(|call| call.arguments.len())), [8192; 8]);
    }
}
