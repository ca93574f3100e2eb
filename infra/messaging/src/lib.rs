//! What Plaza sends to the outside: text messages, mail, webhooks, and texts and pictures for screening.

pub mod mail;
pub mod screening;
pub mod sms;
pub mod webhooks;

/// Why a text message or a mail was not sent.
#[derive(Debug)]
pub enum SendError {
    /// The sender will never deliver to this recipient.
    Recipient,
    /// The sender failed. The cause is logged, so it must contain neither the recipient nor the message.
    NotSent(String),
}

fn not_sent(cause: impl std::fmt::Display) -> SendError {
    SendError::NotSent(cause.to_string())
}
