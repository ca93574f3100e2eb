//! The site's own id and secret.

use uuid::Uuid;

use crate::postgres::Pool;
use crate::{Namespace, Result, Timed};

/// The identity of one log, which a backup and its copies share.
#[derive(Clone)]
pub struct Site {
    pub id: Uuid,
    /// A setting, which the database does not hold, since a copy of it needs another.
    pub namespace: Namespace,
    secret: [u8; 32],
}

impl Site {
    pub async fn load(pool: &Pool) -> Result<Self> {
        let (id, secret) = sqlx::query_as("SELECT id, secret FROM site").fetch_one(pool).timed().await?;
        Ok(Self { id, secret, namespace: pool.namespace().clone() })
    }

    /// Returns a stand-in for a site whose database cannot be read, so that its other servers can still be checked.
    pub fn unknown(namespace: &Namespace) -> Self {
        Self { id: Uuid::nil(), namespace: namespace.clone(), secret: [0; 32] }
    }

    /// What this site's names in Redis or a search server begin with.
    pub fn prefix(&self, separator: char) -> String {
        format!("{}{separator}{:08x}{separator}", self.namespace.prefix(), self.id.as_fields().0)
    }

    /// [`Self::digest`] for one purpose.
    pub fn digests<'a>(&'a self, purpose: &'a str) -> impl Fn(&[&[u8]]) -> u128 + Copy + 'a {
        move |parts| self.digest(purpose, parts)
    }

    /// A 128-bit hash that only this site can compute. `purpose` keeps its uses apart.
    pub fn digest(&self, purpose: &str, parts: &[&[u8]]) -> u128 {
        let mut hasher = blake3::Hasher::new_keyed(&self.secret);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        let mut digest = [0; 16];
        hasher.finalize_xof().fill(&mut digest);
        u128::from_be_bytes(digest)
    }
}
