//! One model at an OpenAI-compatible endpoint.

use std::time::Duration;

use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
use tokio::time::{sleep, timeout};

const RETRIES: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// The HTTP client's timeout. Callers apply shorter limits of their own.
const LONGEST_CALL: Duration = Duration::from_secs(3600);
const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Service {
    client: Client,
    url: String,
    key: Option<String>,
    pub(crate) model: String,
    /// How long the endpoint may send nothing before the call fails.
    silence: Duration,
}

/// Why a call failed. No variant holds any part of the endpoint's answer, because an answer could repeat what a user
/// wrote.
#[derive(Debug, PartialEq)]
pub(crate) enum Failure {
    Status(StatusCode),
    Silent,
    Broken(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(formatter, "it answered {status}"),
            Self::Silent => formatter.write_str("it did not answer in time"),
            Self::Broken(cause) => formatter.write_str(cause),
        }
    }
}

pub(crate) struct Body {
    response: Response,
    silence: Duration,
    bytes: usize,
}

impl Service {
    /// `url` is the endpoint's base URL, up to and including `/v1`.
    pub fn new(url: &str, model: String, key: Option<String>, silence: Duration) -> plaza_eventsourcing::Result<Self> {
        let url =
            url.trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/embeddings").to_owned();
        Ok(Self { client: plaza_http::client(&url, LONGEST_CALL)?, url, key, model, silence })
    }

    pub(crate) fn patient(&self) -> Self {
        Self { silence: LONGEST_CALL, ..self.clone() }
    }

    /// Sends a request. Waits and tries again while the service answers 429 (rate limit) or 503 (overloaded).
    pub(crate) async fn post(&self, path: &str, body: &Value) -> Result<Body, Failure> {
        let mut retries = 0;
        loop {
            let request = self.client.post(format!("{}/{path}", self.url)).json(body);
            let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
            let response = timeout(self.silence, request.send()).await.map_err(|_| Failure::Silent)?.map_err(broken)?;
            let status = response.status();
            if status.is_success() {
                return Ok(Body { response, silence: self.silence, bytes: 0 });
            }
            let asked = response.headers().get("retry-after").and_then(|secs| secs.to_str().ok()?.trim().parse().ok());
            let backoff = (FIRST_DELAY * (1 << retries)).mul_f64(rand::random_range(1.0..1.5));
            let delay = asked.map_or(backoff, Duration::from_secs);
            if ![429, 503].contains(&status.as_u16()) || retries == RETRIES || delay > LONGEST_DELAY {
                return Err(Failure::Status(status));
            }
            retries += 1;
            sleep(delay).await;
        }
    }
}

impl Body {
    pub fn is_json(&self) -> bool {
        self.response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    }

    /// Appends the next chunk to `unread`. Returns false at the end of the body.
    pub async fn read(&mut self, unread: &mut Vec<u8>) -> Result<bool, Failure> {
        let next = timeout(self.silence, self.response.chunk()).await.map_err(|_| Failure::Silent)?;
        let Some(chunk) = next.map_err(broken)? else { return Ok(false) };
        self.bytes += chunk.len();
        unread.extend(chunk);
        if self.bytes > MAX_BODY_BYTES { Err(Failure::Broken("its answer is over 16 MiB".into())) } else { Ok(true) }
    }

    pub async fn json(mut self) -> Result<Value, Failure> {
        let mut bytes = Vec::new();
        while self.read(&mut bytes).await? {}
        json(&bytes)
    }
}

pub(crate) fn json(bytes: &[u8]) -> Result<Value, Failure> {
    let value: Value = serde_json::from_slice(bytes).map_err(|_| Failure::Broken("its answer is not JSON".into()))?;
    if value["error"].is_null() { Ok(value) } else { Err(Failure::Broken("its answer is an error".into())) }
}

fn broken(error: reqwest::Error) -> Failure {
    Failure::Broken(plaza_http::cause(error))
}
