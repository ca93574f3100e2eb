//! The gateway: it checks a request's common parameters and signature, and signs the answer.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::account::{Account, Code};
use super::signing::{self, ALIPAY_CERT_SN, APP_CERT_SN, Fields, ROOT_CERT_SN};
use super::{APP_ID, Alipay, Mishap, SELLER_ID, methods};

/// A request whose signature is valid.
pub(super) struct Request {
    pub common: Fields,
    pub content: Content,
    /// The account that the request acts for.
    pub seller_id: String,
}

/// A request's `biz_content`, or a part of it.
pub(super) struct Content(pub Value);

impl Content {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn needed(&self, name: &str) -> Result<&str, Code> {
        self.get(name).ok_or("ACQ.INVALID_PARAMETER")
    }

    pub fn amount(&self, name: &str) -> Result<i64, Code> {
        signing::parse_yuan(self.needed(name)?).ok_or("ACQ.INVALID_PARAMETER")
    }

    /// Reads a number that the caller has chosen.
    pub fn number(&self, name: &str, max_len: usize) -> Result<&str, Code> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        self.get(name).filter(|it| it.len() <= max_len && it.bytes().all(is_allowed)).ok_or("ACQ.INVALID_PARAMETER")
    }

    /// Refuses every field that is not among the names, which are separated by spaces. Alipay would ignore a misspelt
    /// field, and a test should notice it.
    pub fn only(&self, names: &str) -> Result<(), Code> {
        let is_known = |field: &String| names.split(' ').any(|name| name == field);
        self.0.as_object().is_some_and(|all| all.keys().all(is_known)).then_some(()).ok_or("ACQ.INVALID_PARAMETER")
    }
}

fn parse(form: &str) -> Fields {
    form_urlencoded::parse(form.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty()).collect()
}

impl Request {
    pub fn read(query: &str, body: &str, account: &mut Account) -> Result<Self, Code> {
        let mut common = parse(query);
        let is_utf8 = common.get("charset").is_some_and(|charset| charset.eq_ignore_ascii_case("utf-8"));
        common.extend(parse(body));
        let signature = common.remove("sign").ok_or("isv.missing-signature")?;
        let get = |name: &str| common.get(name).map(String::as_str);
        let names = |parameter, sn| get(parameter) == Some(sn).filter(|_| account.uses_certificates);
        let rules = [
            (get("app_id") == Some(APP_ID), "isv.invalid-app-id"),
            (is_utf8, "isv.invalid-charset"),
            (get("version") == Some("1.0"), "isv.invalid-version"),
            (get("timestamp").and_then(signing::parse_time).is_some(), "isv.invalid-timestamp"),
            (get("sign_type") == Some("RSA2"), "isv.invalid-signature-type"),
            (names("app_cert_sn", APP_CERT_SN), "isv.app-cert-not-exist"),
            (names("alipay_root_cert_sn", ROOT_CERT_SN), "isv.invalid-alipay-root-cert-sn"),
            (signing::is_signed_by_app(&signing::signed_text(&common), &signature), "isv.invalid-signature"),
        ];
        if let Some((_, code)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(code);
        }
        let method = get("method").ok_or("isv.missing-method")?;
        let seller_id = match get("app_auth_token") {
            Some(token) => account.tokens.get(token).ok_or("aop.invalid-app-auth-token")?.clone(),
            None if account.is_only_for_merchants && !method.starts_with("alipay.open.") => {
                return Err("isv.self-invoke-forbidden");
            }
            None => SELLER_ID.to_owned(),
        };
        let content: Value =
            serde_json::from_str(get("biz_content").unwrap_or("{}")).map_err(|_| "ACQ.INVALID_PARAMETER")?;
        account.calls.push((method.to_owned(), content.clone()));
        Ok(Self { common, content: Content(content), seller_id })
    }

    pub fn common(&self, name: &str) -> &str {
        self.common.get(name).map_or("", String::as_str)
    }
}

fn failure(sub_code: Code) -> Value {
    let (code, message) = match sub_code {
        "aop.invalid-app-auth-token" => ("20001", "Insufficient Token Permissions"),
        "isv.app-call-limited" => ("40005", "Call Limited"),
        "isv.self-invoke-forbidden" => ("40006", "Insufficient Permissions"),
        _ if sub_code.starts_with("isv.missing") => ("40001", "Missing Required Arguments"),
        _ if sub_code.starts_with("isv.") => ("40002", "Invalid Arguments"),
        _ => ("40004", "Business Failed"),
    };
    json!({"code": code, "msg": message, "sub_code": sub_code, "sub_msg": "请求未能处理"})
}

pub(super) async fn answer(State(alipay): State<Arc<Alipay>>, uri: Uri, body: String) -> Response {
    match reply(&alipay, uri.query().unwrap_or_default(), &body) {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

/// Returns `None` if there is to be no answer.
fn reply(alipay: &Alipay, query: &str, body: &str) -> Option<Response> {
    let method = parse(query).remove("method").unwrap_or_else(|| "error".to_owned());
    let mishap = alipay.take_mishap(&method);
    let account = &mut alipay.account();
    let outcome = Request::read(query, body, account).and_then(|request| match mishap {
        Some(Mishap::RateLimited) => Err("isv.app-call-limited"),
        Some(Mishap::Failed) => Err("ACQ.SYSTEM_ERROR"),
        Some(Mishap::Refused(code)) => Err(code),
        Some(Mishap::DoneButFailed) => methods::call(account, &request).and(Err("ACQ.SYSTEM_ERROR")),
        _ => methods::call(account, &request),
    });
    // Without an app, Alipay has no key to sign with.
    let is_signed = outcome != Err("isv.invalid-app-id") && !matches!(mishap, Some(Mishap::Unsigned));
    let fields = outcome.map_or_else(failure, |mut fields| {
        fields["code"] = json!("10000");
        fields["msg"] = json!("Success");
        fields
    });
    // Alipay escapes slashes, so a client that writes the JSON again cannot verify it.
    let mut inner = fields.to_string().replace('/', "\\/");
    let encoding = if matches!(mishap, Some(Mishap::InGbk)) { encoding_rs::GBK } else { encoding_rs::UTF_8 };
    let signature = signing::sign(&encoding.encode(&inner).0);
    match mishap {
        Some(Mishap::Tampered) => inner = inner.replacen('{', r#"{"added":"1","#, 1),
        Some(Mishap::DoneButSilent(done)) => {
            let _ = done.send(());
            return None;
        }
        _ => {}
    }
    let mut text = format!(r#"{{"{}_response":{inner}"#, method.replace('.', "_"));
    if is_signed && account.uses_certificates {
        text += &format!(r#","alipay_cert_sn":"{ALIPAY_CERT_SN}""#);
    }
    if is_signed {
        text += &format!(r#","sign":"{signature}""#);
    }
    let content_type = [("content-type", format!("text/html;charset={}", encoding.name()))];
    Some((content_type, encoding.encode(&(text + "}")).0.into_owned()).into_response())
}
