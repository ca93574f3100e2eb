//! The roles on the site, and the duties that each role has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Invalid, Refusal};

/// What an account may do anywhere on the site.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    #[default]
    User,
    Admin,
    Finance,
    Support,
    Moderator,
}

/// A kind of work for the site's staff. An admin has every duty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Everything that no other duty covers.
    Operate,
    /// Judging reports and held texts, hiding posts, blocking links, and keeping the word lists.
    Moderate,
    /// Suspending people, and ending their sessions.
    Suspend,
    /// Seeing people's personal data, sending them a reset link, and erasing their accounts.
    Support,
    /// Seeing, cancelling and refunding any order.
    Orders,
    /// Seeing the books of all places, and recording money that was returned by hand.
    Books,
}

impl Role {
    pub const OF_SITE_STAFF: [Self; 4] = [Self::Admin, Self::Finance, Self::Support, Self::Moderator];

    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        typed.trim().parse().map_err(|_| Invalid::new("role", "must be admin, finance, support, moderator or user"))
    }

    pub fn has(self, duty: Duty) -> bool {
        match self {
            Self::Admin => true,
            Self::Finance => matches!(duty, Duty::Orders | Duty::Books),
            Self::Support => matches!(duty, Duty::Support | Duty::Suspend | Duty::Orders),
            Self::Moderator => matches!(duty, Duty::Moderate | Duty::Suspend),
            Self::User => false,
        }
    }

    pub fn is_site_staff(self) -> bool {
        self != Self::User
    }
}

impl Duty {
    /// Returns the refusal for someone who lacks this duty.
    pub fn refusal(self) -> Refusal {
        Refusal::Forbidden(match self {
            Self::Operate => "an admin",
            Self::Moderate => "a moderator or an admin",
            Self::Suspend => "a moderator, support or an admin",
            Self::Support => "support or an admin",
            Self::Orders => "finance, support or an admin",
            Self::Books => "finance or an admin",
        })
    }
}
