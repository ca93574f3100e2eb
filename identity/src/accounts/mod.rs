//! Accounts.

mod changes;
mod history;
mod new_account;
mod passwords;

use std::collections::HashMap;

use plaza_domain::account::AccountCommand;
use plaza_domain::time::Time;
use plaza_domain::{Cause, ImageId, Language, Role, UserId};
use plaza_infra::log::Nudge;
use plaza_infra::postgres::{Pool, Transaction};
use plaza_infra::{Clock, Timed};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use uuid::Uuid;

pub use changes::ProfileChange;
pub use new_account::NewAccount;
pub use passwords::PasswordChange;

use self::history::History;
use crate::{IdentityError, Phone, Result, Session, Username, sessions};

#[derive(Clone, Debug, PartialEq)]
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
}

impl FromRow<'_, PgRow> for User {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: UserId(row.try_get("id")?),
            role: role(row.try_get("role")?),
            name: row.try_get("name")?,
            language: row.try_get::<Option<&str>, _>("language")?.and_then(|tag| tag.parse().ok()),
            username: row.try_get("username")?,
            phone: row.try_get("phone")?,
            avatar_id: row.try_get::<Option<Uuid>, _>("avatar_id")?.map(ImageId),
            suspended: row.try_get("suspended")?,
            created_at: row.try_get("created_at")?,
        })
    }
}

/// A role that this build does not know grants the least.
pub(crate) fn role(stored: &str) -> Role {
    stored.parse().unwrap_or_default()
}

#[derive(Clone)]
pub struct Accounts {
    pub pool: Pool,
    pub clock: Clock,
    pub nudge: Nudge,
}

impl Accounts {
    /// The most that one call to [`Self::open`] takes.
    pub const MAX_AT_ONCE: usize = 2000;

    /// Opens each account, with a session, unless its phone or username is taken.
    pub async fn open(&self, cause: Cause, accounts: Vec<NewAccount>) -> Result<Vec<Session>> {
        let logins = || accounts.iter().map(|account| account.login.as_ref());
        let insert = sqlx::query_as(
            "INSERT INTO accounts (id, role, phone, username, password_hash, name, created_at)
             SELECT *, $7 FROM unnest($1::uuid[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[])
             ON CONFLICT DO NOTHING RETURNING *",
        )
        .bind(accounts.iter().map(|account| account.id.0).collect::<Vec<_>>())
        .bind(accounts.iter().map(|account| account.role.into()).collect::<Vec<&str>>())
        .bind(accounts.iter().map(|account| account.phone.as_ref().map(Phone::as_str)).collect::<Vec<_>>())
        .bind(logins().map(|login| login.map(|(username, _)| username.as_str())).collect::<Vec<_>>())
        .bind(logins().map(|login| login.map(|(_, hash)| hash.as_str())).collect::<Vec<_>>())
        .bind(accounts.iter().map(|account| account.name.as_deref()).collect::<Vec<_>>())
        .bind(self.clock.now());

        let mut transaction = Transaction::begin(&self.pool).await?;
        let users: Vec<User> = insert.fetch_all(transaction.connection()).timed().await?;
        let mut history = History::new(cause);
        users.iter().try_for_each(|user| history.open(user.id, AccountCommand::Open(user.role)))?;
        let sessions = sessions::start(transaction.connection(), users, self.clock.now()).await?;
        history.commit(transaction).await?;
        self.nudge.send();
        Ok(sessions)
    }

    pub async fn start_session(&self, user: User) -> Result<Session> {
        let mut connection = self.pool.acquire().timed().await?;
        match sessions::start(&mut connection, vec![user], self.clock.now()).await {
            // The account was erased meanwhile.
            Err(error) if error.has_code("23503") => Err(IdentityError::WrongCredentials),
            started => started?.pop().ok_or(IdentityError::NotFound),
        }
    }

    pub async fn get(&self, id: UserId) -> Result<User> {
        let found = sqlx::query_as("SELECT * FROM accounts WHERE id = $1").bind(id.0);
        found.fetch_optional(&self.pool).timed().await?.ok_or(IdentityError::NotFound)
    }

    /// Of those who have one.
    pub async fn names(&self, ids: impl IntoIterator<Item = Uuid>) -> Result<HashMap<Uuid, String>> {
        let select =
            sqlx::query_as("SELECT id, name FROM accounts WHERE id = ANY ($1) AND name IS NOT NULL AND NOT suspended");
        Ok(select.bind(Vec::from_iter(ids)).fetch_all(&self.pool).timed().await?.into_iter().collect())
    }

    /// The admins who are not suspended, the oldest first.
    pub async fn admins(&self, limit: i64) -> Result<Vec<UserId>> {
        let select = "SELECT id FROM accounts WHERE role = 'admin' AND NOT suspended ORDER BY created_at, id LIMIT $1";
        let ids: Vec<Uuid> = sqlx::query_scalar(select).bind(limit).fetch_all(&self.pool).timed().await?;
        Ok(ids.into_iter().map(UserId).collect())
    }

    pub async fn with_phone(&self, phone: &Phone) -> Result<User> {
        let found = sqlx::query_as("SELECT * FROM accounts WHERE phone = $1").bind(phone.as_str());
        found.fetch_optional(&self.pool).timed().await?.ok_or(IdentityError::NotFound)
    }

    /// The user, and the hash of their password.
    pub async fn with_username(&self, username: &Username) -> Result<Option<(User, Option<String>)>> {
        let found = sqlx::query("SELECT * FROM accounts WHERE username = $1").bind(username.as_str());
        let found = found.try_map(|row| Ok((User::from_row(&row)?, row.try_get("password_hash")?)));
        Ok(found.fetch_optional(&self.pool).timed().await?)
    }
}
