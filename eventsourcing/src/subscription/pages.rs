//! Reads a long part of the log for one consumer.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{Commit, Reader};
use crate::log::Checkpoint;
use crate::{AggregateType, Error, Result};

/// The most memory that pages take when they are joined into a larger one.
const MAX_JOINED_BYTES: usize = 64 << 20;

type Page = Vec<Arc<Commit>>;

/// Reads the log in pages for one consumer. Each page is fetched and decoded while the page before it is applied.
pub struct Pages {
    reader: Reader,
    aggregates: &'static [AggregateType],
    /// The end of the last page that was returned.
    pub at: Checkpoint,
    min_events: usize,
    ahead: Option<AbortOnDropHandle<Result<Page>>>,
}

impl Pages {
    /// Returns a reader of the events of these types of aggregate, which starts after a checkpoint.
    pub fn new(reader: &Reader, aggregates: &'static [AggregateType], after: Checkpoint) -> Self {
        Self { reader: reader.clone(), aggregates, at: after, min_events: 0, ahead: None }
    }

    /// Joins pages until they span this many events, reach the end, or take 64 MiB.
    pub fn at_least(self, min_events: usize) -> Self {
        Self { min_events, ..self }
    }

    /// Returns the next commits, up to the commit that contains the position `until`. After that commit, it returns
    /// `None`.
    pub async fn next(&mut self, until: i64) -> Result<Option<Page>> {
        if self.at.position >= until {
            return Ok(None);
        }
        let read = self.ahead.take().unwrap_or_else(|| self.read(until));
        let mut page = read.await.map_err(|error| Error::Unusable(error.to_string()))??;
        page.retain(|commit| commit.after.position < until);
        self.at = page.last().ok_or(Error::Diverged(until))?.end;
        self.ahead = (self.at.position < until).then(|| self.read(until));
        Ok(Some(page))
    }

    fn read(&self, until: i64) -> AbortOnDropHandle<Result<Page>> {
        let reader = self.reader.clone();
        let aggregates = self.aggregates;
        let mut after = self.at;
        let enough = until.min(after.position.saturating_add_unsigned(self.min_events as u64));
        AbortOnDropHandle::new(tokio::spawn(async move {
            let mut joined = Page::new();
            let mut bytes = 0;
            loop {
                let page = reader.commits(after, reader.log.page_of(Some(aggregates), after).await?);
                let Some(last) = page.last() else { return Ok(joined) };
                after = last.end;
                bytes += page.iter().map(|commit| commit.bytes).sum::<usize>();
                joined.extend(page);
                if after.position >= enough || bytes >= MAX_JOINED_BYTES {
                    return Ok(joined);
                }
            }
        }))
    }
}
