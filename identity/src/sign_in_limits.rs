//! How often passwords may be guessed, and codes be sent.

use std::net::IpAddr;

use plaza_domain::UserId;
use plaza_limiter::{Limit, Limits, SiteLimiter};

use crate::{Contact, IdentityError, Result};

const PASSWORD_GUESS: Limit = Limit::new("password_guess", 20, 300);
const SIGN_IN_USERNAME: Limit = Limit::new("sign_in_username", 500, 300);
const CODE_ADDRESS_DAILY: Limit = Limit::new("code_address_daily", 100, 86_400);
const CODE_PHONE: Limit = Limit::new("code_phone", 5, 600);
const CODE_PHONE_DAILY: Limit = Limit::new("code_phone_daily", 20, 86_400);
const TOTP_GUESS: Limit = Limit::new("totp_guess", 10, 300);
const TOTP_GUESS_DAILY: Limit = Limit::new("totp_guess_daily", 50, 86_400);
const RESET_LINK: Limit = Limit::new("reset_link", 5, 86_400);

#[derive(Clone)]
pub struct SignInLimits(pub SiteLimiter);

impl SignInLimits {
    pub const DEFAULTS: [Limit; 8] = [
        PASSWORD_GUESS,
        SIGN_IN_USERNAME,
        CODE_ADDRESS_DAILY,
        CODE_PHONE,
        CODE_PHONE_DAILY,
        TOTP_GUESS,
        TOTP_GUESS_DAILY,
        RESET_LINK,
    ];

    /// Limits one address to a quarter of the site's daily cap on text messages, if that is less than the default.
    pub fn within_sms_cap(limits: Limits, daily_cap: u32) -> Limits {
        limits.with_default(Limit { count: CODE_ADDRESS_DAILY.count.min(daily_cap.div_ceil(4)), ..CODE_ADDRESS_DAILY })
    }

    /// Counts an attempt to sign in with a password.
    pub(crate) async fn count_password(&self, name: &str, address: IpAddr) -> Result<()> {
        // The strict limit is checked first and counts each address separately, so that one stranger cannot lock the
        // account's owner out.
        self.count_personal(PASSWORD_GUESS, &format!("{name} {address}")).await?;
        self.count_personal(SIGN_IN_USERNAME, name).await
    }

    /// Counts an attempt of a signed-in user to give their current password.
    pub(crate) async fn count_own_password(&self, user: UserId) -> Result<()> {
        self.count(PASSWORD_GUESS, user.0.as_u128()).await
    }

    /// Counts a request for a code. `is_capped` says whether the site has a daily cap, which one address must not use up.
    pub(crate) async fn count_code(&self, contact: &Contact, address: IpAddr, is_capped: bool) -> Result<()> {
        if is_capped {
            self.count_personal(CODE_ADDRESS_DAILY, &address.to_string()).await?;
        }
        self.count_personal(CODE_PHONE, contact.as_str()).await?;
        self.count_personal(CODE_PHONE_DAILY, contact.as_str()).await
    }

    pub(crate) async fn count_totp(&self, user: UserId) -> Result<()> {
        self.count(TOTP_GUESS, user.0.as_u128()).await?;
        self.count(TOTP_GUESS_DAILY, user.0.as_u128()).await
    }

    pub(crate) async fn count_reset_link(&self, user: UserId) -> Result<()> {
        self.count(RESET_LINK, user.0.as_u128()).await
    }

    async fn count_personal(&self, limit: Limit, subject: &str) -> Result<()> {
        self.count(limit, self.0.subject(subject)).await
    }

    async fn count(&self, limit: Limit, subject: u128) -> Result<()> {
        match self.0.attempt(limit, subject).await? {
            Some(wait) => Err(IdentityError::RateLimited { limit: limit.name, wait }),
            None => Ok(()),
        }
    }
}
