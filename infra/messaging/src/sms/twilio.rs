//! Twilio's Messages API.

use async_trait::async_trait;

use super::{MAX_ANSWER_BYTES, Message, Purpose, SEND_WITHIN, SendError, Sms, not_sent};

/// Twilio's error codes for a number that is invalid, in a disabled region, unverified, unsubscribed, unreachable or
/// not a mobile number.
const RECIPIENTS_FAULTS: [i64; 6] = [21211, 21408, 21608, 21610, 21612, 21614];

pub struct Twilio {
    http: reqwest::Client,
    url: String,
    login: (String, String),
    from: String,
}

impl Twilio {
    pub const URL: &str = "https://api.twilio.com";

    /// `token` is the account's auth token, or an API key as `SID:SECRET`. `from` is a phone number or a Messaging
    /// Service's SID.
    pub fn new(url: &str, account: &str, token: &str, from: &str) -> plaza_eventsourcing::Result<Self> {
        let (user, password) = token.split_once(':').unwrap_or((account, token));
        Ok(Self {
            http: plaza_http::client(url, SEND_WITHIN)?,
            url: format!("{url}/2010-04-01/Accounts/{account}/Messages.json"),
            login: (user.to_owned(), password.to_owned()),
            from: from.to_owned(),
        })
    }
}

#[async_trait]
impl Sms for Twilio {
    async fn send(&self, Message { phone, purpose, text, .. }: Message<'_>) -> Result<(), SendError> {
        let sender = if self.from.starts_with("MG") && self.from.len() == 34 { "MessagingServiceSid" } else { "From" };
        // Twilio drops a message that has waited in its queue for longer than the code is valid.
        let validity_secs = if purpose == Purpose::Code { "300" } else { "3600" };
        let form = [("To", phone), (sender, &self.from), ("Body", text), ("ValidityPeriod", validity_secs)];
        let request = self.http.post(&self.url).basic_auth(&self.login.0, Some(&self.login.1)).form(&form);
        let answer = plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(not_sent)?;
        match serde_json::from_slice::<serde_json::Value>(&answer.body).unwrap_or_default()["code"].as_i64() {
            _ if answer.status.is_success() => Ok(()),
            Some(code) if RECIPIENTS_FAULTS.contains(&code) => Err(SendError::Recipient),
            code => {
                Err(not_sent(format_args!("Twilio answered {}, with the error {}", answer.status, code.unwrap_or(0))))
            }
        }
    }
}
