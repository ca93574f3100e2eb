//! Sends sign-in codes by SMS. No sender retries, since each message costs money.

mod template;
mod twilio;

use std::time::Duration;

use async_trait::async_trait;

pub use template::TemplateSms;
pub use twilio::Twilio;

const SEND_WITHIN: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Message<'a> {
    /// The number in E.164 format, such as `+8613800138000`.
    pub phone: &'a str,
    /// The number without its country's calling code.
    pub national: &'a str,
    pub calling_code: u16,
    pub code: &'a str,
    /// A sentence with the code in it.
    pub text: &'a str,
}

#[derive(Debug)]
pub enum SmsError {
    /// The sender will never deliver to this number.
    Recipient,
    /// The sender failed. The cause is logged, so it must contain neither the number nor the code.
    NotSent(String),
}

#[async_trait]
pub trait Sms: Send + Sync {
    async fn send(&self, message: Message<'_>) -> Result<(), SmsError>;
}

/// Writes the code to the node's log and sends nothing. Whoever reads that log can sign in as anyone with a phone.
pub struct LogSms;

#[async_trait]
impl Sms for LogSms {
    async fn send(&self, Message { phone, code, .. }: Message<'_>) -> Result<(), SmsError> {
        tracing::info!(phone, code, "sign-in code");
        Ok(())
    }
}

fn not_sent(cause: impl std::fmt::Display) -> SmsError {
    SmsError::NotSent(cause.to_string())
}
