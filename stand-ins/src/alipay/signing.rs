//! Alipay's signatures, and its ways of writing amounts and times.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, NaiveDateTime};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, UnparsedPublicKey};

// The SNs of the certificates in `keys`. A test has Alipay's SDK compute them too.
pub(super) const APP_CERT_SN: &str = "d7d99e7d773ca395ae10b772d1f4f95e";
pub(super) const ALIPAY_CERT_SN: &str = "4ad5d5d0845ebb9c891136c2ea254f01";
pub(super) const ROOT_CERT_SN: &str = "e5aa55f74111f2b5e37f0a9f93737aff_db06a4b15532fcd4efab1fcc858cee76";

const BEIJING_OFFSET_SECS: i64 = 8 * 3600;
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

static ALIPAY_KEY: LazyLock<RsaKeyPair> = LazyLock::new(|| key(include_str!("../../keys/provider-key.pem")));
static APP_KEY: LazyLock<RsaKeyPair> = LazyLock::new(|| key(include_str!("../../keys/merchant-key.pem")));

pub(super) type Fields = BTreeMap<String, String>;

/// A notification that is not signed yet, so that a test can change it first.
#[derive(Clone, Debug)]
pub struct Notification {
    /// Where Alipay would post it.
    pub url: String,
    pub fields: BTreeMap<String, String>,
}

impl Notification {
    pub const CONTENT_TYPE: &str = "application/x-www-form-urlencoded";

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Returns the signed form, in the charset that its field `charset` names.
    pub fn body(&self) -> String {
        let is_gbk = self.fields.get("charset").is_some_and(|charset| charset.eq_ignore_ascii_case("gbk"));
        let encode = |text: &str| if is_gbk { encoding_rs::GBK.encode(text).0.into_owned() } else { text.into() };
        let signature = sign(&encode(&signed_text(&self.fields)));
        let signed = self.clone().with("sign", &signature).with("sign_type", "RSA2");
        let escape = |text: &str| String::from_iter(form_urlencoded::byte_serialize(&encode(text)));
        // Alipay does not send the fields in their sorted order.
        Vec::from_iter(signed.fields.iter().rev().map(|(name, value)| format!("{name}={}", escape(value)))).join("&")
    }
}

fn key(pem: &str) -> RsaKeyPair {
    let der = BASE64_STANDARD.decode(String::from_iter(pem.lines().filter(|line| !line.starts_with('-'))));
    RsaKeyPair::from_pkcs8(&der.expect("the key is PEM")).expect("the key is PKCS#8")
}

pub(super) fn signed_text(fields: &Fields) -> String {
    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={value}"))).join("&")
}

pub(super) fn sign(message: &[u8]) -> String {
    let mut signature = vec![0; ALIPAY_KEY.public().modulus_len()];
    ALIPAY_KEY.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).expect("the length is right");
    BASE64_STANDARD.encode(signature)
}

pub(super) fn is_signed_by_app(message: &str, signature: &str) -> bool {
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, APP_KEY.public());
    BASE64_STANDARD.decode(signature).is_ok_and(|signature| key.verify(message.as_bytes(), &signature).is_ok())
}

pub(super) fn yuan(fen: i64) -> String {
    format!("{}{}.{:02}", if fen < 0 { "-" } else { "" }, fen.abs() / 100, fen.abs() % 100)
}

pub(super) fn parse_yuan(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = Some(format!("{whole}{fraction:0<2}")).filter(|_| !whole.is_empty() && fraction.len() <= 2)?;
    digits.parse().ok().filter(|fen| (0..=10_000_000_000).contains(fen))
}

pub(super) fn in_beijing(at: i64) -> NaiveDateTime {
    DateTime::from_timestamp(at + BEIJING_OFFSET_SECS, 0).unwrap_or_default().naive_utc()
}

pub(super) fn time(at: i64) -> String {
    in_beijing(at).format(TIME_FORMAT).to_string()
}

pub(super) fn parse_time(text: &str) -> Option<i64> {
    Some(NaiveDateTime::parse_from_str(text, TIME_FORMAT).ok()?.and_utc().timestamp() - BEIJING_OFFSET_SECS)
}
