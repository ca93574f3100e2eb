//! Tencent Cloud's SendSms, signed with TC3-HMAC-SHA256.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{MAX_ANSWER_BYTES, Message, Purpose, SEND_WITHIN, Sms, Templates, hmac_sha256, host_of, sha256_in_hex};
use crate::{SendError, not_sent};

/// The codes for a number that is wrong, blocked, or in a country that the template does not serve.
const RECIPIENTS_FAULTS: [&str; 5] = [
    "InvalidParameterValue.IncorrectPhoneNumber",
    "FailedOperation.PhoneNumberParseFail",
    "FailedOperation.PhoneNumberInBlacklist",
    "UnsupportedOperation.UnsupportedRegion",
    "UnsupportedOperation.ChineseMainlandTemplateToGlobalPhone",
];

pub struct Tencent {
    http: reqwest::Client,
    url: String,
    host: String,
    account: TencentAccount,
    templates: Templates,
}

pub struct TencentAccount {
    pub secret_id: String,
    pub secret_key: String,
    pub region: String,
    pub app_id: String,
    pub sign_name: String,
}

impl Tencent {
    pub const URL: &str = "https://sms.tencentcloudapi.com";

    pub fn new(url: &str, account: TencentAccount, templates: Templates) -> plaza_eventsourcing::Result<Self> {
        Ok(Self {
            http: plaza_http::client(url, SEND_WITHIN)?,
            url: url.to_owned(),
            host: host_of(url)?,
            account,
            templates,
        })
    }

    fn authorization(&self, body: &str, now: DateTime<Utc>) -> String {
        let TencentAccount { secret_id, secret_key, .. } = &self.account;
        let date = now.date_naive().to_string();
        let scope = format!("{date}/sms/tc3_request");
        let headers = format!("content-type:application/json\nhost:{}\n", self.host);
        let canonical = format!("POST\n/\n\n{headers}\ncontent-type;host\n{}", sha256_in_hex(body.as_bytes()));
        let signed = format!("TC3-HMAC-SHA256\n{}\n{scope}\n{}", now.timestamp(), sha256_in_hex(canonical.as_bytes()));
        let first_key = hmac_sha256(format!("TC3{secret_key}").as_bytes(), &date);
        let signature =
            ["sms", "tc3_request", &signed].iter().fold(first_key, |key, text| hmac_sha256(key.as_ref(), text));
        format!(
            "TC3-HMAC-SHA256 Credential={secret_id}/{scope}, SignedHeaders=content-type;host, Signature={}",
            hex::encode(signature)
        )
    }
}

#[async_trait]
impl Sms for Tencent {
    fn can_send(&self, purpose: Purpose) -> bool {
        self.templates.of(purpose).is_ok()
    }

    async fn send(&self, Message { phone, purpose, code, .. }: Message<'_>) -> Result<(), SendError> {
        let body = json!({
            "PhoneNumberSet": [phone], "SmsSdkAppId": self.account.app_id, "SignName": self.account.sign_name,
            "TemplateId": self.templates.of(purpose)?, "TemplateParamSet": Vec::from_iter(Some(code).filter(|code| !code.is_empty())),
        })
        .to_string();
        let now = Utc::now();
        let request = self
            .http
            .post(&self.url)
            .header("content-type", "application/json")
            .header("x-tc-action", "SendSms")
            .header("x-tc-version", "2021-01-11")
            .header("x-tc-region", &self.account.region)
            .header("x-tc-timestamp", now.timestamp())
            .header("authorization", self.authorization(&body, now));
        let answer = plaza_http::send(request.body(body), MAX_ANSWER_BYTES).await.map_err(not_sent)?;
        // The whole request may fail, or only its one number. Both come with the status 200.
        let response = &serde_json::from_slice::<Value>(&answer.body).unwrap_or_default()["Response"];
        match response["Error"]["Code"].as_str().or(response["SendStatusSet"][0]["Code"].as_str()) {
            Some("Ok") => Ok(()),
            Some(code) if RECIPIENTS_FAULTS.contains(&code) => Err(SendError::Recipient),
            code => Err(not_sent(format_args!(
                "Tencent Cloud answered {}, with the code {}",
                answer.status,
                code.unwrap_or("none")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is from `SmsClient` of Tencent's tencentcloud-sdk-python-sms 3.1.153, with
    /// tencentcloud-sdk-python-common 3.1.195. At this time, it is already the next day in China.
    #[test]
    fn a_request_is_signed_as_tencents_own_sdk_signs_it() {
        let account = TencentAccount {
            secret_id: "testid".into(),
            secret_key: "testsecret".into(),
            region: "ap-guangzhou".into(),
            app_id: "1400000000".into(),
            sign_name: "青溪生活".into(),
        };
        let templates = Templates { code: "1".into(), contact_changed: None, reset_link: None };
        #[allow(deprecated, reason = "ring is the provider that Plaza uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The sender is never asked to send, so it calls no server.
        let sender = Tencent::new("http://127.0.0.1", account, templates).unwrap();
        let sender = Tencent { host: host_of(Tencent::URL).unwrap(), ..sender };
        let body = r#"{"PhoneNumberSet":["+8613800138000"],"SignName":"青溪生活","TemplateParamSet":["123456"]}"#;

        assert_eq!(
            sender.authorization(body, DateTime::from_timestamp(1_798_761_599, 0).unwrap()),
            "TC3-HMAC-SHA256 Credential=testid/2026-12-31/sms/tc3_request, SignedHeaders=content-type;host, \
             Signature=c089e4b1ee93fc6aa9e1f8e3a40a81147eea80177cbec064555a381789d3d9bf"
        );
    }
}
