//! Codes that prove who has a phone number or an email address. They are kept in Redis, under keyed hashes.

use std::sync::{Arc, LazyLock};

use chrono::{NaiveDate, TimeDelta, Timelike};
use plaza_clock::Clock;
use plaza_domain::{Invalid, Language};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Redis, Site, Timed};
use plaza_messaging::SendError;
use plaza_messaging::mail::{Letter, Mail};
use plaza_messaging::sms::{Message, Purpose, Sms};
use redis::{AsyncCommands, Script};
use unicode_normalization::UnicodeNormalization;

use crate::{Contact, Email, IdentityError, Phone, Regions, Result};

const VALID_MS: i64 = 5 * 60 * 1000;
const GUESSES: u32 = 5;
/// The last part of the daily SMS cap, in percent, which is reserved for numbers that have an account.
const RESERVED_PERCENT: i64 = 30;

/// Bounds the messages that are still being sent after their request was answered.
static RESERVED_SENDS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(256);
static REDEEM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redeem_code.lua")));

#[derive(Clone)]
pub struct Codes {
    pub redis: Redis,
    pub site: Site,
    pub clock: Clock,
    pub pool: Pool,
    /// `None` if signing in by phone is switched off.
    pub sender: Option<Sender>,
    /// `None` if the site sends no mail.
    pub mailer: Option<Mailer>,
}

#[derive(Clone)]
pub struct Mailer {
    pub mail: Arc<dyn Mail>,
    pub site_name: String,
    pub language: Language,
}

#[derive(Clone)]
pub struct Sender {
    pub sms: Arc<dyn Sms>,
    /// The text of the message, with the placeholder `{code}`.
    pub text: String,
    /// The most messages a day, for the whole site. They are counted in Postgres, so losing Redis does not reset the
    /// count.
    pub daily_cap: Option<u32>,
    pub regions: Regions,
}

/// The answer to a request for a code. It is the same whether or not the number has an account.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub valid_for: TimeDelta,
    /// Whether the rest of today's messages are kept for numbers that have an account.
    pub accounts_only: bool,
}

impl Sender {
    pub fn can_send(&self, phone: &Phone, purpose: Purpose) -> bool {
        self.sms.can_send(purpose) && self.regions.require(phone).is_ok()
    }

    pub async fn send(&self, phone: &Phone, purpose: Purpose, code: &str, text: &str) -> Result<(), SendError> {
        let national = &phone.national();
        self.sms
            .send(Message { phone: phone.as_str(), national, calling_code: phone.calling_code(), purpose, code, text })
            .await
    }
}

/// Returns a code without what people add when they type or paste it.
pub(crate) fn as_sent(typed: &str) -> String {
    typed.nfkc().filter(|c| !c.is_whitespace() && *c != '-').collect()
}

fn not_sent(error: SendError, field: &str, messages: &str) -> IdentityError {
    match error {
        SendError::Recipient => Invalid::new(field, format!("cannot get {messages} from this site")).into(),
        SendError::NotSent(cause) => {
            plaza_eventsourcing::Error::Interrupted(format!("the sender of {messages}: {cause}")).into()
        }
    }
}

impl Codes {
    /// Mails a new code, which replaces the address's last one.
    pub async fn mail(&self, email: &Email) -> Result<Sent> {
        let Mailer { mail, site_name, language } =
            self.mailer.as_ref().ok_or_else(|| Invalid::new("email", "cannot be used: this site sends no mail"))?;
        let code = self.store_new(email.as_str()).await?;
        let (subject, text) = match language {
            Language::Chinese => (
                format!("{site_name} 验证码"),
                format!("你的验证码是 {code}，5分钟内有效，请勿告诉他人。\n\n如果不是你本人操作，请忽略这封邮件。"),
            ),
            Language::English => (
                format!("Your code for {site_name}"),
                format!(
                    "{code} is your code. It works for 5 minutes. Tell it to no one.\n\nIf you did not ask for it, ignore this mail."
                ),
            ),
        };
        let sent = mail.send(Letter { to: email.as_str(), subject: &subject, text: &text }).await;
        sent.map_err(|error| not_sent(error, "email", "mail"))?;
        Ok(Sent { valid_for: TimeDelta::milliseconds(VALID_MS), accounts_only: false })
    }

    /// Sends a new code, which replaces the number's last one.
    pub async fn send(&self, phone: &Phone) -> Result<Sent> {
        let sender =
            self.sender.as_ref().ok_or_else(|| Invalid::new("phone", "cannot be used: this site sends no codes"))?;
        sender.regions.require(phone)?;
        // Redis is checked first, so that a code that cannot be stored is not counted. The code is stored only after it
        // has been counted, so a request over the cap leaves the previous code valid.
        self.redis.connection().ping::<()>().timed().await?;
        let valid_for = TimeDelta::milliseconds(VALID_MS);
        let cap = sender.daily_cap.map(i64::from);
        if self.count(cap.map(|cap| cap - cap * RESERVED_PERCENT / 100)).await? {
            return self.deliver(sender, phone).await.map(|()| Sent { valid_for, accounts_only: false });
        }

        let select = sqlx::query_scalar("SELECT sent FROM sms_days WHERE day = $1").bind(self.today());
        let sent_today: Option<i32> = select.fetch_optional(&self.pool).timed().await?;
        if sent_today.map(i64::from) >= cap {
            metrics::counter!("plaza_sms_total", "result" => "capped").increment(1);
            tracing::warn!(cap, "a sign-in code was not sent: today's PLAZA_SMS_DAILY_CAP is used up");
            let since_midnight = u64::from(self.clock.zone().local(self.clock.now()).num_seconds_from_midnight());
            return Err(IdentityError::SmsCapReached { secs: 86_400 - since_midnight });
        }
        // The rest runs after the response is sent. Neither the response nor its timing may reveal whether the number
        // has an account.
        let turn = RESERVED_SENDS.try_acquire().map_err(|_| plaza_eventsourcing::Error::Busy)?;
        let task = self.clone().send_from_reserve(sender.clone(), phone.clone());
        tokio::spawn(async move {
            if let Err(error) = task.await {
                tracing::warn!(%error, "a sign-in code was not sent");
            }
            drop(turn);
        });
        Ok(Sent { valid_for, accounts_only: true })
    }

    async fn send_from_reserve(self, sender: Sender, phone: Phone) -> Result<()> {
        let select = sqlx::query("SELECT FROM accounts WHERE phone = $1").bind(phone.as_str());
        let has_account = select.fetch_optional(&self.pool).timed().await?.is_some();
        if has_account && self.count(sender.daily_cap.map(i64::from)).await? {
            return self.deliver(&sender, &phone).await;
        }
        metrics::counter!("plaza_sms_total", "result" => "capped").increment(1);
        Ok(())
    }

    async fn deliver(&self, sender: &Sender, phone: &Phone) -> Result<()> {
        let code = self.store_new(phone.as_str()).await?;
        let sent = sender.send(phone, Purpose::Code, &code, &sender.text.replace("{code}", &code)).await;
        sent.map_err(|error| not_sent(error, "phone", "text messages"))
    }

    async fn store_new(&self, recipient: &str) -> Result<String> {
        let key = self.key(recipient);
        let code = format!("{:06}", rand::random_range(0..1_000_000));
        let until = self.clock.now().timestamp_millis() + VALID_MS;
        let fields =
            [("code", self.digest(recipient, &code)), ("guesses", GUESSES.to_string()), ("until", until.to_string())];
        let mut store = redis::pipe();
        store.atomic().hset_multiple(&key, &fields).pexpire(&key, VALID_MS);
        store.exec_async(&mut self.redis.connection()).timed().await?;
        Ok(code)
    }

    fn today(&self) -> NaiveDate {
        self.clock.day(self.clock.now())
    }

    /// Counts one message and returns true, unless `limit` messages have already been counted today.
    async fn count(&self, limit: Option<i64>) -> Result<bool> {
        let Some(limit) = limit else { return Ok(true) };
        let count = sqlx::query(
            "INSERT INTO sms_days VALUES ($1, 1) ON CONFLICT (day) DO UPDATE SET sent = sms_days.sent + 1 WHERE sms_days.sent < $2",
        );
        let counted = count.bind(self.today()).bind(limit).execute(&self.pool).timed().await?.rows_affected();
        metrics::counter!("plaza_sms_total", "result" => "allowed").increment(counted);
        Ok(counted == 1)
    }

    /// Returns whether the code is right. A right code is used up, and a wrong code uses up one of the allowed guesses.
    pub(crate) async fn redeem(&self, contact: &Contact, typed: &str) -> Result<bool> {
        let mut redeem = REDEEM.key(self.key(contact.as_str()));
        redeem.arg(self.digest(contact.as_str(), &as_sent(typed))).arg(self.clock.now().timestamp_millis());
        Ok(redeem.invoke_async(&mut self.redis.connection()).timed().await?)
    }

    fn key(&self, recipient: &str) -> String {
        self.redis.key(format_args!("code:{:x}", self.site.digest("code key", &[recipient.as_bytes()])))
    }

    fn digest(&self, recipient: &str, code: &str) -> String {
        format!("{:x}", self.site.digest("code", &[recipient.as_bytes(), code.as_bytes()]))
    }
}
