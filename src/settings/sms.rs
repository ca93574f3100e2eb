//! The sender of sign-in codes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use plaza_domain::Language;
use plaza_identity::{Region, Regions, Sender};
use plaza_messaging::sms::{Aliyun, LogSms, Sms, TemplateSms, Templates, Tencent, TencentAccount, Twilio};

use super::values::{given, needed, public_url};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum SmsSender {
    /// Codes are written to the log, and sent to no one
    Log,
    Aliyun,
    /// Tencent Cloud
    Tencent,
    Twilio,
    /// One HTTP call, which you spell out
    Http,
    /// No one signs in by phone
    Off,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Sign-in codes")]
pub struct SmsSettings {
    /// How sign-in codes are sent
    #[arg(long, env = "PLAZA_SMS", ignore_case = true, value_name = "SENDER")]
    pub sms: Option<SmsSender>,

    /// How many messages the whole site may send in a day
    #[arg(long, env = "PLAZA_SMS_DAILY_CAP", default_value = "1000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    pub sms_daily_cap: u32,

    /// The countries whose numbers get codes, such as CN,HK, or all [default: the phone region; all for the log]
    #[arg(long, env = "PLAZA_SMS_REGIONS", value_name = "COUNTRIES")]
    pub sms_regions: Option<Regions>,

    /// The message, with {code} in it [default: one in the site's language]
    #[arg(long, env = "PLAZA_SMS_TEXT", value_name = "TEXT")]
    pub sms_text: Option<String>,

    /// For Aliyun or Tencent Cloud, the approved signature that each message begins with
    #[arg(long, env = "PLAZA_SMS_SIGN_NAME", value_name = "NAME")]
    pub sms_sign_name: Option<String>,

    /// Their template for a code, which has one variable, named code at Aliyun
    #[arg(long, env = "PLAZA_SMS_CODE_TEMPLATE", value_name = "ID")]
    pub sms_code_template: Option<String>,

    /// Their template for the notice that a contact was changed, which has no variable
    #[arg(long, env = "PLAZA_SMS_CHANGE_TEMPLATE", value_name = "ID")]
    pub sms_change_template: Option<String>,

    /// Their template for a reset link, which ends in /reset?token= and one variable, named code at Aliyun
    #[arg(long, env = "PLAZA_SMS_RESET_TEMPLATE", value_name = "ID")]
    pub sms_reset_template: Option<String>,

    /// The id of Aliyun's AccessKey
    #[arg(long, env = "PLAZA_ALIYUN_KEY_ID", value_name = "ID")]
    pub aliyun_key_id: Option<String>,

    /// Its secret
    #[arg(long, env = "PLAZA_ALIYUN_KEY_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub aliyun_key_secret: Option<String>,

    /// Aliyun's API
    #[arg(long, env = "PLAZA_ALIYUN_URL", default_value = Aliyun::URL, value_parser = public_url, value_name = "URL")]
    pub aliyun_url: String,

    /// Tencent Cloud's SecretId
    #[arg(long, env = "PLAZA_TENCENT_SECRET_ID", value_name = "ID")]
    pub tencent_secret_id: Option<String>,

    /// Its SecretKey
    #[arg(long, env = "PLAZA_TENCENT_SECRET_KEY", hide_env_values = true, value_name = "SECRET")]
    pub tencent_secret_key: Option<String>,

    /// The SdkAppId of its SMS application
    #[arg(long, env = "PLAZA_TENCENT_SMS_APP_ID", value_name = "ID")]
    pub tencent_sms_app_id: Option<String>,

    /// Tencent Cloud's region
    #[arg(long, env = "PLAZA_TENCENT_REGION", default_value = "ap-guangzhou", value_name = "REGION")]
    pub tencent_region: String,

    /// Tencent Cloud's API
    #[arg(long, env = "PLAZA_TENCENT_URL", default_value = Tencent::URL, value_parser = public_url, value_name = "URL")]
    pub tencent_url: String,

    /// The SID of the Twilio account
    #[arg(long, env = "PLAZA_TWILIO_ACCOUNT", value_name = "SID")]
    pub twilio_account: Option<String>,

    /// Its auth token, or an API key as SID:SECRET
    #[arg(long, env = "PLAZA_TWILIO_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub twilio_token: Option<String>,

    /// The number that sends, or a Messaging Service's SID
    #[arg(long, env = "PLAZA_TWILIO_FROM", value_name = "SENDER")]
    pub twilio_from: Option<String>,

    /// Twilio's API
    #[arg(long, env = "PLAZA_TWILIO_URL", default_value = Twilio::URL, value_parser = public_url, value_name = "URL")]
    pub twilio_url: String,

    /// The address to call; {phone}, {national}, {calling_code}, {code} and {text} are filled in
    #[arg(long, env = "PLAZA_SMS_URL", hide_env_values = true, value_name = "TEMPLATE")]
    pub sms_url: Option<String>,

    /// JSON or a form to post, with the same placeholders [default: none, and the call is a GET]
    #[arg(long, env = "PLAZA_SMS_BODY", hide_env_values = true, value_name = "TEMPLATE")]
    pub sms_body: Option<String>,

    /// Headers such as "Authorization: Bearer SECRET", separated by |
    #[arg(long, env = "PLAZA_SMS_HEADERS", hide_env_values = true, value_name = "HEADERS")]
    pub sms_headers: Option<String>,

    /// Text that the answer must have, for a sender that says 200 when it has failed
    #[arg(long, env = "PLAZA_SMS_EXPECT", value_name = "TEXT")]
    pub sms_expect: Option<String>,
}

impl SmsSettings {
    /// A message shows the signature in brackets, but both providers want it without them.
    fn sign_name(&self, provider: &str) -> Result<String> {
        Ok(needed(&self.sms_sign_name, "PLAZA_SMS_SIGN_NAME", provider)?.trim_matches(['【', '】']).to_owned())
    }

    fn templates(&self, provider: &str) -> Result<Templates> {
        let templates = Templates {
            code: needed(&self.sms_code_template, "PLAZA_SMS_CODE_TEMPLATE", provider)?,
            contact_changed: given(&self.sms_change_template),
            reset_link: given(&self.sms_reset_template),
        };
        if templates.contact_changed.is_none() {
            tracing::warn!("PLAZA_SMS_CHANGE_TEMPLATE is not set, so an old phone number is not told of a change");
        }
        Ok(templates)
    }

    pub fn sender(&self, region: Region) -> Result<Option<Sender>> {
        let choice = self.sms.context(
            "PLAZA_SMS is not set; it is aliyun, tencent, twilio, http, off, or log to write codes to the log",
        )?;
        let sms: Arc<dyn Sms> = match choice {
            SmsSender::Off => return Ok(None),
            SmsSender::Log => Arc::new(LogSms),
            SmsSender::Aliyun => Arc::new(Aliyun::new(
                &self.aliyun_url,
                needed(&self.aliyun_key_id, "PLAZA_ALIYUN_KEY_ID", "Aliyun")?,
                needed(&self.aliyun_key_secret, "PLAZA_ALIYUN_KEY_SECRET", "Aliyun")?,
                self.sign_name("Aliyun")?,
                self.templates("Aliyun")?,
            )?),
            SmsSender::Tencent => {
                let account = TencentAccount {
                    secret_id: needed(&self.tencent_secret_id, "PLAZA_TENCENT_SECRET_ID", "Tencent Cloud")?,
                    secret_key: needed(&self.tencent_secret_key, "PLAZA_TENCENT_SECRET_KEY", "Tencent Cloud")?,
                    region: self.tencent_region.trim().to_owned(),
                    app_id: needed(&self.tencent_sms_app_id, "PLAZA_TENCENT_SMS_APP_ID", "Tencent Cloud")?,
                    sign_name: self.sign_name("Tencent Cloud")?,
                };
                Arc::new(Tencent::new(&self.tencent_url, account, self.templates("Tencent Cloud")?)?)
            }
            SmsSender::Twilio => {
                let account = needed(&self.twilio_account, "PLAZA_TWILIO_ACCOUNT", "Twilio")?;
                let is_sid = account.starts_with("AC")
                    && account.len() == 34
                    && account.bytes().all(|byte| byte.is_ascii_hexdigit());
                ensure!(is_sid, "PLAZA_TWILIO_ACCOUNT must be AC and 32 hexadecimal digits");
                let token = needed(&self.twilio_token, "PLAZA_TWILIO_TOKEN", "Twilio")?;
                Arc::new(Twilio::new(
                    &self.twilio_url,
                    &account,
                    &token,
                    &needed(&self.twilio_from, "PLAZA_TWILIO_FROM", "Twilio")?,
                )?)
            }
            SmsSender::Http => {
                let url = needed(&self.sms_url, "PLAZA_SMS_URL", "PLAZA_SMS=http")?;
                let [headers, expected] = [&self.sms_headers, &self.sms_expect].map(|it| given(it).unwrap_or_default());
                Arc::new(
                    TemplateSms::new(url, &headers, given(&self.sms_body), expected)
                        .context("PLAZA_SMS_URL, PLAZA_SMS_BODY or PLAZA_SMS_HEADERS")?,
                )
            }
        };
        let text = given(&self.sms_text).unwrap_or_else(|| match region.language() {
            Language::Chinese => "你的验证码是{code}，5分钟内有效，请勿告诉他人。".into(),
            Language::English => "{code} is your code. It works for 5 minutes. Tell it to no one.".into(),
        });
        ensure!(text.contains("{code}"), "PLAZA_SMS_TEXT must have {{code}} in it");
        let is_real = choice != SmsSender::Log;
        let regions = self.sms_regions.clone().unwrap_or(if is_real { Regions::only(region) } else { Regions::ALL });
        Ok(Some(Sender { sms, text, daily_cap: is_real.then_some(self.sms_daily_cap), regions }))
    }
}
