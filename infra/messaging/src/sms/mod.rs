//! Sends codes and security notices by SMS. No sender retries, since each message costs money.

mod aliyun;
mod template;
mod tencent;
mod twilio;

use std::time::Duration;

use async_trait::async_trait;

pub use aliyun::Aliyun;
pub use template::TemplateSms;
pub use tencent::{Tencent, TencentAccount};
pub use twilio::Twilio;

use crate::{SendError, not_sent};

const SEND_WITHIN: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Message<'a> {
    /// The number in E.164 format, such as `+8613800138000`.
    pub phone: &'a str,
    /// The number without its country's calling code.
    pub national: &'a str,
    pub calling_code: u16,
    pub purpose: Purpose,
    /// The code, or the token of a reset link. A notice has none.
    pub code: &'a str,
    /// The whole message, for a sender that takes any text.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Code,
    /// Tells a number that its account now has another.
    ContactChanged,
    ResetLink,
}

/// The ids of the templates that a Chinese provider has approved. Such a provider sends no other text.
#[derive(Clone, Debug)]
pub struct Templates {
    pub code: String,
    pub contact_changed: Option<String>,
    pub reset_link: Option<String>,
}

impl Templates {
    fn of(&self, purpose: Purpose) -> Result<&String, SendError> {
        let template = match purpose {
            Purpose::Code => Some(&self.code),
            Purpose::ContactChanged => self.contact_changed.as_ref(),
            Purpose::ResetLink => self.reset_link.as_ref(),
        };
        template.ok_or_else(|| not_sent("no template is set for this kind of message"))
    }
}

#[async_trait]
pub trait Sms: Send + Sync {
    fn can_send(&self, _: Purpose) -> bool {
        true
    }

    async fn send(&self, message: Message<'_>) -> Result<(), SendError>;
}

/// Writes the code to the node's log and sends nothing. Whoever reads that log can sign in as anyone with a phone.
pub struct LogSms;

#[async_trait]
impl Sms for LogSms {
    async fn send(&self, Message { phone, purpose, code, text, .. }: Message<'_>) -> Result<(), SendError> {
        match purpose {
            Purpose::Code => tracing::info!(phone, code, "sign-in code"),
            Purpose::ContactChanged | Purpose::ResetLink => tracing::info!(phone, text, "text message"),
        }
        Ok(())
    }
}

fn sha256_in_hex(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn hmac_sha256(key: &[u8], text: &str) -> ring::hmac::Tag {
    ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key), text.as_bytes())
}

/// Returns the host of an address, as the `Host` header has it.
fn host_of(url: &str) -> plaza_eventsourcing::Result<String> {
    let url = url::Url::parse(url).map_err(|error| plaza_eventsourcing::Error::Unusable(error.to_string()))?;
    Ok(url[url::Position::BeforeHost..url::Position::AfterPort].to_owned())
}
