//! The ways in which a command can fail.

use super::memory::Need;
use crate::log::Unstorable;
use crate::{Claim, Error};

/// An application's type for a command that its rules refuse. Every error type that can be cloned is one.
pub trait Refusal: std::error::Error + Clone + Send + Sync + 'static {}

impl<R: std::error::Error + Clone + Send + Sync + 'static> Refusal for R {}

/// Why a command was not carried out. Except after [`Self::Unavailable`], nothing was written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CommandError<R> {
    /// The application's rules refused it.
    #[error("{refusal}")]
    Refused {
        /// The reason.
        refusal: R,
        /// The position of the log at which the refusal was true.
        position: i64,
    },
    /// One of its events claims a name that another aggregate holds.
    #[error("{} is taken", claim.key)]
    Taken {
        /// The name.
        claim: Claim,
        /// The position of the log at which the name was taken.
        position: i64,
    },
    /// A statement given to [`UnitOfWork::require_write`](crate::UnitOfWork::require_write) changed no row.
    #[error("a row that had to be written was not")]
    NotWritten,
    /// Its idempotency key was used for a different request.
    #[error("this idempotency key was used for another request")]
    KeyReused,
    /// It would write more than one unit of work may, which is 2,048 events and 4 MiB.
    #[error("one command may write 2048 events and 4194304 bytes")]
    TooLarge,
    /// One of its events, or its metadata, cannot be stored.
    #[error(transparent)]
    Unstorable(Unstorable),
    /// The engine's queue is full.
    #[error("too many commands are waiting")]
    Busy,
    /// Postgres failed or was too slow. The command may or may not have been carried out. Repeat it with the same
    /// idempotency key to be sure.
    #[error("{0}")]
    Unavailable(String),
    /// There is a fault in the code or in stored data.
    #[error("{0}")]
    Fault(String),
}

impl<R> From<Error> for CommandError<R> {
    fn from(error: Error) -> Self {
        if error.is_temporary() { Self::Unavailable(error.to_string()) } else { Self::Fault(error.to_string()) }
    }
}

/// A refusal that was decided without the log is true at every position.
impl<R: Refusal> From<R> for CommandError<R> {
    fn from(refusal: R) -> Self {
        Self::Refused { refusal, position: 0 }
    }
}

/// Lets a reactor pass a command's error up with `?`. An outage is retried for ever, and anything else counts towards
/// making the task a dead letter.
impl<R: Refusal> From<CommandError<R>> for Error {
    fn from(error: CommandError<R>) -> Self {
        match error {
            CommandError::Busy | CommandError::Unavailable(_) => Self::Interrupted(error.to_string()),
            error => Self::Unusable(error.to_string()),
        }
    }
}

/// Stops a unit of work. Always pass it up with `?`, because the engine also uses it to ask for an aggregate to be
/// loaded.
///
/// A refusal converts into one, and so does every error that converts into a refusal.
pub struct Abort<R>(pub(crate) Reason<R>);

pub(crate) enum Reason<R> {
    /// The unit runs again once these have been loaded. There is at least one.
    Cold(Vec<Need>),
    Refused(R),
    Taken(Claim),
    Failed(CommandError<R>),
}

impl<R> Reason<R> {
    /// Returns the error that the caller gets, for a unit that was stopped at this position.
    pub fn into_error(self, position: i64) -> CommandError<R> {
        match self {
            Self::Refused(refusal) => CommandError::Refused { refusal, position },
            Self::Taken(claim) => CommandError::Taken { claim, position },
            Self::Failed(error) => error,
            Self::Cold(_) => {
                CommandError::Fault("a unit of work was answered before its aggregates were loaded".into())
            }
        }
    }
}

impl<R> Abort<R> {
    /// Stops the unit because of a fault in the code or in stored data.
    pub fn fault(reason: impl ToString) -> Self {
        Self::failed(CommandError::Fault(reason.to_string()))
    }

    /// Returns the refusal, if that is what stopped the unit.
    pub fn refusal(&self) -> Option<&R> {
        match &self.0 {
            Reason::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn failed(error: CommandError<R>) -> Self {
        Self(Reason::Failed(error))
    }
}

impl<R, E: std::error::Error + Into<R>> From<E> for Abort<R> {
    fn from(refusal: E) -> Self {
        Self(Reason::Refused(refusal.into()))
    }
}
