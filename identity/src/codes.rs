//! Sign-in codes, kept in Redis under keyed hashes of the number and the code.

use std::sync::{Arc, LazyLock};

use chrono::TimeDelta;
use plaza_infra::{Clock, Redis, Result, Site, Timed};
use redis::Script;
use unicode_normalization::UnicodeNormalization;

use crate::{Phone, Sms};

const VALID_MS: i64 = 5 * 60 * 1000;
const GUESSES: u32 = 5;

static REDEEM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redeem_code.lua")));

#[derive(Clone)]
pub struct Codes {
    pub redis: Redis,
    pub site: Site,
    pub clock: Clock,
    pub sms: Arc<dyn Sms>,
}

impl Codes {
    /// Sends a new code, which replaces the number's last one. Gives the time for which it is valid.
    pub async fn send(&self, phone: &Phone) -> Result<TimeDelta> {
        let (key, code) = (self.key(phone), format!("{:06}", rand::random_range(0..1_000_000)));
        let until = self.clock.now().timestamp_millis() + VALID_MS;
        let fields =
            [("code", self.digest(phone, &code)), ("guesses", GUESSES.to_string()), ("until", until.to_string())];
        let mut store = redis::pipe();
        store.atomic().hset_multiple(&key, &fields).pexpire(&key, VALID_MS);
        store.exec_async(&mut self.redis.connection()).timed().await?;
        self.sms.send_code(phone, &code).timed().await?;
        Ok(TimeDelta::milliseconds(VALID_MS))
    }

    /// Whether the code is right. If so it is spent; if not, one of its guesses is.
    pub(crate) async fn redeem(&self, phone: &Phone, typed: &str) -> Result<bool> {
        let code: String = typed.nfkc().filter(|c| !c.is_whitespace() && *c != '-').collect();
        let mut redeem = REDEEM.key(self.key(phone));
        redeem.arg(self.digest(phone, &code)).arg(self.clock.now().timestamp_millis());
        redeem.invoke_async(&mut self.redis.connection()).timed().await
    }

    fn key(&self, phone: &Phone) -> String {
        self.redis.key(format_args!("code:{:x}", self.site.digest("code key", &[phone.as_str().as_bytes()])))
    }

    fn digest(&self, phone: &Phone, code: &str) -> String {
        format!("{:x}", self.site.digest("code", &[phone.as_str().as_bytes(), code.as_bytes()]))
    }
}
