//! WeChat Pay's API v3: trades in direct and partner mode, refunds, profit sharing and trade bills.
//!
//! It sends no callback by itself. Whatever WeChat Pay would tell the merchant is kept as a [`Notice`], which a test
//! signs and delivers as late, as often or as seldom as it likes.

mod account;
mod bill;
mod callback;
mod keys;
mod refunds;
mod routes;
mod sharing;
mod trades;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub use self::account::{Account, Balance};
pub use self::bill::BillEntry;
pub use self::callback::{Callback, Notice};
use self::keys::Keys;
pub use self::keys::{API_V3_KEY, PLATFORM_SERIAL, PUBLIC_KEY_ID, SERIAL, key_file};
pub use self::refunds::{Refund, RefundState};
use self::routes::{Failure, Given, failure};
pub use self::trades::{Trade, TradeState};

/// The merchant number of the site under test. It is a direct merchant and a service provider at once.
pub const MCH_ID: &str = "1900000100";
pub const MCH_NAME: &str = "广场网络科技有限公司";
pub const APP_ID: &str = "wx1111111111111111";
pub const MINI_APP_ID: &str = "wx2222222222222222";
const REQUESTS_KEPT: usize = 100;

/// Befalls one request.
#[derive(Debug)]
pub enum Mishap {
    RateLimited,
    /// It is answered with a 500, and is not carried out.
    Failed,
    /// It is answered with a 500, though it is carried out.
    DoneButFailed,
    /// It is carried out, the test is told here, and no answer comes.
    DoneButSilent(oneshot::Sender<()>),
    /// It is refused with this code, and is not carried out.
    Refused(&'static str),
    /// It is carried out, and the answer has no signature.
    Unsigned,
    /// It is carried out, and the answer has the wrong signature with which WeChat Pay tests its merchants.
    WronglySigned,
    /// It is answered with this correctly signed body, and is not carried out.
    Answered(Value),
}

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path with the query.
    pub target: String,
    pub authorization: String,
    pub body: String,
}

#[derive(Default)]
struct Traffic {
    mishaps: VecDeque<(String, Mishap)>,
    requests: VecDeque<Request>,
}

pub struct WechatPay {
    now: Box<dyn Fn() -> i64 + Send + Sync>,
    keys: Arc<Keys>,
    account: Mutex<Account>,
    traffic: Mutex<Traffic>,
}

impl WechatPay {
    /// `now` is in seconds since 1970. The site under test signs with the file `merchant-key.pem` of [`key_file`], and
    /// verifies with `provider-public.pem` or `wechat-platform-cert.pem`.
    pub async fn start(now: impl Fn() -> i64 + Send + Sync + 'static) -> std::io::Result<(Arc<Self>, String)> {
        let keys = Arc::new(Keys::load());
        let account = Mutex::new(Account::new(keys.clone()));
        let wechat = Arc::new(Self { now: Box::new(now), keys, account, traffic: Mutex::default() });
        let url = crate::serve(axum::Router::new().fallback(answer).with_state(wechat.clone())).await?;
        wechat.account().download_from = url.clone();
        Ok((wechat, url))
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock().unwrap_or_else(PoisonError::into_inner);
        account.move_to((self.now)());
        account
    }

    /// Lets a mishap befall the next request whose path ends with `path`.
    pub fn befall(&self, path: &str, mishap: Mishap) {
        self.traffic().mishaps.push_back((path.to_owned(), mishap));
    }

    /// Returns the latest requests, the oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.traffic().requests.iter().cloned().collect()
    }

    /// Encrypts and signs a notice as if it were sent now.
    pub fn callback(&self, notice: &Notice) -> Callback {
        Callback::new(notice, &self.keys, self.account().signs_with, (self.now)())
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records a request, and returns the mishap that befalls it.
    fn receive(&self, request: &Request, path: &str) -> Option<Mishap> {
        let mut traffic = self.traffic();
        if traffic.requests.len() == REQUESTS_KEPT {
            traffic.requests.pop_front();
        }
        traffic.requests.push_back(request.clone());
        let index = traffic.mishaps.iter().position(|(end, _)| path.ends_with(end))?;
        traffic.mishaps.remove(index).map(|(_, mishap)| mishap)
    }

    /// Returns `None` if there is to be no answer.
    fn reply(&self, request: &Request, uri: &Uri, headers: &HeaderMap) -> Option<Response> {
        let mishap = self.receive(request, uri.path());
        if let Err(why) = self.keys.verify(request, (self.now)()) {
            return Some(unsigned(Err(failure(401, "SIGN_ERROR", why))));
        }
        let call =
            || routes::call(&mut self.account(), &request.method, uri.path(), &Given::of(request, uri, headers)?);
        let system_error = || Err(failure(500, "SYSTEM_ERROR", "系统错误"));
        Some(match mishap {
            None if uri.path() == bill::DOWNLOAD_PATH => match self.account().download(uri.query()) {
                Ok(file) => file.into_response(),
                Err(failure) => unsigned(Err(failure)),
            },
            None => self.signed(call(), ""),
            Some(Mishap::RateLimited) => self.signed(Err(failure(429, "FREQUENCY_LIMITED", "请求频率超过限制")), ""),
            Some(Mishap::Failed) => self.signed(system_error(), ""),
            Some(Mishap::DoneButFailed) => self.signed(call().and(system_error()), ""),
            Some(Mishap::DoneButSilent(test)) => {
                let response = self.signed(call(), "");
                return test.send(()).is_err().then_some(response);
            }
            Some(Mishap::Refused(code)) => self.signed(Err(failure(403, code, "请求被拒绝")), ""),
            Some(Mishap::Unsigned) => unsigned(call()),
            Some(Mishap::WronglySigned) => self.signed(call(), keys::SIGNATURE_TEST),
            Some(Mishap::Answered(body)) => self.signed(Ok(body), ""),
        })
    }

    fn signed(&self, reply: Result<Value, Failure>, signature_prefix: &str) -> Response {
        let (status, body) = written(reply);
        let headers = self.keys.headers(&body, self.account().signs_with, (self.now)(), signature_prefix);
        (status, headers, body).into_response()
    }
}

fn written(reply: Result<Value, Failure>) -> (StatusCode, String) {
    match reply {
        Ok(Value::Null) => (StatusCode::NO_CONTENT, String::new()),
        Ok(body) => (StatusCode::OK, body.to_string()),
        Err(Failure { status, code, message }) => {
            (StatusCode::from_u16(status).unwrap_or_default(), json!({"code": code, "message": message}).to_string())
        }
    }
}

fn unsigned(reply: Result<Value, Failure>) -> Response {
    let (status, body) = written(reply);
    (status, [("content-type", "application/json")], body).into_response()
}

async fn answer(
    State(wechat): State<Arc<WechatPay>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let authorization = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let request =
        Request { method: method.to_string(), target: uri.to_string(), authorization: authorization.to_owned(), body };
    let Some(response) = wechat.reply(&request, &uri, &headers) else { return std::future::pending().await };
    response
}
