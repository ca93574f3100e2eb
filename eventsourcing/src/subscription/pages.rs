//! Reads a long part of the log for one consumer.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{Commit, Reader};
use crate::log::Checkpoint;
use crate::{AggregateType, Error, Result};

type Page = Vec<Arc<Commit>>;

/// Reads the log in pages for one consumer. Each page is fetched and decoded while the page before it is applied.
pub struct Pages {
    reader: Reader,
    aggregates: &'static [AggregateType],
    /// The end of the last page that was returned.
    pub at: Checkpoint,
    ahead: Option<AbortOnDropHandle<Result<Page>>>,
}

impl Pages {
    /// Returns a reader of the events of these types of aggregate, which starts after a checkpoint.
    pub fn new(reader: &Reader, aggregates: &'static [AggregateType], after: Checkpoint) -> Self {
        Self { reader: reader.clone(), aggregates, at: after, ahead: None }
    }

    /// Returns the next commits, up to the commit that contains the position `until`. After that commit, it returns
    /// `None`.
    pub async fn next(&mut self, until: i64) -> Result<Option<Page>> {
        if self.at.position >= until {
            return Ok(None);
        }
        let read = self.ahead.take().unwrap_or_else(|| self.read());
        let mut page = read.await.map_err(|error| Error::Unusable(error.to_string()))??;
        page.retain(|commit| commit.after.position < until);
        self.at = page.last().ok_or(Error::Diverged(until))?.end;
        self.ahead = (self.at.position < until).then(|| self.read());
        Ok(Some(page))
    }

    fn read(&self) -> AbortOnDropHandle<Result<Page>> {
        let reader = self.reader.clone();
        let aggregates = self.aggregates;
        let after = self.at;
        AbortOnDropHandle::new(tokio::spawn(async move {
            Ok(reader.commits(after, reader.log.page_of(Some(aggregates), after).await?))
        }))
    }
}
