//! What is personal and erasable: accounts, sessions and keys. None of it enters an event.

mod accounts;
pub mod api_keys;
mod codes;
mod key;
mod keys;
mod password;
mod phone;
mod sessions;
mod sign_in;
mod sms;
mod username;

use plaza_domain::{Invalid, Refusal};

pub use accounts::{Accounts, NewAccount, PasswordChange, ProfileChange, User};
pub use codes::{Codes, Sender, Sent};
pub use key::Key;
pub use keys::Keys;
pub use password::Password;
pub use phone::{Phone, Region, Regions};
pub use sessions::{Sessions, Token};
pub use sign_in::{Session, SignIn};
pub use sms::{LogSms, Message, Sms, TemplateSms, Twilio};
pub use username::Username;

pub type Result<T, E = IdentityError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// One answer for an unknown account, a wrong password and a wrong or spent code, so that it reveals nothing.
    #[error("these sign-in details are wrong or no longer valid")]
    WrongCredentials,
    #[error("this username is taken")]
    UsernameTaken,
    #[error("this site has sent all the codes that it may today")]
    SmsCapReached { secs: u64 },
    #[error("there is no such user")]
    NotFound,
    /// The `Idempotency-Key` has a receipt for a different request.
    #[error("this Idempotency-Key was used for another request")]
    KeyReused,
    #[error(transparent)]
    Infra(#[from] plaza_infra::Error),
}
