//! Signatures by the Standard Webhooks specification.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, Utc};
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use ring::hmac;

/// How far a signature's time may be from this node's.
const TOLERANCE_SECS: u64 = 300;
const PREFIX: &str = "whsec_";

/// A set of signing secrets. A message is signed with all of them, and is accepted if any of them signed it. So a
/// secret can be replaced without downtime.
#[derive(Clone, Debug)]
pub struct Secrets(Vec<hmac::Key>);

pub fn new_secret() -> String {
    format!("{PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

impl std::str::FromStr for Secrets {
    type Err = &'static str;

    /// Parses secrets that are separated by commas or spaces.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let keys = typed.split([',', ' ']).filter(|secret| !secret.is_empty()).map(|secret| {
            let bytes = BASE64_STANDARD.decode(secret.strip_prefix(PREFIX).unwrap_or(secret)).ok()?;
            (24..=64).contains(&bytes.len()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        });
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        keys.map(Self)
            .ok_or("it must be whsec_ and 24 to 64 random bytes in base64, as `openssl rand -base64 32` gives")
    }
}

fn signed(id: &str, timestamp: &str, body: &[u8]) -> Vec<u8> {
    [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.')
}

impl Secrets {
    /// Gives the request a JSON body, and the three headers.
    pub fn sign(&self, request: RequestBuilder, id: &str, now: DateTime<Utc>, body: Vec<u8>) -> RequestBuilder {
        let timestamp = now.timestamp().to_string();
        let request = request.header("webhook-signature", self.signatures(&signed(id, &timestamp, &body)));
        request
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header(CONTENT_TYPE, "application/json")
            .body(body)
    }

    fn signatures(&self, content: &[u8]) -> String {
        let each = self.0.iter().map(|key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, content))));
        each.collect::<Vec<_>>().join(" ")
    }

    pub fn verify(&self, headers: &HeaderMap, now: DateTime<Utc>, body: &[u8]) -> Result<(), &'static str> {
        let [id, timestamp, signatures] = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .ok_or("it needs the headers webhook-id, webhook-timestamp and webhook-signature")
        });
        let tags =
            signatures?.split(' ').filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
        check(&self.0, &signed(id?, timestamp?, body), tags, timestamp?, now)
    }
}

/// Checks that one of the tags is the HMAC of this content under one of the keys, and that the timestamp is recent.
pub fn check(
    keys: &[hmac::Key],
    content: &[u8],
    tags: impl Iterator<Item = Vec<u8>>,
    timestamp: &str,
    now: DateTime<Utc>,
) -> Result<(), &'static str> {
    if !tags.take(10).any(|tag| keys.iter().any(|key| hmac::verify(key, content, &tag).is_ok())) {
        return Err("its signature matches no secret that is set");
    }
    let is_recent = timestamp.parse().is_ok_and(|signed_at| now.timestamp().abs_diff(signed_at) <= TOLERANCE_SECS);
    is_recent.then_some(()).ok_or("it was signed more than 5 minutes from now")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are the specification's own test vector.
    #[test]
    fn a_signature_is_the_specifications_and_holds_only_for_its_body_and_its_time() {
        let secrets: Secrets = format!("{}, whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", new_secret()).parse().unwrap();
        let id = "msg_p5jXN8AQM9LWM0D4loKWxJek";
        let body = br#"{"test": 2432232314}"#;
        let signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
        let headers = [("webhook-id", id), ("webhook-timestamp", "1614265330"), ("webhook-signature", signature)];
        let headers =
            HeaderMap::from_iter(headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())));
        let holds = |secs: i64, body: &[u8]| {
            secrets.verify(&headers, DateTime::from_timestamp(1_614_265_330 + secs, 0).unwrap(), body).is_ok()
        };

        assert_eq!(secrets.signatures(&signed(id, "1614265330", body)).split(' ').nth(1), Some(signature));
        assert_eq!(
            [holds(300, body), holds(301, body), holds(-301, body), holds(0, b"{}")],
            [true, false, false, false]
        );
    }
}
