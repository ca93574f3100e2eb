//! Asks WeChat who is signing in.

use std::time::Duration;

use plaza_domain::Invalid;
use plaza_eventsourcing::Error;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::{IdentityError, Result};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_CODE_BYTES: usize = 512;
/// WeChat's errors for a code that is invalid, used, missing or expired, and for a user whom it has blocked.
const VISITORS_FAULTS: [i64; 5] = [40029, 40163, 41008, 42003, 40226];

/// WeChat has a separate app, with its own id and secret, for each place from which a person can sign in.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum AppKind {
    /// WeChat's own browser, through a service account.
    Browser,
    /// Any other browser, through a QR code.
    Website,
    MiniProgram,
}

pub struct App {
    pub kind: AppKind,
    pub id: String,
    pub secret: String,
}

pub struct Wechat {
    http: reqwest::Client,
    api_url: String,
    open_url: String,
    apps: Vec<App>,
}

#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Identity {
    pub app_id: String,
    pub open_id: String,
    /// WeChat gives it only to apps that are bound to an Open Platform account.
    pub union_id: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    errcode: i64,
    openid: Option<String>,
    unionid: Option<String>,
    /// Set for a made-up user, whom WeChat sends to a page that it shows without the person's consent.
    #[serde(default)]
    is_snapshotuser: i64,
}

impl AppKind {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        typed.trim().parse().map_err(|_| Invalid::new("wechat_app", "must be browser, website or mini_program"))
    }
}

impl Wechat {
    pub const API_URL: &str = "https://api.weixin.qq.com";
    pub const OPEN_URL: &str = "https://open.weixin.qq.com";

    pub fn new(api_url: &str, open_url: &str, apps: Vec<App>) -> plaza_eventsourcing::Result<Self> {
        let http = plaza_http::client(api_url, ANSWER_WITHIN)?;
        Ok(Self { http, api_url: api_url.to_owned(), open_url: open_url.to_owned(), apps })
    }

    pub fn has(&self, kind: AppKind) -> bool {
        self.app(kind).is_some()
    }

    pub fn app_id(&self, kind: AppKind) -> Option<&str> {
        self.app(kind).map(|app| &*app.id)
    }

    fn app(&self, kind: AppKind) -> Option<&App> {
        self.apps.iter().find(|app| app.kind == kind)
    }

    /// Returns WeChat's page that asks for consent. It sends the visitor to `back`, with a code and with `state`.
    pub fn consent_url(&self, kind: AppKind, back: &str, state: &str) -> Option<String> {
        // The silent scope `snsapi_base` would give no union id.
        let (path, scope) = match kind {
            AppKind::Browser => ("connect/oauth2/authorize", "snsapi_userinfo"),
            AppKind::Website => ("connect/qrconnect", "snsapi_login"),
            AppKind::MiniProgram => return None,
        };
        self.page(kind, path, scope, back, state)
    }

    /// Like [`Self::consent_url`], for WeChat's own browser. It asks nothing, and its code gives only the open id.
    pub fn silent_consent_url(&self, back: &str, state: &str) -> Option<String> {
        self.page(AppKind::Browser, "connect/oauth2/authorize", "snsapi_base", back, state)
    }

    fn page(&self, kind: AppKind, path: &str, scope: &str, back: &str, state: &str) -> Option<String> {
        // WeChat takes these only in this order.
        let parameters = [
            ("appid", &*self.app(kind)?.id),
            ("redirect_uri", back),
            ("response_type", "code"),
            ("scope", scope),
            ("state", state),
        ];
        Some(format!(
            "{}#wechat_redirect",
            Url::parse_with_params(&format!("{}/{path}", self.open_url), parameters).ok()?
        ))
    }

    /// Exchanges a code, which works once, for the identity of the person who got it.
    pub async fn identify(&self, kind: AppKind, code: &str) -> Result<Identity> {
        let app = self.app(kind).ok_or_else(|| Invalid::new("wechat_app", "is not set up on this site"))?;
        if code.len() > MAX_CODE_BYTES {
            return Err(IdentityError::WrongCredentials);
        }
        let (path, code_name) = match kind {
            AppKind::MiniProgram => ("sns/jscode2session", "js_code"),
            AppKind::Browser | AppKind::Website => ("sns/oauth2/access_token", "code"),
        };
        let query =
            [("appid", &*app.id), ("secret", &app.secret), (code_name, code), ("grant_type", "authorization_code")];
        let failed = |cause: String| IdentityError::from(Error::Interrupted(format!("WeChat: {cause}")));
        let request = self.http.get(format!("{}/{path}", self.api_url)).query(&query);
        let sent = plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(failed)?;
        let answer = serde_json::from_slice::<Answer>(&sent.body)
            .map_err(|_| failed(format!("it answered {} without JSON", sent.status)))?;
        let given = |id: Option<String>| id.filter(|id| !id.is_empty());
        match (answer.errcode, given(answer.openid)) {
            _ if answer.is_snapshotuser != 0 || VISITORS_FAULTS.contains(&answer.errcode) => {
                Err(IdentityError::WrongCredentials)
            }
            (0, Some(open_id)) => Ok(Identity { app_id: app.id.clone(), open_id, union_id: given(answer.unionid) }),
            (errcode, _) => Err(failed(format!("it answered with the error {errcode}"))),
        }
    }
}
