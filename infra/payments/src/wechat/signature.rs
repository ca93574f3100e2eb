//! The signatures of WeChat Pay's API v3, in both directions.

use plaza_domain::time::Time;
use reqwest::header::HeaderMap;

use crate::BridgeParameters;
use crate::keys::{PrivateKey, PublicKey};

const MAX_AGE_SECS: u64 = 5 * 60;

pub(super) struct Keys {
    pub mch_id: String,
    /// The serial number of the certificate that belongs to the private key.
    pub serial: String,
    pub private_key: PrivateKey,
    /// WeChat Pay's keys, by the name that `Wechatpay-Serial` gives them. The list is never empty.
    pub public_keys: Vec<(String, PublicKey)>,
}

/// Returns the text that is signed. Every part ends with a line break, even an empty last part.
fn lines(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [*part, b"\n"]).flatten().copied().collect()
}

fn nonce() -> String {
    hex::encode_upper(rand::random::<[u8; 16]>())
}

/// Tools differ in the case and the leading zeros of a certificate's serial number.
fn is_same_serial(one: &str, other: &str) -> bool {
    one.trim_start_matches('0').eq_ignore_ascii_case(other.trim_start_matches('0'))
}

impl Keys {
    /// Returns the key with which Plaza asks WeChat Pay to sign, and with which it encrypts names.
    pub fn preferred(&self) -> &(String, PublicKey) {
        &self.public_keys[0]
    }

    /// Returns the `Authorization` header of a request. `target` is the path with the query, exactly as it is sent.
    pub fn authorization(&self, method: &str, target: &str, body: &str, now: Time) -> String {
        let Self { mch_id, serial, .. } = self;
        let timestamp = now.timestamp().to_string();
        let nonce = nonce();
        let signature = self.private_key.sign(&lines(&[method, target, &timestamp, &nonce, body].map(str::as_bytes)));
        format!(
            "WECHATPAY2-SHA256-RSA2048 mchid=\"{mch_id}\",nonce_str=\"{nonce}\",timestamp=\"{timestamp}\",\
             serial_no=\"{serial}\",signature=\"{signature}\""
        )
    }

    /// Returns the signed parameters with which a page or a mini-program opens WeChat's payment dialog.
    pub fn bridge(&self, app_id: &str, prepay_id: &str, now: Time) -> BridgeParameters {
        let time_stamp = now.timestamp().to_string();
        let nonce_str = nonce();
        let package = format!("prepay_id={prepay_id}");
        let pay_sign = self.private_key.sign(&lines(&[app_id, &time_stamp, &nonce_str, &package].map(str::as_bytes)));
        BridgeParameters { app_id: app_id.to_owned(), time_stamp, nonce_str, package, sign_type: "RSA", pay_sign }
    }

    /// Verifies an answer or a callback. The wrong signatures that WeChat Pay sends as a test fail like any other.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Time) -> Result<(), &'static str> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).ok_or("the signature is missing");
        let signature = header("wechatpay-signature")?;
        let serial = header("wechatpay-serial")?;
        let timestamp = header("wechatpay-timestamp")?;
        let nonce = header("wechatpay-nonce")?;
        let known = self.public_keys.iter().find(|(name, _)| is_same_serial(name, serial));
        let (_, key) = known.ok_or("the signature is by a key that is not in the settings")?;
        if !key.verifies(&lines(&[timestamp.as_bytes(), nonce.as_bytes(), body]), signature) {
            return Err("the signature is wrong");
        }
        let is_recent = timestamp.parse().is_ok_and(|seconds| now.timestamp().abs_diff(seconds) <= MAX_AGE_SECS);
        if is_recent { Ok(()) } else { Err("the signature's time is more than five minutes from this machine's") }
    }
}
