//! The settings of a running node.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, value_parser};
use plaza_api::{MetricsAccess, TrustedProxies};
use plaza_clock::Zone;
use plaza_messaging::webhooks::Guard;

use super::values::{self, address, networks, public_url, scale, share};
use super::{
    GuideSettings, LinkSettings, MailSender, MailSettings, PaymentSettings, Payments, PoolSettings, ReadSettings,
    SmsSender, SmsSettings, TrustSettings, WechatSettings,
};

/// What `up` and `serve` need besides.
#[derive(Clone, Debug, Args)]
pub struct NodeSettings {
    /// The address to serve on
    #[arg(long, env = "PLAZA_LISTEN", default_value = "127.0.0.1:8080", value_parser = address, value_name = "ADDR")]
    pub listen: SocketAddr,

    /// The site's address, as visitors reach it [default: from --listen]
    #[arg(long, env = "PLAZA_PUBLIC_URL", value_parser = public_url, value_name = "URL")]
    pub public_url: Option<String>,

    /// The site's name, on its pages
    #[arg(long, env = "PLAZA_SITE_NAME", default_value = "Plaza", value_name = "NAME")]
    pub site_name: String,

    /// The site's time zone, such as Europe/London [default: Asia/Shanghai for the phone region CN, and else UTC]
    #[arg(long, env = "PLAZA_TIMEZONE", value_name = "ZONE")]
    pub timezone: Option<Zone>,

    /// Lets the sandbox and logged sign-in codes serve an address that is not loopback
    #[arg(long, env = "PLAZA_ALLOW_INSECURE", value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub allow_insecure: bool,

    /// The bearer token that /metrics requires. Without one, a public site serves no metrics
    #[arg(long, env = "PLAZA_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub metrics_token: Option<String>,

    /// Private networks that webhooks may be sent to, separated by commas
    #[arg(long, env = "PLAZA_WEBHOOK_NETWORKS", default_value = "", hide_default_value = true)]
    #[arg(value_parser = |typed: &str| networks(typed).map(|networks| Guard(networks.into())), value_name = "NETWORKS")]
    pub webhook_networks: Guard,

    /// Changes to rate limits, as in buy=10/1s,sign_up=600/1h
    #[arg(long, env = "PLAZA_RATE_LIMITS", default_value = "", hide_default_value = true)]
    #[arg(value_name = "LIMITS")]
    pub rate_limits: String,

    /// Multiplies every rate limit, for load tests
    #[arg(long, env = "PLAZA_RATE_LIMIT_SCALE", default_value = "1", value_parser = scale, value_name = "FACTOR")]
    pub rate_limit_scale: f64,

    /// Networks whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "PLAZA_TRUSTED_PROXIES", default_value = "", hide_default_value = true)]
    #[arg(value_parser = |typed: &str| networks(typed).map(|networks| TrustedProxies(networks.into())), value_name = "NETWORKS")]
    pub trusted_proxies: TrustedProxies,

    /// Other sites whose scripts may call the API with a bearer token, such as https://shop.example.com, separated by commas
    #[arg(long, env = "PLAZA_CORS_ORIGINS", default_value = "", hide_default_value = true)]
    #[arg(value_parser = values::origins, value_name = "ORIGINS")]
    pub cors_origins: values::Origins,

    /// How many purchases may wait, and how many other commands; one more gets a 503
    #[arg(long, env = "PLAZA_ENGINE_QUEUE", default_value = "10000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub engine_queue: u32,

    /// How many small aggregates are kept in memory
    #[arg(long, env = "PLAZA_ENGINE_CACHE", default_value = "200000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(10_000..))]
    pub engine_cache: u32,

    /// How many sessions are kept in memory
    #[arg(long, env = "PLAZA_SESSION_CACHE", default_value = "1500000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(100..))]
    pub session_cache: u32,

    /// How many places are kept in memory, and as many vouchers, challenges, posts and people
    #[arg(long, env = "PLAZA_CACHE_ENTRIES", default_value = "100000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub cache_entries: u32,

    /// After about how many seconds a cached value is read again, though no event has changed it
    #[arg(long, env = "PLAZA_CACHE_SECS", default_value = "300", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=86_400))]
    pub cache_secs: u32,

    /// The most that the NATS stream keeps, in MiB
    #[arg(long, env = "PLAZA_STREAM_MAX_MIB", default_value = "1024", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub stream_max_mib: u32,

    /// The longest that the NATS stream keeps a message, in days
    #[arg(long, env = "PLAZA_STREAM_MAX_DAYS", default_value = "7", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=36_500))]
    pub stream_max_days: u32,

    /// How many servers of a NATS cluster keep each stream
    #[arg(long, env = "PLAZA_STREAM_REPLICAS", default_value = "1", value_name = "N")]
    #[arg(value_parser = value_parser!(u8).range(1..=5))]
    pub stream_replicas: u8,

    /// How often a reactor's work may fail before it is parked
    #[arg(long, env = "PLAZA_REACTOR_ATTEMPTS", default_value = "8", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    pub reactor_attempts: u32,

    /// The shortest time between two checks of the leaderboards against the log, in seconds
    #[arg(long, env = "PLAZA_DRIFT_CHECK_SECS", default_value = "60", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=31_536_000))]
    pub drift_check_secs: u32,

    /// An OpenTelemetry collector that takes traces over HTTP, such as http://127.0.0.1:4318
    #[arg(long, env = "PLAZA_OTLP_URL", hide_env_values = true, value_parser = public_url, value_name = "URL")]
    pub otlp_url: Option<String>,

    /// The share of requests that are traced, unless their caller has decided
    #[arg(long, env = "PLAZA_TRACE_SAMPLE", default_value = "1", value_parser = share, value_name = "SHARE")]
    pub trace_sample: f64,

    #[command(flatten)]
    pub pools: PoolSettings,

    #[command(flatten)]
    pub reads: ReadSettings,

    #[command(flatten)]
    pub links: LinkSettings,

    #[command(flatten)]
    pub guide: GuideSettings,

    #[command(flatten)]
    pub payments: PaymentSettings,

    #[command(flatten)]
    pub sms: SmsSettings,

    #[command(flatten)]
    pub mail: MailSettings,

    #[command(flatten)]
    pub wechat: WechatSettings,

    #[command(flatten)]
    pub trust: TrustSettings,
}

impl NodeSettings {
    /// An address at which other machines reach the site, if there is one.
    pub fn public_address(&self) -> Option<String> {
        let listens_outside = (!self.listen.ip().to_canonical().is_loopback()).then(|| self.listen.to_string());
        listens_outside.or(self.public_url.clone().filter(|url| !values::is_loopback(url)))
    }

    pub fn metrics_access(&self) -> MetricsAccess {
        match values::given(&self.metrics_token) {
            Some(token) => MetricsAccess::Token(token),
            None if self.public_address().is_some() => MetricsAccess::Closed,
            None => MetricsAccess::Local,
        }
    }

    /// Refuses sandbox payments and sign-in codes in the log on a site that other machines can reach, unless
    /// `--allow-insecure` is set.
    pub fn require_safe(&self) -> Result<()> {
        let unsafe_choices = [
            (
                self.payments.payments.contains(&Payments::Sandbox),
                "with PLAZA_PAYMENTS=sandbox, anyone pays with play money",
            ),
            (
                self.sms.sms == Some(SmsSender::Log),
                "with PLAZA_SMS=log, whoever reads the log can sign in by any phone",
            ),
            (
                self.mail.mail == Some(MailSender::Log),
                "with PLAZA_MAIL=log, whoever reads the log can reset any password",
            ),
        ];
        let reasons = Vec::from_iter(unsafe_choices.iter().filter(|choice| choice.0).map(|choice| choice.1));
        match self.public_address() {
            Some(address) if !reasons.is_empty() && !self.allow_insecure => {
                bail!("{address} is not loopback, and {}. Choose another, or pass --allow-insecure", reasons.join("; "))
            }
            _ => Ok(()),
        }
    }
}
