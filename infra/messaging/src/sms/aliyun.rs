//! Aliyun's SendSms, signed with ACS3-HMAC-SHA256.

use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{MAX_ANSWER_BYTES, Message, Purpose, SEND_WITHIN, Sms, Templates, hmac_sha256, host_of, sha256_in_hex};
use crate::{SendError, not_sent};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Aliyun {
    http: reqwest::Client,
    url: String,
    host: String,
    key_id: String,
    key_secret: String,
    sign_name: String,
    templates: Templates,
}

impl Aliyun {
    pub const URL: &str = "https://dysmsapi.aliyuncs.com";

    pub fn new(
        url: &str,
        key_id: String,
        key_secret: String,
        sign_name: String,
        templates: Templates,
    ) -> plaza_eventsourcing::Result<Self> {
        let http = plaza_http::client(url, SEND_WITHIN)?;
        Ok(Self { http, url: url.to_owned(), host: host_of(url)?, key_id, key_secret, sign_name, templates })
    }

    /// `query` and `headers` must be sorted by name.
    fn authorization(&self, query: &str, headers: &[(&str, String)]) -> String {
        let lines = String::from_iter(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let canonical = format!("POST\n/\n{query}\n{lines}\n{names}\n{}", sha256_in_hex(b""));
        let signed = format!("ACS3-HMAC-SHA256\n{}", sha256_in_hex(canonical.as_bytes()));
        let signature = hex::encode(hmac_sha256(self.key_secret.as_bytes(), &signed));
        format!("ACS3-HMAC-SHA256 Credential={},SignedHeaders={names},Signature={signature}", self.key_id)
    }
}

#[async_trait]
impl Sms for Aliyun {
    fn can_send(&self, purpose: Purpose) -> bool {
        self.templates.of(purpose).is_ok()
    }

    async fn send(&self, Message { phone, purpose, code, .. }: Message<'_>) -> Result<(), SendError> {
        let variables = if code.is_empty() { json!({}) } else { json!({ "code": code }) }.to_string();
        let parameters = [
            ("PhoneNumbers", phone.trim_start_matches('+')),
            ("SignName", &self.sign_name),
            ("TemplateCode", self.templates.of(purpose)?),
            ("TemplateParam", &variables),
        ];
        let query = parameters.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))).join("&");
        let headers = [
            ("host", self.host.clone()),
            ("x-acs-action", "SendSms".to_owned()),
            ("x-acs-content-sha256", sha256_in_hex(b"")),
            ("x-acs-date", chrono::Utc::now().format("%Y-%m-%dT%H:%M:%SZ").to_string()),
            ("x-acs-signature-nonce", uuid::Uuid::new_v4().simple().to_string()),
            ("x-acs-version", "2017-05-25".to_owned()),
        ];
        let request = self.http.post(format!("{}/?{query}", self.url)).header("content-length", 0);
        let request =
            request.header("accept", "application/json").header("authorization", self.authorization(&query, &headers));
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer = plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(not_sent)?;
        // A failure may come with the status 200. Its message is not logged, because it may repeat the request.
        match serde_json::from_slice::<Value>(&answer.body).unwrap_or_default()["Code"].as_str() {
            Some("OK") => Ok(()),
            Some("isv.MOBILE_NUMBER_ILLEGAL") => Err(SendError::Recipient),
            code => Err(not_sent(format_args!(
                "Aliyun answered {}, with the code {}",
                answer.status,
                code.unwrap_or("none")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is from `Client.get_authorization` of Alibaba's alibabacloud-openapi-util 0.2.4 for Python.
    #[test]
    fn a_request_is_signed_as_aliyuns_own_sdk_signs_it() {
        let templates = Templates { code: "SMS_1".into(), contact_changed: None, reset_link: None };
        #[allow(deprecated, reason = "ring is the provider that Plaza uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The sender is never asked to send, so it calls no server.
        let sender = Aliyun::new("http://127.0.0.1", "testid".into(), "testsecret".into(), String::new(), templates);
        let query = format!(
            "PhoneNumbers=8613800138000&SignName={}&TemplateCode=SMS_1&TemplateParam={}",
            utf8_percent_encode("测试 a*~", ESCAPED),
            utf8_percent_encode(r#"{"code":"123456"}"#, ESCAPED)
        );
        let headers = [
            ("host", host_of(Aliyun::URL).unwrap()),
            ("x-acs-action", "SendSms".to_owned()),
            ("x-acs-content-sha256", sha256_in_hex(b"")),
            ("x-acs-date", "2027-01-01T03:55:22Z".to_owned()),
            ("x-acs-signature-nonce", "fb056fb2056e19c57887d8a2ac22ff11".to_owned()),
            ("x-acs-version", "2017-05-25".to_owned()),
        ];

        assert_eq!(
            sender.unwrap().authorization(&query, &headers),
            "ACS3-HMAC-SHA256 Credential=testid,\
             SignedHeaders=host;x-acs-action;x-acs-content-sha256;x-acs-date;x-acs-signature-nonce;x-acs-version,\
             Signature=8d4831a5c5b2cda14f23897990d5154bcbeb57f312518e290e8f471c8df4a205"
        );
    }
}
