//! The site's account at Alipay.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, value_parser};
use plaza_domain::merchant_terms::AccountProvider;
use plaza_payments::keys::{self, PrivateKey, PublicKey};
use plaza_payments::{Alipay, AlipaySettings, AlipayTrust};

use super::Surroundings;
use super::values::{key_file, needed, needed_key_file, public_url};

const WHAT: &str = "Alipay";

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Alipay")]
pub struct AlipayAccount {
    /// The app's id
    #[arg(long, env = "PLAZA_ALIPAY_APP_ID", value_name = "ID")]
    pub alipay_app_id: Option<String>,

    /// The PID of the site's own account, which begins with 2088
    #[arg(long, env = "PLAZA_ALIPAY_SELLER_ID", value_name = "ID")]
    pub alipay_seller_id: Option<String>,

    /// The app's private key
    #[arg(long, env = "PLAZA_ALIPAY_PRIVATE_KEY_FILE", value_name = "FILE")]
    pub alipay_private_key_file: Option<PathBuf>,

    /// Alipay's public key, for an app that signs with keys
    #[arg(long, env = "PLAZA_ALIPAY_PUBLIC_KEY_FILE", value_name = "FILE")]
    pub alipay_public_key_file: Option<PathBuf>,

    /// The app's certificate, for an app that signs with certificates
    #[arg(long, env = "PLAZA_ALIPAY_APP_CERT_FILE", value_name = "FILE")]
    pub alipay_app_cert_file: Option<PathBuf>,

    /// Alipay's certificate, for such an app
    #[arg(long, env = "PLAZA_ALIPAY_CERT_FILE", value_name = "FILE")]
    pub alipay_cert_file: Option<PathBuf>,

    /// Alipay's root certificates, for such an app
    #[arg(long, env = "PLAZA_ALIPAY_ROOT_CERT_FILE", value_name = "FILE")]
    pub alipay_root_cert_file: Option<PathBuf>,

    /// Alipay's gateway
    #[arg(long, env = "PLAZA_ALIPAY_URL", default_value = Alipay::URL, value_parser = public_url, value_name = "URL")]
    pub alipay_url: String,

    /// How many calls a second Alipay takes, from all nodes together
    #[arg(long, env = "PLAZA_ALIPAY_CALLS_PER_SEC", default_value = "100", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub alipay_calls_per_sec: u32,
}

impl AlipayAccount {
    pub(super) fn client(&self, site: &Surroundings, return_url: String) -> Result<Alipay> {
        let seller_id =
            AccountProvider::Alipay.account(&needed(&self.alipay_seller_id, "PLAZA_ALIPAY_SELLER_ID", WHAT)?);
        let key_name = "PLAZA_ALIPAY_PRIVATE_KEY_FILE";
        Ok(Alipay::new(AlipaySettings {
            url: self.alipay_url.clone(),
            app_id: needed(&self.alipay_app_id, "PLAZA_ALIPAY_APP_ID", WHAT)?,
            seller_id: seller_id.map_err(|_| anyhow!("PLAZA_ALIPAY_SELLER_ID must be 2088 and 12 more digits"))?,
            private_key: needed_key_file(&self.alipay_private_key_file, key_name, WHAT, PrivateKey::parse)?,
            trust: self.trust()?,
            notify_url: format!("{}/v1/payments/alipay/notify", site.public_url),
            return_url,
            site: site.site,
            clock: site.clock.clone(),
            pacing: site.pacing(self.alipay_calls_per_sec),
            authorizations: site.authorizations.clone(),
        })?)
    }

    fn trust(&self) -> Result<AlipayTrust> {
        let key = key_file(&self.alipay_public_key_file, "PLAZA_ALIPAY_PUBLIC_KEY_FILE", PublicKey::parse)?;
        let app = key_file(&self.alipay_app_cert_file, "PLAZA_ALIPAY_APP_CERT_FILE", keys::certificates)?;
        ensure!(
            key.is_some() != app.is_some(),
            "Alipay needs exactly one of PLAZA_ALIPAY_PUBLIC_KEY_FILE and PLAZA_ALIPAY_APP_CERT_FILE"
        );
        let read = |path, name| needed_key_file(path, name, "the app's certificate", keys::certificates);
        Ok(match key {
            Some(key) => AlipayTrust::Key(key),
            None => AlipayTrust::Certificates {
                app: app.unwrap_or_default(),
                alipay: read(&self.alipay_cert_file, "PLAZA_ALIPAY_CERT_FILE")?,
                root: read(&self.alipay_root_cert_file, "PLAZA_ALIPAY_ROOT_CERT_FILE")?,
            },
        })
    }
}
