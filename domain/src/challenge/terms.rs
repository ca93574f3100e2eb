//! What a challenge is, and when.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::text::{line, optional_lines};
use crate::time::Time;

const MAX_TITLE_CHARS: usize = 255;
const MAX_DESCRIPTION_CHARS: usize = 10_000;
const MAX_POINTS: u32 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChallengeTerms {
    pub title: String,
    pub description: Option<String>,
    /// For each who completes it.
    pub points: u32,
    pub starts_at: Time,
    pub ends_at: Time,
    /// Without one, sign-up is open from the first.
    pub signup_opens_at: Option<Time>,
    /// Without one, sign-up is open until `ends_at`.
    pub signup_closes_at: Option<Time>,
}

/// The state of a challenge's sign-up at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignUp {
    NotYetOpen,
    Open,
    Closed,
}

impl ChallengeTerms {
    /// Returns the version that an edit may require.
    pub fn edit_version(&self, slots: i64) -> i64 {
        crate::version::of(&(self, slots))
    }

    /// Tidies terms as they were typed, and refuses those that make no sense.
    pub fn cleaned(self) -> Result<Self, Invalid> {
        let closes_at = self.signup_closes_at.unwrap_or(self.ends_at);
        if self.points > MAX_POINTS {
            return Err(Invalid::new("points", format!("must be from 0 to {MAX_POINTS}")));
        }
        if self.ends_at <= self.starts_at {
            return Err(Invalid::new("ends_at", "must be later than starts_at"));
        }
        if closes_at > self.ends_at {
            return Err(Invalid::new("signup_closes_at", "must not be later than ends_at"));
        }
        if self.signup_opens_at.is_some_and(|opens_at| opens_at >= closes_at) {
            return Err(Invalid::new("signup_opens_at", "must be earlier than signup_closes_at and ends_at"));
        }
        Ok(Self {
            title: line("title", &self.title, MAX_TITLE_CHARS)?,
            description: optional_lines("description", self.description.as_deref(), MAX_DESCRIPTION_CHARS)?,
            ..self
        })
    }

    pub fn status(&self, now: Time) -> ChallengeStatus {
        match now {
            now if now < self.starts_at => ChallengeStatus::Upcoming,
            now if now < self.ends_at => ChallengeStatus::Running,
            _ => ChallengeStatus::Ended,
        }
    }

    pub fn sign_up(&self, now: Time) -> SignUp {
        match now {
            now if now >= self.signup_closes_at.unwrap_or(self.ends_at) => SignUp::Closed,
            now if self.signup_opens_at.is_some_and(|opens_at| now < opens_at) => SignUp::NotYetOpen,
            _ => SignUp::Open,
        }
    }
}

/// The terms to change. `None` keeps a term, and `Some(None)` removes it.
#[derive(Clone, Debug, Default)]
pub struct ChallengeEdit {
    pub title: Option<String>,
    pub description: Option<Option<String>>,
    pub points: Option<u32>,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub signup_opens_at: Option<Option<Time>>,
    pub signup_closes_at: Option<Option<Time>>,
}

impl ChallengeEdit {
    pub fn applied_to(self, old: &ChallengeTerms) -> ChallengeTerms {
        ChallengeTerms {
            title: self.title.unwrap_or_else(|| old.title.clone()),
            description: self.description.unwrap_or_else(|| old.description.clone()),
            points: self.points.unwrap_or(old.points),
            starts_at: self.starts_at.unwrap_or(old.starts_at),
            ends_at: self.ends_at.unwrap_or(old.ends_at),
            signup_opens_at: self.signup_opens_at.unwrap_or(old.signup_opens_at),
            signup_closes_at: self.signup_closes_at.unwrap_or(old.signup_closes_at),
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ChallengeStatus {
    Upcoming,
    Running,
    Ended,
    Cancelled,
}
