//! Reading accounts.

use std::collections::HashMap;

use plaza_domain::{Role, UserId};
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::postgres::Pool;
use sqlx::{FromRow, Row};
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use super::User;
use crate::{Contact, Email, IdentityError, Phone, Result, Username};

/// A search finds a phone number by this many of its last digits, or by more.
const MIN_PHONE_DIGITS: usize = 4;

/// What the support desk looks for.
pub struct PeopleQuery {
    pub text: Option<String>,
    /// The text as a phone number, if it is one.
    pub phone: Option<Phone>,
    pub roles: Option<Vec<Role>>,
    pub is_suspended: Option<bool>,
}

/// Finds accounts, and cannot change them.
#[derive(Clone)]
pub struct Directory {
    pub pool: Pool,
}

impl Directory {
    pub async fn get(&self, id: UserId) -> Result<User> {
        self.find(id).await?.ok_or(IdentityError::NotFound)
    }

    pub async fn find(&self, id: UserId) -> Result<Option<User>> {
        let select = sqlx::query_as("SELECT * FROM accounts WHERE id = $1").bind(id.0);
        Ok(select.fetch_optional(&self.pool).timed().await?)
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

    pub async fn with_contact(&self, contact: &Contact) -> Result<Option<User>> {
        let select = format!("SELECT * FROM accounts WHERE {} = $1", <&str>::from(contact.kind()));
        Ok(sqlx::query_as(&select).bind(contact.as_str()).fetch_optional(&self.pool).timed().await?)
    }

    pub async fn with_username(&self, username: &Username) -> Result<Option<User>> {
        let select = sqlx::query_as("SELECT * FROM accounts WHERE username = $1").bind(username.as_str());
        Ok(select.fetch_optional(&self.pool).timed().await?)
    }

    /// Finds people for the support desk. Each comes with whether the text is exactly their id, phone number, email
    /// address or username. Those come first, and then the newest. `after` is the last entry of the page before.
    pub async fn search(
        &self,
        query: PeopleQuery,
        after: Option<(bool, Uuid)>,
        limit: i64,
    ) -> Result<Vec<(bool, User)>> {
        let PeopleQuery { text, phone, roles, is_suspended } = query;
        let typed = text.as_deref().unwrap_or_default();
        let folded = text.as_ref().map(|text| String::from_iter(text.nfkc()).to_lowercase());
        let digits = folded.as_ref().map(|text| text.replace([' ', '-'], ""));
        let last_digits =
            digits.filter(|it| it.len() >= MIN_PHONE_DIGITS && it.bytes().all(|byte| byte.is_ascii_digit()));
        let (was_exact, last_id) = after.unwrap_or((true, Uuid::max()));
        let select = sqlx::query(include_str!("search.sql"))
            .bind(folded)
            .bind(typed.rsplit('/').next().and_then(|id| id.parse::<Uuid>().ok()))
            .bind(phone.as_ref().map(Phone::as_str))
            .bind(Email::parse(typed).ok().map(|email| email.as_str().to_owned()))
            .bind(last_digits)
            .bind(roles.map(|roles| Vec::from_iter(roles.iter().map(<&str>::from))))
            .bind(is_suspended)
            .bind(was_exact)
            .bind(last_id)
            .bind(limit);
        Ok(select
            .try_map(|row| Ok((row.try_get("is_exact")?, User::from_row(&row)?)))
            .fetch_all(&self.pool)
            .patiently()
            .await?)
    }
}
