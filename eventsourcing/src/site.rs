//! The site's own id and secret.

use uuid::Uuid;

use crate::postgres::Pool;
use crate::{Namespace, Result, Timed};

/// The identity of one log, which a backup and its copies share.
#[derive(Clone)]
pub struct Site {
    /// The random id that the site got when its database was first migrated.
    pub id: Uuid,
    /// The site's namespace. It is a setting and is not stored in the database, because a copy of the database needs a
    /// different one.
    pub namespace: Namespace,
    secret: [u8; 32],
}

impl Site {
    /// Reads the site's id and secret from the database.
    pub async fn load(pool: &Pool) -> Result<Self> {
        let (id, secret) = sqlx::query_as("SELECT id, secret FROM site").fetch_one(pool).timed().await?;
        Ok(Self { id, secret, namespace: pool.namespace().clone() })
    }

    /// Returns a stand-in for a site whose database cannot be read, so that its other servers can still be checked.
    pub fn unknown(namespace: &Namespace) -> Self {
        Self { id: Uuid::nil(), namespace: namespace.clone(), secret: [0; 32] }
    }

    /// Returns the prefix of this site's names in a shared server, such as Redis.
    pub fn prefix(&self, separator: char) -> String {
        format!("{}{separator}{:08x}{separator}", self.namespace.prefix(), self.id.as_fields().0)
    }

    /// Returns a function that computes [`Self::digest`] for one purpose.
    pub fn digests<'a>(&'a self, purpose: &'a str) -> impl Fn(&[&[u8]]) -> u128 + Copy + 'a {
        move |parts| self.digest(purpose, parts)
    }

    /// Returns a 128-bit hash that only this site can compute. Different purposes give unrelated hashes of the same
    /// parts.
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
