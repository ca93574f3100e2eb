//! Accounts.
//!
//! An account's personal data is in a table row outside the log, so that it can be erased. The engine commits each
//! change to the row together with an event, which says only that something changed.

mod authority;
mod changes;
mod contacts;
mod directory;
mod new_account;
mod passwords;
mod second_factor;
mod sessions;
mod wechat;

use std::ops::Deref;

use plaza_clock::Clock;
use plaza_domain::account::ContactKind;
use plaza_domain::site::Versions;
use plaza_domain::time::Time;
use plaza_domain::{ImageId, Language, Metadata, Refusal, Role, UserId};
use plaza_eventsourcing::Engine;
use plaza_eventsourcing::postgres::Pool;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use uuid::Uuid;

pub use changes::{ProfileChange, set_name};
pub use contacts::MailTopic;
pub use directory::{Directory, PeopleQuery};
pub use new_account::NewAccount;
pub use passwords::{PasswordChange, RESET_VALID_FOR};
pub use sessions::Session;

#[derive(Clone, PartialEq)]
pub struct User {
    pub id: UserId,
    pub role: Role,
    pub name: Option<String>,
    pub language: Option<Language>,
    pub username: Option<String>,
    pub phone: Option<String>,
    pub avatar_id: Option<ImageId>,
    pub suspended: bool,
    pub created_at: Time,
    pub email: Option<String>,
    pub mail_topics: Vec<String>,
    pub password_hash: Option<String>,
    pub has_wechat: bool,
    pub has_totp: bool,
    pub recovery_codes_left: usize,
    /// The versions of the site's policies that the user has accepted.
    pub accepted: Versions,
    pub(crate) credentials_version: i32,
}

impl User {
    pub fn contact(&self, kind: ContactKind) -> Option<&str> {
        match kind {
            ContactKind::Phone => self.phone.as_deref(),
            ContactKind::Email => self.email.as_deref(),
        }
    }
}

impl FromRow<'_, PgRow> for User {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let version = |column| row.try_get::<Option<i32>, _>(column).map(|it| it.map(i32::unsigned_abs));
        Ok(Self {
            id: UserId(row.try_get("id")?),
            role: crate::sessions::role(row.try_get("role")?),
            name: row.try_get("name")?,
            language: row.try_get::<Option<&str>, _>("language")?.and_then(|tag| tag.parse().ok()),
            username: row.try_get("username")?,
            phone: row.try_get("phone")?,
            avatar_id: row.try_get::<Option<Uuid>, _>("avatar_id")?.map(ImageId),
            suspended: row.try_get("suspended")?,
            created_at: row.try_get("created_at")?,
            email: row.try_get("email")?,
            mail_topics: row.try_get("mail_topics")?,
            password_hash: row.try_get("password_hash")?,
            has_wechat: row.try_get("has_wechat")?,
            has_totp: row.try_get::<Option<&[u8]>, _>("totp_secret")?.is_some(),
            recovery_codes_left: row.try_get::<Vec<String>, _>("recovery_hashes")?.len(),
            accepted: Versions {
                terms_version: version("terms_version")?,
                privacy_version: version("privacy_version")?,
            },
            credentials_version: row.try_get("credentials_version")?,
        })
    }
}

/// The statement that updates the rows of accounts to match imported events.
pub const AFTER_IMPORT: &str = include_str!("after_import.sql");

type Context = plaza_eventsourcing::Context<Metadata>;
type UnitOfWork<'a> = plaza_eventsourcing::UnitOfWork<'a, Refusal>;
type Abort = plaza_eventsourcing::Abort<Refusal>;

/// Opens and changes accounts. It can also do all that a [`Directory`] can.
#[derive(Clone)]
pub struct Accounts {
    directory: Directory,
    pub clock: Clock,
    engine: Engine<Refusal>,
}

impl Accounts {
    pub fn new(pool: Pool, clock: Clock, engine: Engine<Refusal>) -> Self {
        Self { directory: Directory { pool }, clock, engine }
    }
}

impl Deref for Accounts {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        &self.directory
    }
}
