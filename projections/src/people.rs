//! People as other users see them, with the encryption keys for what they wrote. They are cached only in the node's
//! memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Cache, Row, Source};
use plaza_domain::account::Account;
use plaza_domain::site::Versions;
use plaza_domain::{ImageId, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Result, Timed, aggregates};
use plaza_identity::Key;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row as _};
use uuid::Uuid;

use crate::{ReadModels, Seen, Stores, column};

#[derive(Serialize, Deserialize)]
pub struct Person {
    pub id: UserId,
    pub name: Option<String>,
    pub avatar_id: Option<ImageId>,
    pub suspended: bool,
    /// Whether they have a role on the site.
    pub is_site_staff: bool,
    /// The versions of the site's policies that they have accepted.
    pub accepted: Versions,
    /// The tag of the language that they have chosen. It is only for their own pages.
    pub language: Option<String>,
    /// `None` if the account never existed or was deleted.
    pub(crate) key: Option<Key>,
}

impl Person {
    /// Returns a person of whom nothing is shown.
    pub(crate) fn unnamed(id: UserId) -> Self {
        Self {
            id,
            name: None,
            avatar_id: None,
            suspended: false,
            is_site_staff: false,
            accepted: Versions::default(),
            language: None,
            key: None,
        }
    }
}

#[derive(Clone)]
pub struct People {
    pub cache: Arc<Cache<Accounts>>,
}

pub struct Accounts {
    pool: Pool,
    /// An account's row is committed together with its event, so reads never wait for this read model.
    model: Arc<ReadModel>,
}

impl ReadModels {
    pub fn people(&self) -> &People {
        &self.posts().people
    }
}

impl People {
    pub(crate) fn new(stores: &Stores, model: Arc<ReadModel>) -> Self {
        Self { cache: Cache::new(Accounts { pool: stores.pool.clone(), model }, stores.log.clone()).into() }
    }

    /// Returns a person, even if the person is suspended.
    pub async fn get(&self, seen: Seen, id: UserId) -> Result<Option<Arc<Person>>> {
        Ok(self.cache.find(seen, id).await?.filter(|person| person.key.is_some()))
    }
}

/// Reads users' encryption keys directly from Postgres. A deleted account has no key.
pub(crate) async fn keys(pool: &Pool, users: Vec<Uuid>) -> Result<BTreeMap<Uuid, Key>> {
    if users.is_empty() {
        return Ok(BTreeMap::new());
    }
    let select = sqlx::query_as::<_, Key>("SELECT id, key FROM accounts WHERE id = ANY ($1)").bind(users);
    Ok(select.fetch_all(pool).timed().await?.into_iter().map(|key| (key.id.0, key)).collect())
}

#[async_trait]
impl Source for Accounts {
    type Key = UserId;
    type Value = Person;

    const SPEC: Spec = Spec { name: "people", version: 1, aggregates: aggregates![Account] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = UserId> {
        if let Some((id, _)) = event.of::<Account>() { Some(id) } else { None }
    }

    /// A deleted account gets a value too, so that its posts can be skipped without a query for the head of the log.
    async fn load(&self, _: Seen, ids: &[UserId]) -> Result<(i64, Vec<Row<Self>>)> {
        let select = sqlx::query(
            "SELECT (SELECT log_head()) AS at, id, name, avatar_id, suspended, language, key, terms_version,
                    privacy_version, coalesce(role <> 'user' AND NOT suspended, false) AS is_site_staff
             FROM unnest($1::uuid[]) id LEFT JOIN accounts USING (id)",
        );
        let mut at = 0;
        let mut people = Vec::new();
        for row in select.bind(column(ids, |id| id.0)).fetch_all(&self.pool).timed().await? {
            let id = UserId(row.try_get("id")?);
            let suspended = row.try_get::<Option<bool>, _>("suspended")?;
            let version = |column| row.try_get::<Option<i32>, _>(column).map(|it| it.map(i32::unsigned_abs));
            let person = Person {
                id,
                is_site_staff: row.try_get("is_site_staff")?,
                accepted: Versions {
                    terms_version: version("terms_version")?,
                    privacy_version: version("privacy_version")?,
                },
                name: row.try_get("name")?,
                avatar_id: row.try_get::<Option<Uuid>, _>("avatar_id")?.map(ImageId),
                language: row.try_get("language")?,
                key: suspended.map(|_| Key::from_row(&row)).transpose()?,
                suspended: suspended.unwrap_or(false),
            };
            at = row.try_get("at")?;
            people.push(Row { key: id, changed: at, value: Some(person) });
        }
        Ok((at, people))
    }
}
