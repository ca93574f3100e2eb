//! Signed calls to WeChat Pay's API, and the meaning of its errors.

use std::time::Duration;

use plaza_eventsourcing::Clock;
use plaza_http::Answer;
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use strum::VariantArray;

use super::signature::Keys;
use crate::pacing::Pacer;
use crate::{Pacing, ProviderError, Urgency};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const RATE_LIMIT_CODES: [&str; 3] = ["FREQUENCY_LIMITED", "FREQUENCY_LIMIT_EXCEED", "RATELIMIT_EXCEED"];
const OUTAGE_CODES: [&str; 3] = ["SYSTEM_ERROR", "BANK_ERROR", "SIGN_ERROR"];
const NOT_FOUND_CODES: [&str; 2] = ["ORDER_NOT_EXIST", "RESOURCE_NOT_EXISTS"];

/// The groups of calls that share a rate limit in Plaza. WeChat Pay limits each endpoint separately.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Endpoint {
    Checkout,
    Query,
    Close,
    Refund,
    Split,
}

pub(super) struct Client {
    http: reqwest::Client,
    pub url: Url,
    pub keys: Keys,
    pub clock: Clock,
    /// There is one pacer for each endpoint, in the same order.
    pacers: Vec<Pacer>,
}

/// A call to one endpoint, whose turn has come.
pub(super) struct Call<'a> {
    client: &'a Client,
    endpoint: Endpoint,
    urgency: Urgency,
}

#[derive(Default, Deserialize)]
struct Failure {
    code: String,
    message: Option<String>,
}

impl Client {
    pub fn new(url: &str, keys: Keys, clock: Clock, pacing: &Pacing) -> plaza_eventsourcing::Result<Self> {
        let http = plaza_http::client(url, ANSWER_WITHIN)?;
        let url = Url::parse(url).map_err(|error| plaza_eventsourcing::Error::Unusable(error.to_string()))?;
        let pacer = |endpoint: &Endpoint| Pacer::start(format!("wechat_{}", <&str>::from(endpoint)), pacing);
        Ok(Self { http, url, keys, clock, pacers: Endpoint::VARIANTS.iter().map(pacer).collect() })
    }

    pub fn pacer(&self, endpoint: Endpoint) -> &Pacer {
        &self.pacers[endpoint as usize]
    }

    /// Waits for the turn of a call.
    pub async fn call(&self, endpoint: Endpoint, urgency: Urgency) -> Result<Call<'_>, ProviderError> {
        self.pacer(endpoint).turn(urgency, 0).await.map(|()| self.call_in_turn(endpoint, urgency))
    }

    /// Returns a call for which the caller has waited already.
    pub fn call_in_turn(&self, endpoint: Endpoint, urgency: Urgency) -> Call<'_> {
        Call { client: self, endpoint, urgency }
    }

    pub fn signed(&self, method: Method, url: &Url, body: &str) -> RequestBuilder {
        let target = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
        let authorization = self.keys.authorization(method.as_str(), &target, body, self.clock.now());
        let (serial, _) = self.keys.preferred();
        let request = self.http.request(method, url.clone()).header("authorization", authorization);
        let request = request.header("accept", "application/json").header("wechatpay-serial", serial);
        if body.is_empty() { request } else { request.header("content-type", "application/json").body(body.to_owned()) }
    }

    fn address(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("/v3/{path}"));
        url.set_query(None);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// Reads an answer. WeChat Pay signs every answer to a correctly signed request, so a refusal too is believed only
    /// if it is signed. A wrong key counts as an outage, which ends when the operator corrects the key.
    fn read<T: DeserializeOwned>(&self, Answer { status, headers, body }: Answer) -> Result<T, ProviderError> {
        let verified = self.keys.verify(&headers, &body, self.clock.now());
        let unverified = |why| ProviderError::Unavailable(format!("WeChat Pay answered {status}, but {why}"));
        if status.is_success() {
            verified.map_err(unverified)?;
            let unreadable = |error| ProviderError::Unavailable(format!("its answer cannot be read: {error}"));
            return serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(unreadable);
        }
        let Failure { code, message } = serde_json::from_slice(&body).unwrap_or_default();
        let detail = format!("{code:.64} {:.300}", message.unwrap_or_default());
        if status.as_u16() == 429 || RATE_LIMIT_CODES.contains(&&*code) {
            return Err(ProviderError::Busy);
        }
        if !matches!(status.as_u16(), 400 | 402..=404) || code.is_empty() || OUTAGE_CODES.contains(&&*code) {
            return Err(ProviderError::Unavailable(format!("WeChat Pay answered {status} {}", detail.trim())));
        }
        verified.map_err(unverified)?;
        Err(ProviderError::Refused { code, detail })
    }
}

impl Call<'_> {
    pub async fn get<T: DeserializeOwned>(self, path: &str, query: &[(&str, &str)]) -> Result<T, ProviderError> {
        self.send(Method::GET, &self.client.address(path, query), "").await
    }

    /// Returns `None` if WeChat Pay says that there is no such trade, refund or split.
    pub async fn find<T: DeserializeOwned>(
        self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<T>, ProviderError> {
        match self.get(path, query).await {
            Err(ProviderError::Refused { code, .. }) if NOT_FOUND_CODES.contains(&&*code) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn post<T: DeserializeOwned>(self, path: &str, body: &Value) -> Result<T, ProviderError> {
        self.send(Method::POST, &self.client.address(path, &[]), &body.to_string()).await
    }

    /// Tries twice, because WeChat Pay signs a few answers wrongly on purpose. Every call is safe to repeat.
    async fn send<T: DeserializeOwned>(&self, method: Method, url: &Url, body: &str) -> Result<T, ProviderError> {
        match self.send_once(method.clone(), url, body).await {
            Err(ProviderError::Unavailable(_)) => {
                self.client.pacer(self.endpoint).turn(self.urgency, 0).await?;
                self.send_once(method, url, body).await
            }
            answer => answer,
        }
    }

    async fn send_once<T: DeserializeOwned>(&self, method: Method, url: &Url, body: &str) -> Result<T, ProviderError> {
        self.client.pacer(self.endpoint).before_sending().await;
        let answer = plaza_http::send(self.client.signed(method, url, body), MAX_ANSWER_BYTES).await;
        self.client.read(answer.map_err(ProviderError::Unavailable)?)
    }
}
