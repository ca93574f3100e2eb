//! Stripe: Checkout, refunds, disputes and events, with idempotency keys and signatures. It sends no webhook by itself; a test
//! signs each event and delivers it as late, as often or as seldom as it likes.

mod account;
mod routes;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use ring::hmac;
use serde_json::Value;
use tokio::sync::oneshot;

pub use account::Account;

use self::routes::{Parameters, Reply, error};

pub const WEBHOOK_SECRET: &str = "whsec_stand_in";

/// Befalls the next POST.
#[derive(Debug)]
pub enum Mishap {
    RateLimited,
    /// It is answered with a 500 for as long as its key is kept.
    Failed,
    /// The same, though it is carried out.
    DoneButFailed,
    /// It is carried out, the caller's API key is sent here, and no answer comes.
    DoneButSilent(oneshot::Sender<String>),
}

#[derive(Default)]
struct Keys {
    /// Each with its first request and reply, and when that was.
    replies: HashMap<String, (String, Reply, i64)>,
    mishaps: VecDeque<(&'static str, Mishap)>,
}

pub struct Stripe {
    now: Box<dyn Fn() -> i64 + Send + Sync>,
    account: Mutex<Account>,
    keys: Mutex<Keys>,
}

impl Stripe {
    /// `now` is in seconds since 1970. It takes any key that begins with `sk_test_`, or `sk_live_` once the account is live.
    pub async fn start(now: impl Fn() -> i64 + Send + Sync + 'static) -> std::io::Result<(Arc<Self>, String)> {
        let stripe = Arc::new(Self { now: Box::new(now), account: Mutex::default(), keys: Mutex::default() });
        Ok((stripe.clone(), crate::serve(axum::Router::new().fallback(answer).with_state(stripe)).await?))
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock().unwrap_or_else(PoisonError::into_inner);
        account.now = (self.now)();
        account
    }

    /// For a path that ends so.
    pub fn befall(&self, path: &'static str, mishap: Mishap) {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner).mishaps.push_back((path, mishap));
    }

    /// The `Stripe-Signature` of a body that is sent now.
    pub fn sign(&self, body: &str) -> String {
        let now = (self.now)();
        let key = hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes());
        format!("t={now},v1={}", hex::encode(hmac::sign(&key, format!("{now}.{body}").as_bytes())))
    }

    /// `None` if there is to be no answer.
    fn reply(&self, method: &Method, uri: &Uri, headers: &HeaderMap, body: &str) -> Option<Response> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let Some(api_key) = header("authorization")
            .and_then(|value| value.strip_prefix("Bearer "))
            .filter(|key| key.starts_with(if self.account().is_live { "sk_live_" } else { "sk_test_" }))
        else {
            return Some(respond(error(401, "invalid_request_error", None, "the key is wrong")));
        };
        let form = if method == Method::GET { uri.query().unwrap_or_default() } else { body };
        let given = Parameters(form_urlencoded::parse(form.as_bytes()).into_owned().collect());
        let call = || {
            routes::call(&mut self.account(), method.as_str(), uri.path(), &given)
                .map_or_else(|error| error, |object| (200, object))
        };
        if method == Method::GET {
            return Some(respond(call()));
        }
        // Stripe would take this. Plaza must never send it.
        let Some(key) = header("idempotency-key") else {
            return Some(respond(error(400, "invalid_request_error", None, "there is no key")));
        };
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let request = format!("{uri} {body}");
        let now = (self.now)();
        match keys.replies.get(key).filter(|(.., at)| now - at < 86_400) {
            Some((first, reply, _)) if *first == request => {
                return Some(([("idempotent-replayed", "true")], respond(reply.clone())).into_response());
            }
            Some(_) => {
                return Some(respond(error(400, "idempotency_error", None, "the key was used with other parameters")));
            }
            None => {}
        }
        let mishap = keys
            .mishaps
            .iter()
            .position(|(path, _)| uri.path().ends_with(path))
            .and_then(|index| keys.mishaps.remove(index));
        let failure = error(500, "api_error", None, "something went wrong");
        let (reply, is_silent) = match mishap.map(|(_, mishap)| mishap) {
            Some(Mishap::RateLimited) => {
                return Some(respond(error(429, "invalid_request_error", Some("lock_timeout"), "try again")));
            }
            Some(Mishap::Failed) => (failure, false),
            Some(Mishap::DoneButFailed) => {
                call();
                (failure, false)
            }
            Some(Mishap::DoneButSilent(caller)) => (call(), caller.send(api_key.to_owned()).is_ok()),
            None => (call(), false),
        };
        keys.replies.insert(key.to_owned(), (request, reply.clone(), now));
        (!is_silent).then(|| respond(reply))
    }
}

async fn answer(
    State(stripe): State<Arc<Stripe>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let Some(response) = stripe.reply(&method, &uri, &headers, &body) else { return std::future::pending().await };
    response
}

fn respond((status, body): (u16, Value)) -> Response {
    (StatusCode::from_u16(status).unwrap_or_default(), Json(body)).into_response()
}
