//! The shared limiter, together with the limits that the operator has set.

use std::time::Duration;

use plaza_eventsourcing::{Result, Site};

use crate::{Limit, Limiter, Limits, Quota};

/// Counts attempts against a site's limits. Each method takes a limit's default, and applies the operator's setting.
#[derive(Clone)]
pub struct SiteLimiter {
    pub limiter: Limiter,
    pub limits: Limits,
    pub site: Site,
}

impl SiteLimiter {
    /// Like [`Limiter::attempt`].
    pub async fn attempt(&self, limit: Limit, subject: u128) -> Result<Option<Duration>> {
        self.limiter.attempt(self.limits.of(limit), subject).await
    }

    /// Returns whether this is the first use of something that works once and expires within `valid_for_secs`. The
    /// operator's settings do not apply.
    pub async fn is_first_use(&self, name: &'static str, valid_for_secs: u64, subject: u128) -> Result<bool> {
        Ok(self.limiter.attempt(Limit::new(name, 1, valid_for_secs), subject).await?.is_none())
    }

    /// Returns a subject's quota under a limit that counts MiB.
    pub fn quota(&self, limit: Limit, subject: u128) -> Quota {
        Quota { limit: self.limits.of(limit), limiter: self.limiter.clone(), subject }
    }

    /// Returns the subject for personal data, such as a phone number. It is a keyed hash, so Redis never has the data.
    pub fn subject(&self, personal: &str) -> u128 {
        self.site.digest("limit", &[personal.as_bytes()])
    }
}
