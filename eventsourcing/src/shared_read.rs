//! Shares one read among many callers. No caller gets a result that was read before it asked.

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Result;

#[derive(Debug, Default)]
pub(crate) struct SharedRead<T> {
    last: Mutex<Option<(Instant, T)>>,
}

impl<T: Copy> SharedRead<T> {
    /// Returns the result of a read that started after this call did. That is either `read` or the read of another
    /// caller.
    pub async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.since(Instant::now(), read).await
    }

    /// Returns the result of a read that started after `asked`.
    pub async fn since(&self, asked: Instant, read: impl Future<Output = Result<T>>) -> Result<T> {
        let mut last = self.last.lock().await;
        if let Some((_, value)) = last.filter(|(started, _)| *started > asked) {
            return Ok(value);
        }
        let started = Instant::now();
        let value = read.await?;
        *last = Some((started, value));
        Ok(value)
    }
}
