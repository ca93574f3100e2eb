//! Sends mail in plain text, over SMTP.

use std::time::Duration;

use async_trait::async_trait;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Message};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use plaza_eventsourcing::{Error, Result};
use url::{Host, Url};

use crate::{SendError, not_sent};

const SEND_WITHIN: Duration = Duration::from_secs(15);
/// SMTP's codes for a mailbox that does not exist, or whose name is not allowed.
const RECIPIENTS_FAULTS: [u16; 3] = [550, 551, 553];

pub struct Letter<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    pub text: &'a str,
}

#[async_trait]
pub trait Mail: Send + Sync {
    async fn send(&self, letter: Letter<'_>) -> Result<(), SendError>;
}

/// Returns the address in a text such as `Li <li@example.com>`, if it is valid.
pub fn address_in(typed: &str) -> Option<String> {
    typed
        .parse::<Mailbox>()
        .map(|mailbox| mailbox.email)
        .or_else(|_| typed.parse::<Address>())
        .ok()
        .map(|it| it.to_string())
}

/// Writes each mail to the node's log and sends nothing. Whoever reads that log can reset a password by email.
pub struct LogMail;

#[async_trait]
impl Mail for LogMail {
    async fn send(&self, Letter { to, subject, text }: Letter<'_>) -> Result<(), SendError> {
        tracing::info!(to, subject, text, "mail");
        Ok(())
    }
}

pub struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Smtp {
    /// `url` begins with `smtps://` for TLS, or with `smtp://` for STARTTLS. Only a server on this machine is reached
    /// without either.
    pub fn new(url: &str, from: &str, site_name: &str) -> Result<Self> {
        let wrong_url = || Error::Unusable("PLAZA_SMTP_URL must be like smtps://USER:PASSWORD@HOST".into());
        let mut url = Url::parse(url).map_err(|_| wrong_url())?;
        let is_local = match url.host().ok_or_else(wrong_url)? {
            Host::Domain(name) => ["localhost", "127.0.0.1"].contains(&name),
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        if url.scheme() == "smtp" && !url.query_pairs().any(|(name, _)| name == "tls") && !is_local {
            url.query_pairs_mut().append_pair("tls", "required");
        }
        let mut from: Mailbox =
            from.parse().map_err(|_| Error::Unusable("PLAZA_MAIL_FROM must be an email address".into()))?;
        from.name.get_or_insert_with(|| site_name.to_owned());
        let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| wrong_url())?;
        Ok(Self { transport: builder.timeout(Some(SEND_WITHIN)).build(), from })
    }
}

#[async_trait]
impl Mail for Smtp {
    async fn send(&self, Letter { to, subject, text }: Letter<'_>) -> Result<(), SendError> {
        let to = Mailbox::new(None, to.parse().map_err(|_| SendError::Recipient)?);
        let id = format!("<{}@{}>", uuid::Uuid::new_v4().simple(), self.from.email.domain());
        let message = Message::builder().from(self.from.clone()).to(to).subject(subject).message_id(Some(id));
        let message = message.header(ContentType::TEXT_PLAIN).body(text.to_owned()).map_err(not_sent)?;
        let sent = tokio::time::timeout(SEND_WITHIN, self.transport.send(message)).await;
        let Err(error) = sent.map_err(|_| not_sent("the mail server did not answer in time"))? else { return Ok(()) };
        // The text of a server's reply is not logged, because it may name the recipient.
        Err(match error.status().map(u16::from) {
            Some(code) if RECIPIENTS_FAULTS.contains(&code) => {
                tracing::warn!(code, "the mail server refused a recipient, or PLAZA_MAIL_FROM");
                SendError::Recipient
            }
            Some(code) => not_sent(format_args!("the mail server answered {code}")),
            None => not_sent(error),
        })
    }
}
