//! The ways in which a command is turned down.

use std::convert::Infallible;

use crate::time::Time;

/// A value that cannot be accepted, and the field that held it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    pub field: String,
    pub reason: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { field: field.into(), reason: reason.into() }
    }
}

/// A command that was understood and not carried out. Nothing was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The named kind of thing does not exist, or is not the caller's to know of.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// It is for those who are named.
    #[error("only {0} may do this")]
    Forbidden(&'static str),
    /// A business rule forbids it. `code` is stable; `detail` is for people.
    #[error("{detail}")]
    Rule { code: &'static str, detail: String },
    /// The same, because of a time that programs get in the named field.
    #[error("{detail}")]
    Dated { code: &'static str, detail: String, field: &'static str, at: Time },
    #[error("this code is for another place")]
    WrongPlace,
    #[error("your account is suspended")]
    Suspended,
    /// The caller made it depend on another version of the named kind of thing.
    #[error("this {0} has changed since you read it; read it again")]
    Changed(&'static str),
    /// A field is wrong, perhaps only in view of the present state.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<Infallible> for Refusal {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

impl Refusal {
    /// The refusal for an error enum whose variants' names, in snake case, are its codes.
    pub fn rule<E>(error: E) -> Self
    where
        E: std::error::Error + Into<&'static str>,
    {
        Self::Rule { detail: error.to_string(), code: error.into() }
    }
}
