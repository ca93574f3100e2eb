//! The pages for signing in, also through WeChat, and for resetting a password.

use askama::Template;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect};
use plaza_api::cookie;
use plaza_identity::wechat::AppKind;
use uuid::Uuid;

use crate::failure::{Failure, Page, go, show};
use crate::visit::{Visit, address};

/// Ties WeChat's answer to the browser that asked, so that no one can be signed in to someone else's account by a link.
const WECHAT_STATE: &str = "plaza_wechat";

#[derive(Template)]
#[template(path = "account/sign_in.html")]
struct SignInPage {
    v: Visit,
    by: &'static str,
    has_wechat: bool,
}

/// Whether the page is shown in WeChat's own browser.
pub(super) fn is_in_wechat(headers: &HeaderMap) -> bool {
    headers
        .get(header::USER_AGENT)
        .and_then(|agent| agent.to_str().ok())
        .is_some_and(|it| it.contains("MicroMessenger"))
}

/// Returns the WeChat app through which this browser can sign in.
pub(super) fn wechat_app(v: &Visit, headers: &HeaderMap) -> Option<AppKind> {
    let kind = if is_in_wechat(headers) { AppKind::Browser } else { AppKind::Website };
    Some(kind).filter(|kind| v.site.wechat.has(*kind))
}

/// With the parameter `again`, it also serves someone who is signed in and needs a recent sign-in.
pub(super) async fn sign_in(v: Visit, headers: HeaderMap) -> Page {
    if v.me.is_some() && v.is("again", "") {
        return go(v.next());
    }
    let ways: &[_] = if v.site.has_sms { &["password", "phone", "new"] } else { &["password", "new"] };
    show(SignInPage { by: v.choice("by", ways), has_wechat: wechat_app(&v, &headers).is_some(), v })
}

pub(super) async fn to_wechat(v: Visit, headers: HeaderMap) -> Page {
    let state = Uuid::new_v4().simple().to_string();
    let back = format!("{}/sign-in/wechat/back", v.site.public_url);
    let back = address(back, [("next", v.next()), ("link", v.parameter("link"))]);
    let url = wechat_app(&v, &headers).and_then(|kind| v.site.wechat.consent_url(kind, &back, &state));
    let cookie = cookie::lasting(WECHAT_STATE, &state, 1).http_only(true).to_string();
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&url.ok_or(Failure::NOT_FOUND)?)).into_response())
}

#[derive(Template)]
#[template(path = "account/wechat.html")]
struct BackFromWechatPage {
    v: Visit,
    /// `None` if the visitor declined, or if this browser did not ask.
    app: Option<&'static str>,
}

pub(super) async fn back_from_wechat(v: Visit, headers: HeaderMap) -> Page {
    let is_own = !v.is("state", "") && cookie::get(&headers, WECHAT_STATE) == Some(v.parameter("state"));
    let app = wechat_app(&v, &headers).filter(|_| is_own && !v.is("code", "")).map(Into::into);
    show(BackFromWechatPage { v, app })
}

#[derive(Template)]
#[template(path = "account/reset.html")]
struct ResetPage {
    v: Visit,
    by: &'static str,
}

pub(super) async fn reset(v: Visit) -> Page {
    let ways = [("token", !v.is("token", "")), ("phone", v.site.has_sms), ("email", v.site.has_mail)];
    let ways = Vec::from_iter(ways.into_iter().filter(|(_, works)| *works).map(|(way, _)| way));
    show(ResetPage { by: v.choice("by", &ways), v })
}
