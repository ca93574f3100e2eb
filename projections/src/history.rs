//! One aggregate's past, read from the log itself and never from a snapshot.

use plaza_domain::time::{self, Time};
use plaza_domain::{AnyState, Invalid};
use plaza_infra::log::Log;
use plaza_infra::log::audit::Entry;
use plaza_infra::log::streams::StreamId;
use plaza_infra::{Error, Result};
use uuid::Uuid;

use crate::{Page, PageRequest};

const FOLD_STEP: u32 = 2000;

/// A point in the log's past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Position(i64),
    Time(Time),
}

impl Moment {
    pub fn parse(field: &str, typed: &str) -> Result<Self, Invalid> {
        let typed = typed.trim();
        if !typed.is_empty() && typed.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Position(typed.parse().unwrap_or(i64::MAX)));
        }
        // A plus that is typed into a URL arrives as a space.
        let with_plus = || typed.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}")).unwrap_or_default();
        let time = time::parse(field, typed).or_else(|invalid| time::parse(field, &with_plus()).map_err(|_| invalid));
        time.map(Self::Time)
            .map_err(|invalid| Invalid::new(field, format!("is not a position, so it {}", invalid.reason)))
    }

    /// The last position that had been committed by then. Without a moment, the head.
    pub async fn position(moment: Option<Self>, log: &Log) -> Result<i64> {
        match moment {
            Some(Self::Time(time)) => log.position_at(time).await,
            Some(Self::Position(position)) => Ok(position.min(log.head().await?.position)),
            None => Ok(log.head().await?.position),
        }
    }
}

/// An aggregate as of one position.
pub struct History {
    log: Log,
    empty: AnyState,
    id: Uuid,
    pub position: i64,
}

impl History {
    /// `None` if the aggregate had no events by then.
    pub async fn of(log: &Log, empty: AnyState, id: Uuid, at: Option<Moment>) -> Result<Option<Self>> {
        let history = Self { log: log.clone(), empty, id, position: Moment::position(at, log).await? };
        let first = history.events(PageRequest { limit: 1, after: None }).await?;
        Ok((!first.items.is_empty()).then_some(history))
    }

    /// Oldest first. Here a cursor is a sequence.
    pub async fn events(&self, page: PageRequest) -> Result<Page<Entry>> {
        let stream = StreamId { aggregate_type: self.empty.aggregate_type(), id: self.id };
        let entries = self.log.of_stream(stream, page.after.unwrap_or(0), self.position, page.rows()).await?;
        Ok(page.page(entries, |entry| entry.sequence))
    }

    /// Folds every event, and shows each to `each` on the way.
    pub async fn state<E: From<Error>>(&self, mut each: impl FnMut(&Entry) -> Result<(), E>) -> Result<AnyState, E> {
        let (mut state, mut after) = (self.empty.clone(), None);
        loop {
            let page = self.events(PageRequest { limit: FOLD_STEP, after }).await?;
            for entry in &page.items {
                each(entry)?;
                let applied = state.apply(&entry.event_type, &entry.event_version, entry.payload.get());
                applied.map_err(|error| Error::Unusable(format!("at position {}: {error}", entry.position)))?;
            }
            after = page.next;
            if after.is_none() {
                return Ok(state);
            }
        }
    }
}
