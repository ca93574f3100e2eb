//! Reading accounts.

use std::collections::HashMap;

use plaza_domain::UserId;
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::postgres::Pool;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::User;
use crate::{IdentityError, Phone, Result, Username};

/// Finds accounts, and cannot change them.
#[derive(Clone)]
pub struct Directory {
    pub pool: Pool,
}

impl Directory {
    pub async fn get(&self, id: UserId) -> Result<User> {
        let found = sqlx::query_as("SELECT * FROM accounts WHERE id = $1").bind(id.0);
        found.fetch_optional(&self.pool).timed().await?.ok_or(IdentityError::NotFound)
    }

    /// Returns the names of these users. Users who have no name or are suspended are left out.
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

    /// Returns the user with this username, and the hash of their password.
    pub async fn with_username(&self, username: &Username) -> Result<Option<(User, Option<String>)>> {
        let found = sqlx::query("SELECT * FROM accounts WHERE username = $1").bind(username.as_str());
        let found = found.try_map(|row| Ok((User::from_row(&row)?, row.try_get("password_hash")?)));
        Ok(found.fetch_optional(&self.pool).timed().await?)
    }
}
