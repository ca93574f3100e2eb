//! The site's own id and secret.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use uuid::Uuid;

use crate::postgres::Pool;
use crate::{Namespace, Result, Timed};

/// The default stands for a site whose database cannot be read.
#[derive(Clone, Default)]
pub struct Site {
    pub id: Uuid,
    /// A setting, which the database does not hold, since a copy of it needs another.
    pub namespace: Namespace,
    secret: [u8; 32],
}

impl Site {
    pub async fn load(pool: &Pool) -> Result<Self> {
        let (id, secret) = sqlx::query_as("SELECT id, secret FROM site").fetch_one(pool).timed().await?;
        Ok(Self { id, secret, namespace: Namespace::default() })
    }

    pub fn in_namespace(self, namespace: &Namespace) -> Self {
        Self { namespace: namespace.clone(), ..self }
    }

    /// What this site's names in Redis or a search server begin with.
    pub(crate) fn prefix(&self, separator: char) -> String {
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

/// `bytes` random bytes from a cryptographic generator, as text that is safe in a URL.
pub fn random_secret(bytes: usize) -> String {
    let mut secret = vec![0_u8; bytes];
    rand::fill(&mut secret[..]);
    BASE64_URL_SAFE_NO_PAD.encode(secret)
}
