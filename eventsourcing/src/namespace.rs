//! The name of an application, from which the library derives the names that others see.

use std::sync::Arc;

const MAX_INSTANCE_CHARS: usize = 32;

/// The name of an application, and optionally of one installation of it.
///
/// The application's name begins the names of its metrics and of its types of CloudEvents. It also names its
/// connections to Postgres, and the program in messages that suggest a command. An instance keeps one installation
/// apart from another in a shared Redis or NATS.
#[derive(Clone, Debug, PartialEq)]
pub struct Namespace {
    application: &'static str,
    instance: Option<Arc<str>>,
    instance_setting: &'static str,
}

impl Namespace {
    /// Returns the namespace of an application. Its name should have only lower-case letters, digits and underscores.
    pub const fn new(application: &'static str) -> Self {
        Self { application, instance: None, instance_setting: "namespace" }
    }

    /// Names the setting with which an operator chooses the instance, for the messages that advise doing so.
    pub const fn with_instance_setting(mut self, name: &'static str) -> Self {
        self.instance_setting = name;
        self
    }

    /// Returns the namespace of one installation, by a name that an operator has typed. An empty name means none.
    pub fn with_instance(&self, typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_ascii_lowercase();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if name.len() > MAX_INSTANCE_CHARS || !name.bytes().all(is_allowed) {
            return Err(format!(
                "must be up to {MAX_INSTANCE_CHARS} letters, digits, hyphens and underscores, such as staging"
            ));
        }
        Ok(Self { instance: (!name.is_empty()).then(|| name.into()), ..self.clone() })
    }

    /// Returns the name of the application.
    pub fn application(&self) -> &'static str {
        self.application
    }

    /// Returns the name of the installation, if it has one.
    pub fn instance(&self) -> Option<&str> {
        self.instance.as_deref()
    }

    /// Returns the name of the setting that chooses the instance.
    pub fn instance_setting(&self) -> &'static str {
        self.instance_setting
    }

    /// Returns what the names of keys and subjects begin with, such as `bank` or `bank-staging`.
    pub fn prefix(&self) -> String {
        match &self.instance {
            Some(instance) => format!("{}-{instance}", self.application),
            None => self.application.to_owned(),
        }
    }

    /// Returns the full name of a NATS subject, such as `bank-staging.events`.
    pub fn subject(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix())
    }

    /// Returns the full name of a JetStream stream, such as `BANK-STAGING_EVENTS`.
    pub fn stream(&self, name: &str) -> String {
        format!("{}_{name}", self.prefix()).to_ascii_uppercase()
    }

    /// Returns the full name of a metric, such as `bank_log_head`. All instances use the same names.
    pub fn metric(&self, name: &str) -> String {
        format!("{}_{name}", self.application)
    }

    /// Returns the counters of hits and of misses in one layer of a cache.
    #[cfg(feature = "runtime")]
    pub fn cache_counters(&self, cache: &'static str, layer: &'static str) -> [metrics::Counter; 2] {
        ["hit", "miss"].map(|result| {
            metrics::counter!(self.metric("cache_reads_total"), "cache" => cache, "layer" => layer, "result" => result)
        })
    }
}
