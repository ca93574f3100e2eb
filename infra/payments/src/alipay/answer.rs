//! Verifies an answer of the gateway, and tells a refusal from an outage.

use std::collections::HashMap;

use encoding_rs::{GB18030, UTF_8};
use serde_json::Value;
use serde_json::value::RawValue;

use super::trust::Trust;
use crate::{ProviderError, china};

const SUCCESS: &str = "10000";
const BUSINESS_FAILED: &str = "40004";
const CALLS_LIMITED: &str = "40005";
/// The refusal that an app gets when it calls without a token, although it may only act for merchants.
pub(super) const ONLY_FOR_MERCHANTS: &str = "self_invoke_forbidden";

/// The fields of an answer.
pub(super) struct Answer(pub Value);

impl Answer {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str, ProviderError> {
        self.text(name).ok_or_else(|| unreadable(name))
    }

    /// Reads an amount in yuan, which Alipay writes as a string in some answers and as a number in others.
    pub fn fen(&self, name: &str) -> Result<i64, ProviderError> {
        let yuan = self.text(name).map_or_else(|| self.0[name].to_string(), str::to_owned);
        china::parse_yuan(&yuan).filter(|fen| *fen >= 0).ok_or_else(|| unreadable(name))
    }

    /// Returns the error's code in one spelling, because the same error comes as `ACQ.SYSTEM_ERROR`, `SYSTEM_ERROR` or
    /// `isp.system-error`.
    pub fn error_code(&self, name: &str) -> String {
        let code = self.text(name).and_then(|code| code.rsplit('.').next()).unwrap_or("unknown");
        format!("{code:.64}").to_ascii_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
    }
}

pub(super) fn unreadable(part: &str) -> ProviderError {
    ProviderError::Unavailable(format!("Alipay's answer has no valid {part}"))
}

/// The signature covers the bytes of the inner object exactly as they were sent.
pub(super) fn read(body: &[u8], method: &str, trust: &Trust) -> Result<Answer, ProviderError> {
    // The gateway falls back to GBK when it has not understood the request.
    let encoding = if str::from_utf8(body).is_ok() { UTF_8 } else { GB18030 };
    let (text, _) = encoding.decode_without_bom_handling(body);
    let parts: HashMap<String, &RawValue> = serde_json::from_str(&text).map_err(|_| unreadable("JSON"))?;
    let inner = parts.get(&format!("{}_response", method.replace('.', "_"))).or(parts.get("error_response"));
    let inner = inner.ok_or_else(|| unreadable("response"))?.get();
    let answer = Answer(serde_json::from_str(inner).map_err(|_| unreadable("response"))?);
    let string = |name: &str| parts.get(name).and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());

    let Some(signature) = string("sign").filter(|signature| !signature.is_empty()) else {
        // Alipay does not sign when it cannot tell the app. Such an answer is only good as a hint to the operator.
        return Err(match answer.text("code") {
            Some(CALLS_LIMITED) => ProviderError::Busy,
            _ => {
                ProviderError::Unavailable(format!("Alipay's answer is not signed: {}", answer.error_code("sub_code")))
            }
        });
    };
    let is_signed = |text: &str| trust.alipay_key.verifies(&encoding.encode(text).0, &signature);
    // Alipay sometimes escapes slashes after it has signed, and its own SDKs allow for that.
    if is_signed(inner) || is_signed(&inner.replace("\\/", "/")) {
        return judge(answer);
    }
    let has_new_certificate = trust.alipay_sn.clone().zip(string("alipay_cert_sn")).is_some_and(|(a, b)| a != b);
    Err(ProviderError::Unavailable(match has_new_certificate {
        true => "Alipay signs with another certificate than the one that is set; download it again".to_owned(),
        false => "the signature of Alipay's answer does not match the key that is set as Alipay's".to_owned(),
    }))
}

/// Only the refusal of a request's content is final. A wrong key or token counts as an outage, which ends when the
/// operator corrects it.
fn judge(answer: Answer) -> Result<Answer, ProviderError> {
    let status = answer.required("code")?;
    let code = answer.error_code("sub_code");
    match (status, &*code) {
        (SUCCESS, _) => Ok(answer),
        (CALLS_LIMITED, _) | (_, "frequency_limited" | "system_rate_limit" | "user_rate_limit") => {
            Err(ProviderError::Busy)
        }
        (_, "system_error" | "unknown_error" | "unknow_error" | "refund_charge_error") => {
            Err(ProviderError::Unavailable(format!("Alipay answered {code}")))
        }
        (BUSINESS_FAILED, _) | (_, ONLY_FOR_MERCHANTS) => {
            let detail = format!("{code} ({:.200})", answer.text("sub_msg").unwrap_or_default());
            Err(ProviderError::Refused { code, detail })
        }
        // The message is left out, because one about a signature quotes the request with its token.
        _ => Err(ProviderError::Unavailable(format!("Alipay answered {code}"))),
    }
}
