//! The site's account at WeChat Pay.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, value_parser};
use plaza_payments::keys::{self, PrivateKey, PublicKey};
use plaza_payments::{WechatPay, WechatPaySettings};

use super::Surroundings;
use super::values::{given, key_file, needed, needed_key_file, public_url};

const WHAT: &str = "WeChat Pay";

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "WeChat Pay")]
pub struct WechatPayAccount {
    /// The site's merchant id, or in partner mode its id as a service provider
    #[arg(long, env = "PLAZA_WECHAT_MCH_ID", value_name = "ID")]
    pub wechat_mch_id: Option<String>,

    /// The company's name as WeChat Pay has registered it; splits need it
    #[arg(long, env = "PLAZA_WECHAT_MCH_NAME", value_name = "NAME")]
    pub wechat_mch_name: Option<String>,

    /// The serial number of the merchant's API certificate
    #[arg(long, env = "PLAZA_WECHAT_SERIAL", value_name = "HEX")]
    pub wechat_serial: Option<String>,

    /// That certificate's private key, apiclient_key.pem
    #[arg(long, env = "PLAZA_WECHAT_PRIVATE_KEY_FILE", value_name = "FILE")]
    pub wechat_private_key_file: Option<PathBuf>,

    /// That certificate, apiclient_cert.pem, so that `plaza doctor` can warn before it expires
    #[arg(long, env = "PLAZA_WECHAT_CERT_FILE", value_name = "FILE")]
    pub wechat_cert_file: Option<PathBuf>,

    /// The APIv3 key, of 32 characters
    #[arg(long, env = "PLAZA_WECHAT_API_V3_KEY", hide_env_values = true, value_name = "KEY")]
    pub wechat_api_v3_key: Option<String>,

    /// The id of WeChat Pay's public key, which begins with PUB_KEY_ID_
    #[arg(long, env = "PLAZA_WECHAT_PUBLIC_KEY_ID", value_name = "ID")]
    pub wechat_public_key_id: Option<String>,

    /// WeChat Pay's public key
    #[arg(long, env = "PLAZA_WECHAT_PUBLIC_KEY_FILE", value_name = "FILE")]
    pub wechat_public_key_file: Option<PathBuf>,

    /// WeChat Pay's platform certificates, for a merchant that still has them
    #[arg(long, env = "PLAZA_WECHAT_PLATFORM_CERTS_FILE", value_name = "FILE")]
    pub wechat_platform_certs_file: Option<PathBuf>,

    /// WeChat Pay's API
    #[arg(long, env = "PLAZA_WECHAT_PAY_URL", default_value = WechatPay::URL, value_parser = public_url, value_name = "URL")]
    pub wechat_pay_url: String,

    /// How many calls a second WeChat Pay takes, from all nodes together
    #[arg(long, env = "PLAZA_WECHAT_CALLS_PER_SEC", default_value = "100", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub wechat_calls_per_sec: u32,
}

impl WechatPayAccount {
    pub(super) fn client(&self, site: &Surroundings, return_url: String) -> Result<WechatPay> {
        let serial = needed(&self.wechat_serial, "PLAZA_WECHAT_SERIAL", WHAT)?;
        let private_key =
            needed_key_file(&self.wechat_private_key_file, "PLAZA_WECHAT_PRIVATE_KEY_FILE", WHAT, PrivateKey::parse)?;
        let api_v3_key = needed(&self.wechat_api_v3_key, "PLAZA_WECHAT_API_V3_KEY", WHAT)?.into_bytes();
        let mut certificates = Vec::new();
        let own = key_file(&self.wechat_cert_file, "PLAZA_WECHAT_CERT_FILE", keys::certificates)?;
        if let Some(own) = own.iter().flatten().next() {
            let key = PublicKey::of(&own.tbs_certificate.subject_public_key_info);
            ensure!(key == Ok(private_key.public_key()), "PLAZA_WECHAT_CERT_FILE does not belong to the private key");
            let right = keys::serial(own);
            ensure!(right.eq_ignore_ascii_case(&serial), "PLAZA_WECHAT_SERIAL must be the certificate's, {right}");
            certificates.push(("the merchant's API certificate", keys::expiry(own)));
        }
        let mut public_keys = Vec::new();
        if let Some(key) = key_file(&self.wechat_public_key_file, "PLAZA_WECHAT_PUBLIC_KEY_FILE", PublicKey::parse)? {
            public_keys
                .push((needed(&self.wechat_public_key_id, "PLAZA_WECHAT_PUBLIC_KEY_ID", "the public key")?, key));
        }
        let name = "PLAZA_WECHAT_PLATFORM_CERTS_FILE";
        let mut platform = key_file(&self.wechat_platform_certs_file, name, keys::certificates)?.unwrap_or_default();
        platform.sort_by_key(|certificate| std::cmp::Reverse(keys::expiry(certificate)));
        for certificate in &platform {
            let key = PublicKey::of(&certificate.tbs_certificate.subject_public_key_info);
            public_keys.push((keys::serial(certificate), key.map_err(|cause| anyhow!("{name}: {cause}"))?));
        }
        certificates.extend(platform.first().map(|newest| ("the platform certificate", keys::expiry(newest))));
        ensure!(!public_keys.is_empty(), "{WHAT} needs PLAZA_WECHAT_PUBLIC_KEY_FILE, or else {name}");
        Ok(WechatPay::new(WechatPaySettings {
            url: self.wechat_pay_url.clone(),
            app_id: needed(&site.wechat_apps.wechat_app_id, "PLAZA_WECHAT_APP_ID", WHAT)?,
            mini_app_id: given(&site.wechat_apps.wechat_mini_app_id),
            mch_id: needed(&self.wechat_mch_id, "PLAZA_WECHAT_MCH_ID", WHAT)?,
            mch_name: given(&self.wechat_mch_name),
            serial,
            private_key,
            api_v3_key: api_v3_key
                .try_into()
                .map_err(|_| anyhow!("PLAZA_WECHAT_API_V3_KEY must have 32 characters"))?,
            public_keys,
            certificates,
            notify_url: format!("{}/v1/payments/wechat/notify", site.public_url),
            return_url,
            site: site.site,
            clock: site.clock.clone(),
            pacing: site.pacing(self.wechat_calls_per_sec),
        })?)
    }
}
