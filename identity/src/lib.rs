//! Personal data that must be erasable: accounts, sessions and encryption keys. None of it is stored in an event.

mod accounts;
pub mod api_keys;
mod codes;
mod contact;
pub mod invitations;
mod key;
mod keys;
mod password;
mod phone;
mod sessions;
mod sign_in;
mod sign_in_limits;
mod totp;
mod username;
pub mod wechat;

use plaza_domain::{Invalid, Refusal};
use plaza_eventsourcing::CommandError;

pub use accounts::{
    AFTER_IMPORT, Accounts, Directory, MailTopic, NewAccount, PasswordChange, PeopleQuery, ProfileChange,
    RESET_VALID_FOR, Session, User, set_name,
};
pub use codes::{Codes, Mailer, Sender, Sent};
pub use contact::{Contact, Email, masked};
pub use key::Key;
pub use keys::Keys;
pub use password::Password;
pub use phone::{Phone, Region, Regions};
pub use sessions::{SessionView, Sessions, Token};
pub use sign_in::{Login, Proof, ResetProof, SignIn};
pub use sign_in_limits::SignInLimits;
pub use totp::TotpSecret;
pub use username::{Username, skeleton};

pub type Result<T, E = IdentityError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The same error for an unknown account, a wrong password and a wrong or used code, so that it reveals nothing.
    #[error("these sign-in details are wrong or no longer valid")]
    WrongCredentials,
    /// The first step of signing in has succeeded. `ticket` stands for it in the second step.
    #[error("send the ticket with a code from your authenticator app, or with a recovery code, as totp")]
    TotpRequired { ticket: String, was_wrong: bool },
    #[error("this username is taken, or looks like one that is")]
    UsernameTaken,
    #[error("this site has sent all the codes that it may today")]
    SmsCapReached { secs: u64 },
    #[error("too many attempts for the limit \"{limit}\"")]
    RateLimited { limit: &'static str, wait: std::time::Duration },
    #[error("there is no such user")]
    NotFound,
    #[error(transparent)]
    Command(CommandError<Refusal>),
    #[error(transparent)]
    Infra(#[from] plaza_eventsourcing::Error),
}

impl From<CommandError<Refusal>> for IdentityError {
    fn from(error: CommandError<Refusal>) -> Self {
        match error {
            // The log may know of an account that has no row here, as after an import.
            CommandError::NotWritten | CommandError::Refused { refusal: Refusal::NotFound(_), .. } => Self::NotFound,
            error => Self::Command(error),
        }
    }
}

impl From<IdentityError> for CommandError<Refusal> {
    fn from(error: IdentityError) -> Self {
        match error {
            IdentityError::Invalid(invalid) => Refusal::from(invalid).into(),
            IdentityError::Refused(refusal) => refusal.into(),
            IdentityError::NotFound => Refusal::NotFound("user").into(),
            IdentityError::Command(error) => error,
            IdentityError::Infra(error) => error.into(),
            of_signing_in => Self::Fault(of_signing_in.to_string()),
        }
    }
}

/// Returns the refusal of a business rule.
fn rule(code: &'static str, detail: &str) -> Refusal {
    Refusal::Rule { code, detail: detail.to_owned() }
}
