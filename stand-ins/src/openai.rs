//! The answers of an OpenAI-compatible endpoint.

use serde_json::{Value, json};

/// What each answer says that it cost.
pub const TOKENS: (u64, u64) = (100, 10);

fn usage() -> Value {
    json!({"prompt_tokens": TOKENS.0, "completion_tokens": TOKENS.1, "total_tokens": TOKENS.0 + TOKENS.1})
}

fn finish_reason(calls: &[(&str, &str)]) -> &'static str {
    if calls.is_empty() { "stop" } else { "tool_calls" }
}

/// A completion as server-sent events: one for the role, one for each word, then the calls, each a name and its
/// arguments in two halves, and the end.
pub fn events(text: &str, calls: &[(&str, &str)]) -> Vec<String> {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(text.split_inclusive(' ').map(|word| json!({ "content": word })));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let (first, second) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let start = json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": {"name": name, "arguments": first}});
        deltas.extend(
            [start, json!({"index": index, "function": {"arguments": second}})]
                .map(|call| json!({ "tool_calls": [call] })),
        );
    }
    let choices = deltas.into_iter().map(|delta| json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let choices = choices.chain([json!([{"index": 0, "delta": {}, "finish_reason": finish_reason(calls)}])]);
    let chunks = choices.map(|choices| (choices, Value::Null)).chain([(json!([]), usage())]);
    let chunks = chunks.map(|(choices, usage)| {
        json!({"id": "c", "object": "chat.completion.chunk", "choices": choices, "usage": usage}).to_string()
    });
    chunks.chain(["[DONE]".to_owned()]).map(|data| format!("data: {data}\n\n")).collect()
}

/// The same as one answer.
pub fn completion(text: &str, calls: &[(&str, &str)]) -> Value {
    let listed = calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({"id": format!("call_{index}"), "type": "function", "function": {"name": name, "arguments": arguments}})
    });
    let message = json!({"role": "assistant", "content": text, "tool_calls": Value::from_iter(listed)});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(calls)});
    json!({"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage()})
}

pub fn embeddings(request: &Value, vector: impl Fn(&str) -> Vec<f32>) -> Value {
    let texts = request["input"].as_array().into_iter().flatten().filter_map(Value::as_str).enumerate();
    let data = texts.map(|(index, text)| json!({"object": "embedding", "index": index, "embedding": vector(text)}));
    json!({"object": "list", "data": Value::from_iter(data), "model": request["model"]})
}
