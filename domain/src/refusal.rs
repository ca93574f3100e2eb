//! The ways in which a command can be refused.

use std::convert::Infallible;
use std::time::Duration;

use crate::Invalid;
use crate::time::Time;

/// A command that was understood and not carried out. Nothing was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The named kind of thing does not exist, or the caller may not know that it exists.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// Only the named people may do this.
    #[error("only {0} may do this")]
    Forbidden(&'static str),
    /// The caller's account or session lacks something that the caller can get, such as a phone number.
    #[error("{detail}")]
    Needs { code: &'static str, detail: &'static str },
    /// A business rule forbids the command. `code` is stable and meant for programs; `detail` is meant for people.
    #[error("{detail}")]
    Rule { code: &'static str, detail: String },
    /// Like `Rule`, for a rule that depends on a time. Clients get that time in the named field.
    #[error("{detail}")]
    Dated { code: &'static str, detail: String, field: &'static str, at: Time },
    /// The same command can succeed after this wait. `code` and `detail` are as for `Rule`.
    #[error("{detail}")]
    NotYet { code: &'static str, detail: String, wait: Duration },
    #[error("this code is for another place")]
    WrongPlace,
    #[error("your account is suspended")]
    Suspended,
    /// The caller required a version of the named kind of thing that is no longer the current one.
    #[error("this {0} has changed since you read it; read it again")]
    Changed(&'static str),
    /// A field's value is invalid, either in itself or for the current state.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<Infallible> for Refusal {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

impl Refusal {
    pub const PHONE_REQUIRED: Self =
        Self::Needs { code: "phone_required", detail: "add a phone number to your account first" };

    /// Converts an error enum into a refusal. The variant's name, in snake case, becomes the refusal's code.
    pub fn rule<E>(error: E) -> Self
    where
        E: std::error::Error + Into<&'static str>,
    {
        Self::Rule { detail: error.to_string(), code: error.into() }
    }
}
