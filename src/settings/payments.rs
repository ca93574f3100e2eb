//! The payment providers.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueEnum, value_parser};
use plaza_domain::order::PaymentMode;
use plaza_eventsourcing::{Clock, Redis};
use plaza_payments::{Authorizations, Gateway, Pacing, PaymentProvider, Providers, Sandbox, Stripe, StripeSettings};
use uuid::Uuid;

use super::WechatSettings;
use super::alipay::AlipayAccount;
use super::values::{given, needed, public_url};
use super::wechat_pay::WechatPayAccount;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Payments {
    Sandbox,
    Wechat,
    Alipay,
    Stripe,
    Gateway,
}

fn provider_name(typed: &str) -> Result<Payments, &'static str> {
    Payments::from_str(typed.trim(), true).map_err(|_| "must be wechat, alipay, stripe, gateway or sandbox")
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Payments")]
pub struct PaymentSettings {
    /// The providers that take new payments, separated by commas: wechat, alipay, stripe or gateway; or sandbox for play money
    #[arg(long, env = "PLAZA_PAYMENTS", value_delimiter = ',', value_parser = provider_name, value_name = "PROVIDERS")]
    pub payments: Vec<Payments>,

    /// Lets WeChat Pay and Alipay pay only into merchants' own accounts, and never into the site's
    #[arg(long, env = "PLAZA_REQUIRE_MERCHANT_ACCOUNTS", value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub require_merchant_accounts: bool,

    /// Where a buyer goes after paying; {order_id} is filled in [default: the order's page in the web app]
    #[arg(long, env = "PLAZA_PAYMENT_RETURN_URL", value_name = "URL")]
    pub payment_return_url: Option<String>,

    /// How long an order with an open checkout outlasts its deadline while the provider cannot be asked, in seconds
    #[arg(long, env = "PLAZA_PAYMENT_GRACE_SECS", default_value = "300", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=86_400))]
    pub payment_grace_secs: u32,

    /// Stripe's secret or restricted key
    #[arg(long, env = "PLAZA_STRIPE_KEY", hide_env_values = true, value_name = "KEY")]
    pub stripe_key: Option<String>,

    /// The signing secrets of Stripe's webhook, separated by commas
    #[arg(long, env = "PLAZA_STRIPE_WEBHOOK_SECRETS", hide_env_values = true, value_name = "SECRETS")]
    pub stripe_webhook_secrets: Option<String>,

    /// Stripe's API
    #[arg(long, env = "PLAZA_STRIPE_URL", default_value = Stripe::URL, value_parser = public_url, value_name = "URL")]
    pub stripe_url: String,

    /// How often Stripe is asked for all of its news, in seconds
    #[arg(long, env = "PLAZA_STRIPE_SWEEP_SECS", default_value = "600", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=604_800))]
    pub stripe_sweep_secs: u32,

    /// How many calls a second Stripe allows for each of its endpoints
    #[arg(long, env = "PLAZA_STRIPE_CALLS_PER_SEC", default_value = "25", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub stripe_calls_per_sec: u32,

    /// Your gateway
    #[arg(long, env = "PLAZA_GATEWAY_URL", hide_env_values = true, value_parser = public_url, value_name = "URL")]
    pub gateway_url: Option<String>,

    /// The secrets that sign calls to and from the gateway, separated by commas
    #[arg(long, env = "PLAZA_GATEWAY_SECRETS", hide_env_values = true, value_name = "SECRETS")]
    pub gateway_secrets: Option<String>,

    /// How many calls a second the gateway takes, from all nodes together
    #[arg(long, env = "PLAZA_GATEWAY_CALLS_PER_SEC", default_value = "200", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub gateway_calls_per_sec: u32,

    #[command(flatten)]
    pub wechat_pay: WechatPayAccount,

    #[command(flatten)]
    pub alipay: AlipayAccount,
}

/// What a provider's client needs from the rest of the site.
pub struct Surroundings<'a> {
    pub public_url: &'a str,
    pub site: Uuid,
    pub clock: Clock,
    pub redis: Option<Redis>,
    pub authorizations: Arc<dyn Authorizations>,
    pub wechat_apps: &'a WechatSettings,
}

impl Surroundings<'_> {
    pub(super) fn pacing(&self, calls_per_sec: u32) -> Pacing {
        Pacing { calls_per_sec, redis: self.redis.clone() }
    }
}

impl PaymentSettings {
    /// Chooses the sandbox if no provider is chosen. Fails if a real provider is configured, because the operator has
    /// then probably forgotten to choose it.
    pub fn default_to_sandbox(&mut self) -> Result<()> {
        if self.payments.is_empty() {
            ensure!(self.set_up().is_empty(), "a provider is set up, but PLAZA_PAYMENTS does not choose it");
            self.payments.push(Payments::Sandbox);
        }
        Ok(())
    }

    pub fn has_real_provider(&self) -> bool {
        let is_real = |provider: &Payments| *provider != Payments::Sandbox;
        self.payments.iter().any(is_real) || (self.payments.is_empty() && !self.set_up().is_empty())
    }

    /// Returns the real providers whose first setting is given.
    fn set_up(&self) -> Vec<Payments> {
        let first_settings = [
            (Payments::Wechat, &self.wechat_pay.wechat_mch_id),
            (Payments::Alipay, &self.alipay.alipay_app_id),
            (Payments::Stripe, &self.stripe_key),
            (Payments::Gateway, &self.gateway_url),
        ];
        Vec::from_iter(first_settings.into_iter().filter_map(|(provider, setting)| given(setting).map(|_| provider)))
    }

    /// A provider that is set up but not chosen is retired. Beside the sandbox it is left out, so that a copy of a site
    /// that is run with play money cannot make real refunds.
    pub fn providers(&self, site: &Surroundings) -> Result<Providers> {
        let chosen = &self.payments;
        ensure!(
            !chosen.is_empty(),
            "PLAZA_PAYMENTS is not set; it lists wechat, alipay, stripe or gateway, or is sandbox for play money"
        );
        let has_repeat = chosen.iter().enumerate().any(|(index, provider)| chosen[..index].contains(provider));
        ensure!(!has_repeat, "PLAZA_PAYMENTS names a provider twice");
        let offered = chosen.iter().map(|kind| self.provider(*kind, site)).collect::<Result<Vec<_>>>()?;
        let mode = offered[0].mode();
        ensure!(
            offered.iter().all(|provider| provider.mode() == mode),
            "PLAZA_PAYMENTS mixes real money with a test mode or the sandbox; all its providers must use the same kind"
        );
        let mut retired = Vec::new();
        for kind in self.set_up().into_iter().filter(|kind| !chosen.contains(kind) && mode != PaymentMode::Sandbox) {
            match self.provider(kind, site) {
                Ok(provider) => retired.extend(Some(provider).filter(|provider| provider.mode() == mode)),
                Err(error) => tracing::warn!("a provider that PLAZA_PAYMENTS does not list cannot refund: {error:#}"),
            }
        }
        Ok(Providers::new(offered, retired).requiring_merchant_accounts(self.require_merchant_accounts))
    }

    /// Returns what is wrong with the settings of the retired providers. Such a provider cannot make refunds.
    pub fn faults_of_retired(&self, site: &Surroundings) -> Vec<anyhow::Error> {
        let retired = self.set_up().into_iter().filter(|kind| !self.payments.contains(kind));
        Vec::from_iter(retired.filter_map(|kind| self.provider(kind, site).err()))
    }

    fn provider(&self, kind: Payments, site: &Surroundings) -> Result<Arc<dyn PaymentProvider>> {
        let public_url = site.public_url;
        let return_url = given(&self.payment_return_url).unwrap_or_else(|| format!("{public_url}/paid/{{order_id}}"));
        url::Url::parse(&return_url).context("PLAZA_PAYMENT_RETURN_URL")?;
        ensure!(
            !return_url.replace("{order_id}", "").replace("{CHECKOUT_SESSION_ID}", "").contains('{'),
            "PLAZA_PAYMENT_RETURN_URL has an unknown placeholder; the order's is {{order_id}}"
        );
        Ok(match kind {
            Payments::Sandbox => Arc::new(Sandbox { public_url: public_url.to_owned() }),
            Payments::Wechat => Arc::new(self.wechat_pay.client(site, return_url)?),
            Payments::Alipay => Arc::new(self.alipay.client(site, return_url)?),
            Payments::Stripe => Arc::new(self.stripe(site, return_url)?),
            Payments::Gateway => {
                let url = needed(&self.gateway_url, "PLAZA_GATEWAY_URL", "a gateway")?;
                let secrets = needed(&self.gateway_secrets, "PLAZA_GATEWAY_SECRETS", "a gateway")?;
                let secrets = secrets.parse().map_err(|reason| anyhow!("PLAZA_GATEWAY_SECRETS: {reason}"))?;
                let pacing = site.pacing(self.gateway_calls_per_sec);
                Arc::new(Gateway::new(url, secrets, return_url, site.clock.clone(), &pacing)?)
            }
        })
    }

    fn stripe(&self, site: &Surroundings, return_url: String) -> Result<Stripe> {
        let key = needed(&self.stripe_key, "PLAZA_STRIPE_KEY", "Stripe")?;
        ensure!(key.starts_with("sk_") || key.starts_with("rk_"), "PLAZA_STRIPE_KEY must begin with sk_ or rk_");
        let secrets = needed(&self.stripe_webhook_secrets, "PLAZA_STRIPE_WEBHOOK_SECRETS", "Stripe")?;
        let webhook_secrets = Vec::from_iter(secrets.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_owned));
        let are_secrets = !webhook_secrets.is_empty() && webhook_secrets.iter().all(|it| it.starts_with("whsec_"));
        ensure!(are_secrets, "each of PLAZA_STRIPE_WEBHOOK_SECRETS must begin with whsec_");
        Ok(Stripe::new(StripeSettings {
            url: self.stripe_url.clone(),
            key,
            webhook_secrets,
            return_url,
            site: site.site,
            pacing: site.pacing(self.stripe_calls_per_sec),
        })?)
    }
}
