//! What Plaza sends to the outside: text messages and webhooks.

pub mod sms;
pub mod webhooks;
