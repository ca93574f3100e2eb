//! Asks the operator's screening service to judge a text or a picture.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plaza_secrets::signature::Secrets;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use uuid::Uuid;

const CALLS_AT_ONCE: usize = 64;
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Hook {
    http: reqwest::Client,
    url: String,
    secrets: Secrets,
    timeout: Duration,
    turns: Semaphore,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Text(&'a str),
    Picture { media_type: &'a str, file: &'a [u8] },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Hold,
    Refuse,
}

#[derive(Deserialize)]
struct Answer {
    verdict: Verdict,
}

impl Hook {
    pub fn new(url: &str, secrets: Secrets, timeout: Duration) -> plaza_eventsourcing::Result<Self> {
        let http = plaza_http::client(url, timeout)?;
        Ok(Self { http, url: url.to_owned(), secrets, timeout, turns: Semaphore::new(CALLS_AT_ONCE) })
    }

    /// Returns `None` if the service gives no usable answer in time. `kind` says where the content would appear.
    pub async fn judge(&self, kind: &str, user_id: Uuid, content: Content<'_>) -> Option<Verdict> {
        let asked = tokio::time::timeout(self.timeout, self.ask(kind, user_id, content)).await;
        let verdict = asked.unwrap_or_else(|_| Err("it did not answer in time".to_owned()));
        let result = verdict.as_ref().map_or("no_answer", |_| "answered");
        metrics::counter!("plaza_screening_calls_total", "result" => result).increment(1);
        verdict.inspect_err(|cause| tracing::warn!(cause, "the screening service gave no verdict")).ok()
    }

    async fn ask(&self, kind: &str, user_id: Uuid, content: Content<'_>) -> Result<Verdict, String> {
        let _turn = self.turns.acquire().await;
        let mut body = json!({ "kind": kind, "user_id": user_id });
        match content {
            Content::Text(text) => body["text"] = json!(text),
            Content::Picture { media_type, file } => {
                body["picture"] = json!({ "media_type": media_type, "base64": BASE64_STANDARD.encode(file) });
            }
        }
        let id = format!("scr_{}", Uuid::new_v4().simple());
        let request =
            self.secrets.sign(self.http.post(&self.url), &id, chrono::Utc::now(), body.to_string().into_bytes());
        let answer = plaza_http::send(request, MAX_ANSWER_BYTES).await?;
        if !answer.status.is_success() {
            return Err(format!("it answered {}", answer.status));
        }
        let parsed = serde_json::from_slice::<Answer>(&answer.body);
        parsed.map(|it| it.verdict).map_err(|_| "its answer has no verdict of pass, hold or refuse".to_owned())
    }
}
