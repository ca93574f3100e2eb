//! The stand-in's keys: it verifies requests, signs answers and callbacks, and decrypts names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::rand::{SystemRandom, generate};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, UnparsedPublicKey};
use rsa::pkcs1::EncodeRsaPublicKey;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey};

use super::{MCH_ID, Request};

/// The serial number of `wechat-merchant-cert.pem`, which is the certificate of the site under test.
pub const SERIAL: &str = "3775B6A45ACD588826D15E583A95F5DD00000001";
/// The serial number of `wechat-platform-cert.pem`.
pub const PLATFORM_SERIAL: &str = "5157F09EFDC096DE15EBE81A47057A7200000002";
/// The name of `provider-public.pem` as a WeChat Pay public key.
pub const PUBLIC_KEY_ID: &str = "PUB_KEY_ID_0119000001002026010100000000000003";
pub const API_V3_KEY: &str = "StandInApiV3Key0123456789abcdefg";
pub(super) const SIGNATURE_TEST: &str = "WECHATPAY/SIGNTEST/";
const SCHEME: &str = "WECHATPAY2-SHA256-RSA2048";

/// Returns the path of a file in `stand-ins/keys`.
pub fn key_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("keys").join(name)
}

pub(super) fn random_text<const BYTES: usize>() -> String {
    hex::encode(&generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has random numbers").expose()[..BYTES])
}

pub(super) struct Keys {
    own_der: Vec<u8>,
    own: RsaKeyPair,
    merchant: UnparsedPublicKey<Vec<u8>>,
}

impl Keys {
    pub fn load() -> Self {
        let pem = include_str!("../../keys/provider-key.pem");
        let base64 = String::from_iter(pem.lines().filter(|line| !line.starts_with("-----")));
        let own_der = BASE64_STANDARD.decode(base64).expect("the key file is PEM");
        let merchant = rsa::RsaPublicKey::from_public_key_pem(include_str!("../../keys/merchant-public.pem"));
        let merchant = merchant.expect("the key file is PEM").to_pkcs1_der().expect("it is an RSA key");
        Self {
            own: RsaKeyPair::from_pkcs8(&own_der).expect("it is an RSA key"),
            own_der,
            merchant: UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, merchant.into_vec()),
        }
    }

    pub fn verify(&self, request: &Request, now: i64) -> Result<(), &'static str> {
        let Request { method, target, authorization, body } = request;
        let listed = authorization.strip_prefix(SCHEME).ok_or("Http头Authorization认证类型不正确")?;
        let fields: HashMap<_, _> = listed.split(',').filter_map(|field| field.trim().split_once('=')).collect();
        let field = |name| {
            let unquoted = fields.get(name).and_then(|value| value.strip_prefix('"')?.strip_suffix('"'));
            unquoted.ok_or("Http头Authorization值格式错误")
        };
        if field("mchid")? != MCH_ID || field("serial_no")? != SERIAL {
            return Err("商户证书序列号有误");
        }
        let timestamp = field("timestamp")?;
        if !timestamp.parse().is_ok_and(|seconds| now.abs_diff(seconds) <= 300) {
            return Err("Http头Authorization中的timestamp与发起请求的时间不得超过5分钟");
        }
        let message = format!("{method}\n{target}\n{timestamp}\n{}\n{body}\n", field("nonce_str")?);
        let signature = BASE64_STANDARD.decode(field("signature")?).unwrap_or_default();
        self.merchant.verify(message.as_bytes(), &signature).map_err(|_| "签名错误")
    }

    /// Returns the headers of a signed answer or callback. A prefix spoils the signature.
    pub fn headers(&self, body: &str, serial: &str, now: i64, signature_prefix: &str) -> HeaderMap {
        let nonce = random_text::<16>();
        let message = format!("{now}\n{nonce}\n{body}\n");
        let mut signature = vec![0; self.own.public().modulus_len()];
        let signed = self.own.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.expect("the signature has the length of the key");
        let headers = [
            ("content-type", "application/json; charset=utf-8"),
            ("wechatpay-nonce", &nonce),
            ("wechatpay-serial", serial),
            ("wechatpay-signature", &format!("{signature_prefix}{}", BASE64_STANDARD.encode(signature))),
            ("wechatpay-signature-type", SCHEME),
            ("wechatpay-timestamp", &now.to_string()),
        ];
        let header =
            |(name, value)| (HeaderName::from_static(name), HeaderValue::from_str(value).expect("it is ASCII"));
        headers.into_iter().map(header).collect()
    }

    pub fn decrypt(&self, sealed: &str) -> Option<String> {
        let key = rsa::RsaPrivateKey::from_pkcs8_der(&self.own_der).ok()?;
        let text = key.decrypt(rsa::Oaep::new::<sha1::Sha1>(), &BASE64_STANDARD.decode(sealed).ok()?);
        String::from_utf8(text.ok()?).ok()
    }
}
