//! Calls to Stripe's API, following its rules on idempotency keys, retries and errors.

use std::time::Duration;

use plaza_http::Answer;
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ProviderError;

const VERSION: &str = "2026-12-16.endive";
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 8 << 20;
const RETRY_AFTER_MS: [u64; 2] = [500, 1000];

pub(super) type Form<'a> = &'a [(&'a str, &'a str)];

pub(super) struct Client {
    http: reqwest::Client,
    url: String,
    key: String,
}

impl Client {
    pub fn new(url: String, key: String) -> plaza_eventsourcing::Result<Self> {
        Ok(Self { http: plaza_http::client(&url, ANSWER_WITHIN)?, url, key })
    }

    pub fn is_live(&self) -> bool {
        self.key.contains("_live_")
    }

    /// Stripe takes no idempotency key here, as reading is safe to repeat.
    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: Form<'_>) -> Result<T, ProviderError> {
        self.send(|| self.http.get(format!("{}/v1/{path}", self.url)).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, key: &str, form: Form<'_>) -> Result<T, ProviderError> {
        self.send(|| self.http.post(format!("{}/v1/{path}", self.url)).header("idempotency-key", key).form(form)).await
    }

    async fn send<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T, ProviderError> {
        let mut delays = RETRY_AFTER_MS.into_iter();
        loop {
            let answer =
                plaza_http::send(request().bearer_auth(&self.key).header("stripe-version", VERSION), MAX_ANSWER_BYTES)
                    .await;
            match delays.next().filter(|_| answer.as_ref().map_or(true, should_retry)) {
                Some(ms) => tokio::time::sleep(Duration::from_millis(ms / 2 + rand::random_range(0..ms))).await,
                None => return read(answer.map_err(ProviderError::Unavailable)?),
            }
        }
    }
}

fn should_retry(answer: &Answer) -> bool {
    match answer.headers.get("stripe-should-retry") {
        Some(told) => told == "true",
        None => matches!(answer.status.as_u16(), 409 | 429 | 500..),
    }
}

/// Reads a response. Only a refusal of the request itself is final. A wrong API key counts as an outage, which ends
/// when the operator corrects the key.
fn read<T: DeserializeOwned>(answer: Answer) -> Result<T, ProviderError> {
    if answer.status.is_success() {
        let unreadable = |error| ProviderError::Unavailable(format!("its answer cannot be read: {error}"));
        return serde_json::from_slice(&answer.body).map_err(unreadable);
    }
    if answer.status.is_server_error() && answer.headers.get("idempotent-replayed").is_some_and(|it| it == "true") {
        return Err(ProviderError::RepeatsFailure);
    }
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let [kind, code, message] = ["type", "code", "message"].map(|field| body["error"][field].as_str());
    let is_final =
        matches!(answer.status.as_u16(), 400 | 402 | 404) && !should_retry(&answer) && code != Some("rate_limit");
    match kind.filter(|_| is_final) {
        Some(kind) => Err(ProviderError::Refused {
            code: code.unwrap_or(kind).to_owned(),
            detail: format!("{:.300}", message.unwrap_or(kind)),
        }),
        None => Err(ProviderError::Unavailable(format!(
            "Stripe answered {} {}",
            answer.status,
            code.or(kind).unwrap_or_default()
        ))),
    }
}
