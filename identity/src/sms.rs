//! How a sign-in code reaches a phone.

use async_trait::async_trait;

use crate::Phone;

#[async_trait]
pub trait Sms: Send + Sync {
    async fn send_code(&self, phone: &Phone, code: &str) -> plaza_infra::Result<()>;
}

/// Writes the code to the node's log and sends nothing. Whoever reads that log can sign in as anyone with a phone.
pub struct LogSms;

#[async_trait]
impl Sms for LogSms {
    async fn send_code(&self, phone: &Phone, code: &str) -> plaza_infra::Result<()> {
        tracing::info!(phone = phone.as_str(), code, "sign-in code");
        Ok(())
    }
}
