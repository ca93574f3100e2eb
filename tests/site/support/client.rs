use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

/// An HTTP client that calls a node as one user, or anonymously. All clients of a site send the highest log position
/// that any of them has seen, so each client sees the writes of the others.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    pub id: String,
    pub token: Option<String>,
    headers: Vec<(&'static str, String)>,
    seen: Arc<AtomicI64>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// The parsed body. A body that is not JSON becomes a JSON string.
    pub body: Value,
}

impl Client {
    pub fn new(url: &str) -> Self {
        plaza::tls::choose_provider();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let http = http.timeout(std::time::Duration::from_secs(60)).build().unwrap();
        Self { http, url: url.to_owned(), id: String::new(), token: None, headers: Vec::new(), seen: Arc::default() }
    }

    pub fn signed_in(&self, id: &str, token: &str) -> Self {
        Self { id: id.to_owned(), token: Some(token.to_owned()), ..self.clone() }
    }

    pub fn in_session(&self, session: &Value) -> Self {
        self.signed_in(session["user"]["id"].as_str().unwrap(), session["token"].as_str().unwrap())
    }

    pub fn via(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    pub fn with(&self, header: &'static str, value: impl ToString) -> Self {
        Self { headers: [self.headers.clone(), vec![(header, value.to_string())]].concat(), ..self.clone() }
    }

    /// Makes every client of the site read from this log position or a later one.
    pub fn see_position(&self, position: i64) {
        self.seen.fetch_max(position, Ordering::SeqCst);
    }

    pub async fn request(&self, method: &str, path: &str, body: Vec<u8>) -> reqwest::Result<reqwest::Response> {
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url)).body(body);
        if !self.headers.iter().any(|(name, _)| *name == "plaza-position") {
            request = request.header("plaza-position", self.seen.load(Ordering::SeqCst));
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes())).send().await
    }

    pub async fn try_send(&self, method: &str, path: &str, body: Vec<u8>) -> reqwest::Result<Answer> {
        let response = self.request(method, path, body).await?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let is_endless = headers.get("content-type").is_some_and(|kind| kind == "text/event-stream");
        let text = if is_endless { String::new() } else { response.text().await? };
        let answer = Answer { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) };

        // These rules apply to every response of the API, so every test checks them.
        assert!(answer.headers.contains_key("x-request-id"), "{method} {path}: {answer:?}");
        if !["GET", "HEAD"].contains(&method) && matches!(status, 200..300 | 409) {
            self.see_position(answer.position());
        }
        if status >= 400 && method != "HEAD" {
            assert_eq!(answer.header("content-type"), "application/problem+json", "{method} {path}: {answer:?}");
            assert!(plaza_api::error_codes().any(|code| answer.body["code"] == code), "undocumented: {answer:?}");
            assert_eq!(answer.headers.contains_key("retry-after"), matches!(status, 429 | 503), "{answer:?}");
        }
        Ok(answer)
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        self.try_send(method, path, body.into()).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string()).await
    }

    pub async fn put(&self, path: &str) -> Answer {
        self.send("PUT", path, "").await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "").await
    }

    pub async fn read(&self, path: &str) -> Value {
        self.get(path).await.expect(200)
    }

    /// Returns every item of a list, reading `limit` items at a time.
    pub async fn list(&self, path: &str, limit: u32) -> Vec<Value> {
        let mut items = Vec::new();
        let mut cursor = String::new();
        loop {
            let joint = if path.contains('?') { '&' } else { '?' };
            let page = self.read(&format!("{path}{joint}limit={limit}&cursor={cursor}")).await;
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            let Some(next) = page["next"].as_str() else { return items };
            cursor = next.to_owned();
        }
    }

    pub async fn try_buy(&self, voucher: &str) -> Answer {
        self.send("POST", &format!("/v1/vouchers/{voucher}/orders"), "").await
    }

    pub async fn buy(&self, voucher: &str) -> String {
        self.try_buy(voucher).await.id()
    }

    pub async fn order(&self, order: &str) -> Value {
        self.read(&format!("/v1/orders/{order}")).await
    }

    pub async fn cancel(&self, order: &str) -> Answer {
        self.post(&format!("/v1/orders/{order}/cancel"), json!({})).await
    }

    pub async fn try_start_payment(&self, order: &str) -> Answer {
        self.post(&format!("/v1/orders/{order}/payments"), json!({})).await
    }

    pub async fn start_payment(&self, order: &str) -> String {
        self.try_start_payment(order).await.id()
    }

    pub async fn confirm(&self, payment: &str) {
        self.send("POST", &format!("/v1/payments/sandbox/{payment}/confirm"), "").await.expect(200);
    }

    pub async fn remaining(&self, voucher: &str) -> Value {
        self.read(&format!("/v1/vouchers/{voucher}")).await["remaining"].clone()
    }
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Asserts that the status is 201, and returns the id of the created resource.
    #[track_caller]
    pub fn id(self) -> String {
        self.expect(201)["id"].as_str().unwrap().to_owned()
    }

    /// Returns the status, followed by the error code if there is one. Examples are `201` and `409 sold_out`.
    pub fn outcome(&self) -> String {
        self.body["code"]
            .as_str()
            .filter(|_| self.status >= 400)
            .map_or(self.status.to_string(), |code| format!("{} {code}", self.status))
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    #[track_caller]
    pub fn position(&self) -> i64 {
        self.header("plaza-position").parse().unwrap()
    }
}

/// Counts how often each outcome occurs, as in `201: 3, 409 sold_out: 7`.
pub fn tally(answers: &[Answer]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    answers.iter().for_each(|answer| *counts.entry(answer.outcome()).or_default() += 1);
    counts.iter().map(|(outcome, count)| format!("{outcome}: {count}")).collect::<Vec<_>>().join(", ")
}
