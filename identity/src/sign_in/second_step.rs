//! The second step of signing in, and switching it on and off.

use chrono::TimeDelta;
use plaza_domain::{Invalid, Metadata, UserId};
use plaza_eventsourcing::Committed;

use super::SignIn;
use crate::{IdentityError, Result, User};

pub(super) const TICKET_VALID_FOR: TimeDelta = TimeDelta::minutes(5);

impl SignIn {
    /// A ticket need not be used up, because the code that goes with it works only once.
    fn ticket(&self, user: &User, until: i64) -> String {
        let claim = format!("{}.{until}", user.id.0.simple());
        let signature =
            self.codes.site.digest("sign-in ticket", &[claim.as_bytes(), &user.credentials_version.to_be_bytes()]);
        format!("{claim}.{signature:032x}")
    }

    /// Returns the user that a ticket is for, and when the ticket ends.
    pub(super) async fn by_ticket(&self, ticket: &str) -> Result<(User, i64)> {
        let mut parts = ticket.split('.');
        let claim = parts.next().and_then(|id| id.parse().ok()).zip(parts.next().and_then(|until| until.parse().ok()));
        let (id, until) = claim.ok_or(IdentityError::WrongCredentials)?;
        let is_genuine =
            |user: &User| blake3::hash(self.ticket(user, until).as_bytes()) == blake3::hash(ticket.as_bytes());
        let user = self.accounts.find(UserId(id)).await?.filter(is_genuine);
        let user = user.filter(|_| self.accounts.clock.now().timestamp() < until);
        Ok((user.ok_or(IdentityError::WrongCredentials)?, until))
    }

    pub(super) async fn require_second_factor(&self, user: &User, totp: Option<&str>, until: i64) -> Result<()> {
        let is_proven = match totp {
            _ if !user.has_totp => true,
            Some(code) => self.is_second_factor(user.id, code).await?,
            None => false,
        };
        if is_proven {
            Ok(())
        } else {
            Err(IdentityError::TotpRequired { ticket: self.ticket(user, until), was_wrong: totp.is_some() })
        }
    }

    async fn is_second_factor(&self, id: UserId, code: &str) -> Result<bool> {
        self.limits.count_totp(id).await?;
        self.accounts.use_second_factor(id, code).await
    }

    async fn require_own_code(&self, id: UserId, code: &str) -> Result<()> {
        if !self.accounts.get(id).await?.has_totp {
            return Err(crate::rule("totp_off", "this account has no second factor").into());
        }
        if self.is_second_factor(id, code).await? {
            Ok(())
        } else {
            Err(Invalid::new("code", "is wrong, or was used already").into())
        }
    }

    /// Switches the second factor on, ends all sessions but that of `token`, and returns the recovery codes.
    pub async fn confirm_totp(
        &self,
        metadata: Metadata,
        id: UserId,
        code: &str,
        token: &[u8],
    ) -> Result<Committed<Vec<String>>> {
        self.limits.count_totp(id).await?;
        self.sessions.changing(id, self.accounts.confirm_totp(metadata, id, code, token)).await
    }

    pub async fn replace_recovery_codes(
        &self,
        metadata: Metadata,
        id: UserId,
        code: &str,
    ) -> Result<Committed<Vec<String>>> {
        self.require_own_code(id, code).await?;
        self.accounts.replace_recovery_codes(metadata, id).await
    }

    pub async fn switch_off_totp(&self, metadata: Metadata, id: UserId, code: &str) -> Result<Committed<()>> {
        if self.accounts.get(id).await?.has_totp {
            self.require_own_code(id, code).await?;
        }
        self.sessions.changing(id, self.accounts.remove_totp(metadata.into(), id)).await
    }
}
