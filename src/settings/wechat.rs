//! The WeChat apps through which people sign in.

use anyhow::Result;
use clap::Args;
use plaza_identity::wechat::{App, AppKind, Wechat};

use super::values::{given, needed, public_url};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Signing in with WeChat")]
pub struct WechatSettings {
    /// The service account's AppID, for signing in inside WeChat's browser
    #[arg(long, env = "PLAZA_WECHAT_APP_ID", value_name = "ID")]
    pub wechat_app_id: Option<String>,

    /// Its AppSecret
    #[arg(long, env = "PLAZA_WECHAT_APP_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub wechat_app_secret: Option<String>,

    /// The website app's AppID, for signing in by QR code
    #[arg(long, env = "PLAZA_WECHAT_WEBSITE_APP_ID", value_name = "ID")]
    pub wechat_website_app_id: Option<String>,

    /// Its AppSecret
    #[arg(long, env = "PLAZA_WECHAT_WEBSITE_APP_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub wechat_website_app_secret: Option<String>,

    /// The mini-program's AppID
    #[arg(long, env = "PLAZA_WECHAT_MINI_APP_ID", value_name = "ID")]
    pub wechat_mini_app_id: Option<String>,

    /// Its AppSecret
    #[arg(long, env = "PLAZA_WECHAT_MINI_APP_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub wechat_mini_app_secret: Option<String>,

    /// WeChat's API
    #[arg(long, env = "PLAZA_WECHAT_API_URL", default_value = Wechat::API_URL, value_parser = public_url, value_name = "URL")]
    pub wechat_api_url: String,

    /// WeChat's pages that ask for consent
    #[arg(long, env = "PLAZA_WECHAT_OPEN_URL", default_value = Wechat::OPEN_URL, value_parser = public_url, value_name = "URL")]
    pub wechat_open_url: String,
}

impl WechatSettings {
    /// An app is used for signing in once it has its secret.
    pub fn client(&self) -> Result<Wechat> {
        let mut apps = Vec::new();
        for (kind, id, secret, id_name) in [
            (AppKind::Browser, &self.wechat_app_id, &self.wechat_app_secret, "PLAZA_WECHAT_APP_ID"),
            (
                AppKind::Website,
                &self.wechat_website_app_id,
                &self.wechat_website_app_secret,
                "PLAZA_WECHAT_WEBSITE_APP_ID",
            ),
            (AppKind::MiniProgram, &self.wechat_mini_app_id, &self.wechat_mini_app_secret, "PLAZA_WECHAT_MINI_APP_ID"),
        ] {
            if let Some(secret) = given(secret) {
                apps.push(App { kind, id: needed(id, id_name, "its secret")?, secret });
            }
        }
        Ok(Wechat::new(&self.wechat_api_url, &self.wechat_open_url, apps)?)
    }
}
