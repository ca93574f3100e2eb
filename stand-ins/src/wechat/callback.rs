//! What WeChat Pay tells a merchant of its own accord.

use axum::http::{HeaderMap, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde_json::{Value, json};

use super::account::beijing_time;
use super::keys::{API_V3_KEY, Keys, SIGNATURE_TEST, random_text};

/// The content of a callback, before it is encrypted and signed.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The `notify_url` of the trade or of the refund.
    pub url: String,
    pub event_type: String,
    pub resource: Value,
}

/// A request that is ready to be posted to the merchant.
#[derive(Clone, Debug)]
pub struct Callback {
    pub url: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Callback {
    pub(super) fn new(notice: &Notice, keys: &Keys, serial: &str, now: i64) -> Self {
        let kind = if notice.event_type.starts_with("REFUND.") { "refund" } else { "transaction" };
        let nonce = random_text::<6>();
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, API_V3_KEY.as_bytes()).expect("the key has 32 bytes"));
        let once = Nonce::try_assume_unique_for_key(nonce.as_bytes()).expect("the nonce has 12 bytes");
        let mut sealed = notice.resource.to_string().into_bytes();
        key.seal_in_place_append_tag(once, Aad::from(kind), &mut sealed).expect("a notice is short");
        let body = json!({
            "id": format!("EV-{}", random_text::<10>()),
            "create_time": beijing_time(now),
            "resource_type": "encrypt-resource",
            "event_type": notice.event_type,
            "summary": if kind == "refund" { "退款结果" } else { "支付成功" },
            "resource": {
                "original_type": kind,
                "algorithm": "AEAD_AES_256_GCM",
                "ciphertext": BASE64_STANDARD.encode(sealed),
                "associated_data": kind,
                "nonce": nonce,
            },
        })
        .to_string();
        Self { url: notice.url.clone(), headers: keys.headers(&body, serial, now, ""), body }
    }

    /// Returns the callback with the wrong signature with which WeChat Pay tests its merchants.
    pub fn wrongly_signed(mut self) -> Self {
        let wrong = [SIGNATURE_TEST.as_bytes(), self.headers["wechatpay-signature"].as_bytes()].concat();
        self.headers.insert("wechatpay-signature", HeaderValue::from_bytes(&wrong).expect("it is ASCII"));
        self
    }

    /// Returns the request that delivers the callback to `url`, which is usually `self.url`.
    pub fn request(&self, client: &reqwest::Client, url: &str) -> reqwest::RequestBuilder {
        client.post(url).headers(self.headers.clone()).body(self.body.clone())
    }
}
