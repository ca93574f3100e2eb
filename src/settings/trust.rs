//! What the site asks of its users and its staff, and its screening service.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, value_parser};
use plaza_api::ProofRule;
use plaza_commands::phone_rule::{Activity, PhoneRule};
use plaza_messaging::screening::Hook;

use super::SmsSender;
use super::values::{given, needed};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Trust")]
pub struct TrustSettings {
    /// What needs a verified phone: some of posts, reviews, orders and links, or none [default: reviews,links with a real SMS sender]
    #[arg(long, env = "PLAZA_REQUIRE_PHONE", value_name = "ACTIVITIES")]
    pub require_phone: Option<PhoneRule>,

    /// A role on the site counts only for an account that uses an authenticator app
    #[arg(long, env = "PLAZA_REQUIRE_STAFF_TOTP", value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub require_staff_totp: bool,

    /// When signing up and sending a code need a proof of work: off, busy or always
    #[arg(long, env = "PLAZA_PROOF_OF_WORK", default_value = "off", value_name = "WHEN")]
    #[arg(value_parser = |typed: &str| typed.trim().parse::<ProofRule>().map_err(|_| "must be off, busy or always"))]
    pub proof_of_work: ProofRule,

    /// The most hashes that a proof of work takes
    #[arg(long, env = "PLAZA_PROOF_OF_WORK_DIFFICULTY", default_value = "100000", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub proof_of_work_difficulty: u32,

    /// A service that judges each text and picture before it is published
    #[arg(long, env = "PLAZA_SCREENING_URL", hide_env_values = true, value_name = "URL")]
    pub screening_url: Option<String>,

    /// The secret that signs the calls to it, as for a webhook
    #[arg(long, env = "PLAZA_SCREENING_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub screening_secret: Option<String>,

    /// How long to wait for its verdict, in milliseconds, before a text is held for a moderator
    #[arg(long, env = "PLAZA_SCREENING_TIMEOUT_MS", default_value = "3000", value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(100..=15_000))]
    pub screening_timeout_ms: u64,
}

impl TrustSettings {
    pub fn phone_rule(&self, sms: Option<SmsSender>) -> Result<PhoneRule> {
        let is_real = sms.is_some_and(|sender| ![SmsSender::Log, SmsSender::Off].contains(&sender));
        let usual = || PhoneRule(if is_real { vec![Activity::Reviews, Activity::Links] } else { Vec::new() });
        let rule = self.require_phone.clone().unwrap_or_else(usual);
        ensure!(
            rule.0.is_empty() || sms != Some(SmsSender::Off),
            "PLAZA_REQUIRE_PHONE cannot go with PLAZA_SMS=off, since no one could add a phone"
        );
        Ok(rule)
    }

    pub fn screening_hook(&self) -> Result<Option<Arc<Hook>>> {
        let Some(url) = given(&self.screening_url) else { return Ok(None) };
        let secret = needed(&self.screening_secret, "PLAZA_SCREENING_SECRET", "PLAZA_SCREENING_URL")?;
        let secrets = secret.parse().map_err(|reason| anyhow!("PLAZA_SCREENING_SECRET: {reason}"))?;
        let hook = Hook::new(&url, secrets, Duration::from_millis(self.screening_timeout_ms));
        Ok(Some(hook.map_err(|error| anyhow!("PLAZA_SCREENING_URL: {error}"))?.into()))
    }
}
