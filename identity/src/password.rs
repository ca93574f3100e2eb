//! Passwords. They are hashed with Argon2id, on blocking threads rather than on the async runtime's threads.

use std::sync::LazyLock;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use plaza_domain::Invalid;
use plaza_eventsourcing::{Error, Result};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

const MIN_CHARS: usize = 8;
const MAX_CHARS: usize = 1024;
const MAX_WAITING: usize = 256;

static WAITING: Semaphore = Semaphore::const_new(MAX_WAITING);
/// Limits how many hashes run at once. Each uses a core and 19 MiB, and half of the cores stay free for a flash sale.
static RUNNING: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))));

/// A password in Unicode normal form KC, so that it matches whichever keyboard it is typed on.
#[derive(Clone)]
pub struct Password(String);

impl Password {
    /// Parses a new password, and checks its length.
    pub fn new(typed: &str) -> Result<Self, Invalid> {
        let password = Self::attempt(typed);
        if (MIN_CHARS..=MAX_CHARS).contains(&password.0.chars().count()) {
            Ok(password)
        } else {
            Err(Invalid::new("password", format!("must be {MIN_CHARS} to {MAX_CHARS} characters long")))
        }
    }

    /// Wraps a password that someone is signing in with. Its length is not checked.
    pub fn attempt(typed: &str) -> Self {
        Self(typed.nfkc().take(MAX_CHARS + 1).collect())
    }

    pub(crate) async fn hash(self) -> Result<String> {
        let hashed = in_turn(move || Argon2::default().hash_password(self.0.as_bytes()).map(|hash| hash.to_string()));
        hashed.await?.map_err(|error| Error::Unusable(format!("a password could not be hashed: {error}")))
    }

    /// Checks the password against a hash. The check takes equally long without a hash, so that its duration does not
    /// reveal whether an account exists.
    pub async fn matches(self, hash: Option<String>) -> Result<bool> {
        let Some(hash) = hash.and_then(|hash| PasswordHash::new(&hash).ok()) else {
            return self.hash().await.map(|_| false);
        };
        in_turn(move || Argon2::default().verify_password(self.0.as_bytes(), &hash).is_ok()).await
    }
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let _waiting = WAITING.try_acquire().map_err(|_| Error::Busy)?;
    let running = RUNNING.acquire().await.map_err(|_| Error::Busy)?;
    // The permit moves into the blocking task, because that task keeps running even if its caller disconnects.
    let done = tokio::task::spawn_blocking(move || {
        let _running = running;
        work()
    })
    .await;
    done.map_err(|error| Error::Unusable(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_node_takes_256_password_checks_at_once() {
        let _others = WAITING.try_acquire_many(255).unwrap();
        assert!(in_turn(|| ()).await.is_ok());

        let _last = WAITING.try_acquire().unwrap();
        assert!(matches!(in_turn(|| ()).await, Err(Error::Busy)));
    }
}
