//! The routes of WeChat Pay's API, and the reading of their parameters.

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

use super::account::Account;
use super::{APP_ID, MCH_ID, MINI_APP_ID, Request};

#[derive(Debug)]
pub(super) struct Failure {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

pub(super) fn failure(status: u16, code: &'static str, message: &str) -> Failure {
    Failure { status, code, message: message.to_owned() }
}

pub(super) fn bad_parameter(name: &str) -> Failure {
    failure(400, "PARAM_ERROR", &format!("参数{name}有误"))
}

/// The request is well formed, but breaks a rule.
pub(super) fn invalid(message: &str) -> Failure {
    failure(400, "INVALID_REQUEST", message)
}

/// A request's body, or the query of a request without one. A name with slashes is a path into the body.
pub(super) struct Given {
    pub all: Value,
    /// The key with which names in the request are encrypted.
    pub key_serial: Option<String>,
}

impl Given {
    pub fn of(request: &Request, uri: &Uri, headers: &HeaderMap) -> Result<Self, Failure> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let is_post = request.method == "POST";
        let is_json = header("content-type").is_some_and(|kind| kind.starts_with("application/json"));
        if header("user-agent").is_none() || header("accept").is_none() || is_post && !is_json {
            return Err(invalid("头部信息不完整"));
        }
        let all: Value = match is_post {
            true => serde_json::from_str(&request.body).map_err(|_| bad_parameter("body"))?,
            false => form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect(),
        };
        if all.to_string().chars().any(|letter| letter.len_utf8() > 3) {
            return Err(failure(400, "PARAM_ERROR", "请求中含有不支持的字符"));
        }
        Ok(Self { all, key_serial: header("wechatpay-serial").map(str::to_owned) })
    }

    /// Refuses a parameter that is not in this list. The names are separated by spaces.
    pub fn only(&self, known: &str) -> Result<(), Failure> {
        let mut given = self.all.as_object().into_iter().flatten();
        match given.find(|(name, value)| value.is_null() || !known.split(' ').any(|known| known == *name)) {
            Some((name, _)) => Err(failure(400, "PARAM_ERROR", &format!("参数中含有非法的额外参数{name}"))),
            None => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.all.pointer(&format!("/{name}"))
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn text(&self, name: &str, max_bytes: usize) -> Result<&str, Failure> {
        self.optional(name).filter(|text| (1..=max_bytes).contains(&text.len())).ok_or_else(|| bad_parameter(name))
    }

    /// Reads a number that the merchant has given to a trade, a refund or a split.
    pub fn number(&self, name: &str, max_bytes: usize) -> Result<&str, Failure> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-|*".contains(&byte);
        Some(self.text(name, max_bytes)?).filter(|text| text.bytes().all(is_allowed)).ok_or_else(|| bad_parameter(name))
    }

    pub fn fen(&self, name: &str) -> Result<i64, Failure> {
        self.get(name).and_then(Value::as_i64).filter(|fen| *fen > 0).ok_or_else(|| bad_parameter(name))
    }

    pub fn notify_url(&self) -> Result<&str, Failure> {
        let url = self.text("notify_url", 255)?;
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        rest.filter(|rest| rest.contains('/') && !rest.contains('?')).map(|_| url).ok_or(bad_parameter("notify_url"))
    }

    pub fn app_id(&self, name: &str) -> Result<&str, Failure> {
        let is_bound = |app_id: &&str| [APP_ID, MINI_APP_ID].contains(app_id);
        Some(self.text(name, 32)?).filter(is_bound).ok_or(failure(400, "APPID_MCHID_NOT_MATCH", "appid和mch_id不匹配"))
    }

    /// Returns the sub-merchant of a request about a trade, or `None` in direct mode.
    pub fn sub_merchant(&self, is_partner: bool) -> Result<Option<&str>, Failure> {
        if self.text(if is_partner { "sp_mchid" } else { "mchid" }, 32)? != MCH_ID {
            return Err(failure(400, "PARAM_ERROR", "http header中的mchid与post payload中的mchid不匹配"));
        }
        is_partner.then(|| self.text("sub_mchid", 32)).transpose()
    }
}

/// Returns `null` for an answer without a body.
pub(super) fn call(account: &mut Account, method: &str, path: &str, given: &Given) -> Result<Value, Failure> {
    let is_partner = path.starts_with("/v3/pay/partner/");
    let path = path.replacen("/v3/pay/partner/", "/v3/pay/", 1);
    let Some(path) = path.strip_prefix("/v3/") else { return Err(failure(404, "NOT_FOUND", "接口不存在")) };
    if given.optional("sub_mchid").is_some_and(|id| id == MCH_ID || account.strangers.contains(id)) {
        return Err(failure(403, "NO_AUTH", "受理关系不存在"));
    }
    match (method, &Vec::from_iter(path.split('/'))[..]) {
        ("POST", ["pay", "transactions", kind @ ("native" | "h5" | "jsapi")]) => account.open(kind, is_partner, given),
        ("GET", ["pay", "transactions", "out-trade-no", number]) => account.query(number, is_partner, given),
        ("POST", ["pay", "transactions", "out-trade-no", number, "close"]) => account.close(number, is_partner, given),
        ("POST", ["refund", "domestic", "refunds"]) => account.request_refund(given),
        ("GET", ["refund", "domestic", "refunds", number]) => account.query_refund(number, given),
        ("POST", ["profitsharing", "receivers", "add"]) => account.add_receiver(given),
        ("POST", ["profitsharing", "orders"]) => account.share(given),
        ("POST", ["profitsharing", "orders", "unfreeze"]) => account.unfreeze(given),
        ("GET", ["profitsharing", "orders", number]) => account.query_sharing(number, given),
        ("POST", ["profitsharing", "return-orders"]) => account.give_back(given),
        ("GET", ["profitsharing", "return-orders", number]) => account.query_return(number, given),
        ("GET", ["bill", "tradebill"]) => account.request_bill(given),
        _ => Err(failure(404, "NOT_FOUND", "接口不存在")),
    }
}
