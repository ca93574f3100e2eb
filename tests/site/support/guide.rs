use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use plaza::settings::Role;
use plaza_stand_ins::openai;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Client, Endpoint, TestApp};

/// Returns the flags that make a node use this mock endpoint as its language model.
pub fn model_flags(model: &Endpoint) -> [String; 3] {
    [format!("--llm-url={}/v1", model.url), "--llm-model=scripted".into(), "--llm-key=secret".into()]
}

pub fn says(text: &str) -> Response {
    sends(openai::events(text, &[]))
}

pub fn calls(calls: &[(&str, &str)]) -> Response {
    sends(openai::events("", calls))
}

pub fn sends(events: Vec<String>) -> Response {
    ([("content-type", "text/event-stream")], events.concat()).into_response()
}

/// Returns a model's response that streams the first two words at once, and the rest when `gate` becomes true.
pub fn hesitates(text: &str, gate: &watch::Sender<bool>) -> Response {
    held_back(openai::events(text, &[]), gate)
}

pub fn held_back(mut events: Vec<String>, gate: &watch::Sender<bool>) -> Response {
    let mut gate = gate.subscribe();
    let rest = events.split_off(3).concat();
    let rest = stream::once(async move { gate.wait_for(|is_open| *is_open).await.map(|_| rest).unwrap_or_default() });
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(stream::iter(events).chain(rest).map(Ok::<_, Infallible>)),
    )
        .into_response()
}

impl Endpoint {
    /// Makes the mock model respond with what `script` returns. The script receives the turn's question, and the
    /// results of the turn's tool calls so far.
    pub fn script(&self, script: impl Fn(&str, &[Value]) -> Response + Send + 'static) {
        self.answer(move |call| {
            let request = call.json();
            let messages = request["messages"].as_array().unwrap();
            let question = messages.iter().rfind(|message| message["role"] == "user").unwrap();
            let results = messages.iter().filter(|message| message["role"] == "tool");
            let results = results.map(|message| serde_json::from_str(message["content"].as_str().unwrap()).unwrap());
            Some(script(question["content"].as_str().unwrap(), &Vec::from_iter(results)))
        });
    }
}

impl TestApp {
    pub async fn with_model(flags: &[&str]) -> (Self, Endpoint) {
        let model = Endpoint::start().await;
        let own = model_flags(&model);
        let flags = [flags, &["--rate-limit-scale=1000"], &own.each_ref().map(String::as_str)].concat();
        (Self::with(&Role::ALL, &flags).await, model)
    }

    /// Hides the built-in help pages, so that the guide knows only what a test teaches it.
    pub async fn hide_help(&self) {
        for page in self.anyone.read("/v1/help").await["items"].as_array().unwrap() {
            self.admin.delete(&format!("/v1/knowledge/{}", page["id"].as_str().unwrap())).await.expect(204);
        }
    }

    pub async fn teach(&self, title: &str, body: &str) -> String {
        self.admin.post("/v1/knowledge", json!({"title": title, "body": body})).await.id()
    }
}

impl Client {
    /// Creates a chat and returns its API path.
    pub async fn chat(&self) -> String {
        format!("/v1/chats/{}", self.post("/v1/chats", json!({})).await.id())
    }

    pub async fn tell(&self, chat: &str, text: &str) {
        self.post(&format!("{chat}/messages"), json!({ "text": text })).await.expect(202);
    }

    /// Returns the answer to the newest message, and checks that the streamed deltas add up to that answer.
    pub async fn hear(&self, chat: &str) -> Value {
        self.listen(&format!("{chat}/stream")).await.answer("").await
    }

    pub async fn ask_in(&self, chat: &str, text: &str) -> Value {
        self.tell(chat, text).await;
        self.hear(chat).await
    }

    pub async fn ask(&self, text: &str) -> Value {
        self.ask_in(&self.chat().await, text).await
    }

    /// Calls a tool through `/mcp` and returns its result.
    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
        let client =
            self.with("content-type", "application/json").with("accept", "application/json, text/event-stream");
        let answer: Value =
            client.request("POST", "/mcp", call.to_string().into()).await.unwrap().json().await.unwrap();
        serde_json::from_str(answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")))
            .unwrap()
    }

    /// Calls a tool, and returns the given field of each result.
    pub async fn finds(&self, name: &str, arguments: Value, field: &str) -> Value {
        let found = self.tool(name, arguments).await;
        super::each(found["results"].as_array().unwrap_or_else(|| panic!("{found}")), field)
    }
}
