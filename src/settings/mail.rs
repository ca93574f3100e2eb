//! The sender of mail.

use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use plaza_domain::Language;
use plaza_identity::Mailer;
use plaza_messaging::mail::{LogMail, Mail, Smtp};

use super::values::{given, needed};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum MailSender {
    Smtp,
    /// Mail is written to the log, and sent to no one
    Log,
    Off,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Mail")]
pub struct MailSettings {
    /// How mail is sent [default: smtp with --smtp-url; else log for `up` on loopback, and otherwise off]
    #[arg(long, env = "PLAZA_MAIL", ignore_case = true, value_name = "SENDER")]
    pub mail: Option<MailSender>,

    /// The mail server, as smtps://USER:PASSWORD@HOST, or as smtp://USER:PASSWORD@HOST:587 for STARTTLS
    #[arg(long, env = "PLAZA_SMTP_URL", hide_env_values = true, value_name = "URL")]
    pub smtp_url: Option<String>,

    /// The address that mail comes from
    #[arg(long, env = "PLAZA_MAIL_FROM", value_name = "ADDRESS")]
    pub mail_from: Option<String>,
}

impl MailSettings {
    pub fn default_to_log(&mut self) {
        if given(&self.smtp_url).is_none() {
            self.mail.get_or_insert(MailSender::Log);
        }
    }

    pub fn mailer(&self, site_name: &str, language: Language) -> Result<Option<Mailer>> {
        let mail: Arc<dyn Mail> = match self.mail.or(given(&self.smtp_url).map(|_| MailSender::Smtp)) {
            None | Some(MailSender::Off) => return Ok(None),
            Some(MailSender::Log) => Arc::new(LogMail),
            Some(MailSender::Smtp) => {
                let url = needed(&self.smtp_url, "PLAZA_SMTP_URL", "sending mail")?;
                Arc::new(Smtp::new(&url, &needed(&self.mail_from, "PLAZA_MAIL_FROM", "sending mail")?, site_name)?)
            }
        };
        Ok(Some(Mailer { mail, site_name: site_name.to_owned(), language }))
    }
}
