//! Settings. Each is a flag, a `PLAZA_*` variable and a key of `plaza.toml`, in that order of priority.

mod alipay;
mod guide;
mod links;
mod mail;
mod model;
mod node;
mod payments;
mod pictures;
mod pools;
mod reads;
mod role;
mod sms;
mod trust;
mod values;
mod wechat;
mod wechat_pay;

pub(crate) use values::read_text;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::Namespace;
use plaza_eventsourcing::postgres::Database;
use plaza_identity::Region;
use plaza_local::{Stack, Urls};
use plaza_media::Files;

use crate::schema;

pub use guide::{EmbeddingModel, GuideSettings};
pub use links::LinkSettings;
pub use mail::{MailSender, MailSettings};
pub use model::ModelSettings;
pub use node::NodeSettings;
pub use payments::{PaymentSettings, Payments, Surroundings};
pub use pictures::PictureSettings;
pub use pools::PoolSettings;
pub use reads::ReadSettings;
pub use role::Role;
pub use sms::{SmsSender, SmsSettings};
pub use trust::TrustSettings;
pub use wechat::WechatSettings;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// A file of settings [default: plaza.toml, if there is one]
    #[arg(long, global = true, env = "PLAZA_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// This node's folder, which holds its search index, pictures, models, record of revocations and the servers of `plaza up`
    #[arg(long, global = true, env = "PLAZA_DIR", default_value = ".plaza")]
    pub dir: PathBuf,

    /// Postgres [default: that of the `plaza up` in --dir]
    #[arg(long, global = true, env = "PLAZA_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,

    /// Redis
    #[arg(long, global = true, env = "PLAZA_REDIS_URL", hide_env_values = true, value_name = "URL")]
    pub redis_url: Option<String>,

    /// NATS; commas separate the servers of a cluster
    #[arg(long, global = true, env = "PLAZA_NATS_URL", hide_env_values = true, value_name = "URL")]
    pub nats_url: Option<String>,

    /// OpenSearch or Elasticsearch [default: an index inside each node]
    #[arg(long, global = true, env = "PLAZA_SEARCH_URL", hide_env_values = true, value_name = "URL")]
    pub search_url: Option<String>,

    /// A name that keeps this site apart from others, and from its own copies, in a shared Redis, NATS or search server
    #[arg(
        long,
        global = true,
        env = "PLAZA_NAMESPACE",
        default_value = "",
        hide_default_value = true,
        value_name = "NAME",
        value_parser = |typed: &str| NAMESPACE.with_instance(typed)
    )]
    pub namespace: Namespace,

    /// The only folders in which to look for the servers of `plaza up`, in the form of PATH
    #[arg(long, global = true, env = "PLAZA_SERVERS_PATH", value_name = "FOLDERS")]
    pub servers_path: Option<OsString>,

    /// The country of phone numbers that are typed without +
    #[arg(long, global = true, env = "PLAZA_PHONE_REGION", default_value = "CN", value_name = "COUNTRY")]
    pub phone_region: Region,

    /// What to log, such as warn, or info,plaza_eventsourcing=debug
    #[arg(long, global = true, env = "PLAZA_LOG", default_value = "info", value_name = "FILTER")]
    pub log: String,

    /// How to log [default: text on a terminal, json elsewhere]
    #[arg(long, global = true, env = "PLAZA_LOG_FORMAT", ignore_case = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,

    #[command(flatten)]
    pub pictures: PictureSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Settings {
    pub fn database_url(&self) -> Result<String> {
        self.url(&self.database_url, "PLAZA_DATABASE_URL", |urls| urls.database)
    }

    /// Returns the database, once it is known to have every migration.
    pub async fn migrated_database(&self) -> Result<Database> {
        let url = self.database_url()?;
        schema::require_current(&url).await?;
        Ok(Database::new(&url, &self.namespace)?)
    }

    pub fn redis_url(&self) -> Result<String> {
        self.url(&self.redis_url, "PLAZA_REDIS_URL", |urls| urls.redis)
    }

    pub fn nats_url(&self) -> Result<String> {
        self.url(&self.nats_url, "PLAZA_NATS_URL", |urls| urls.nats)
    }

    pub fn search_url(&self) -> Option<&str> {
        self.search_url.as_deref().map(str::trim).filter(|url| !url.is_empty())
    }

    pub fn files(&self) -> Result<Files> {
        self.pictures.files(&self.dir)
    }

    pub fn urls(&self) -> Result<Urls> {
        Ok(Urls { database: self.database_url()?, redis: self.redis_url()?, nats: self.nats_url()? })
    }

    /// Returns a server's URL. The local stack's servers are used only if no database URL is set, because the stack's
    /// Redis and NATS belong to the stack's own database.
    fn url(&self, given: &Option<String>, name: &str, of_stack: fn(Urls) -> String) -> Result<String> {
        match (values::given(given), values::given(&self.database_url)) {
            (Some(url), _) => Ok(url),
            (None, Some(_)) => Err(anyhow!("{name} is not set")),
            (None, None) => Stack::find(&self.dir)?.map(of_stack).ok_or_else(|| {
                let dir = self.dir.display();
                anyhow!("no `plaza up` is running in {dir}; start one, name its folder with --dir, or set {name}")
            }),
        }
    }
}
