//! The past, read from the log itself and never from a snapshot.

use plaza_domain::time::{self, Time};
use plaza_domain::{AnyState, Invalid};
use plaza_infra::log::Log;
use plaza_infra::log::audit::{Entry, Filter};
use plaza_infra::log::streams::StreamId;
use plaza_infra::{Error, Result};
use serde::Deserialize;
use uuid::Uuid;

use crate::{Page, PageRequest};

const FOLD_STEP: u32 = 2000;
/// How many events a filter looks at for one page.
const LOOKED_AT: i64 = 20_000;
const MAX_CAUSES: usize = 20;
/// How far on each side of an event those of the same request are looked for.
const NEIGHBOURS: i64 = 49;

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

/// Newest first. Here a cursor is a position.
pub async fn latest(log: &Log, filter: &Filter, page: PageRequest) -> Result<Page<Entry>> {
    let head = log.head().await?.position;
    let mut last = page.after.map_or(head, |after| after.clamp(1, head + 1) - 1);
    let (end, mut step, mut items) = ((last - LOOKED_AT).max(0), page.rows(), Vec::new());
    while last > end && items.len() <= page.limit as usize {
        let first = (last - step).max(end) + 1;
        items.extend(log.matching(filter, first..=last).await?.into_iter().rev());
        (last, step) = (first - 1, Log::AUDIT_STEP);
    }
    let Page { items, next } = page.page(items, |entry| entry.position);
    Ok(Page { items, next: next.or((last > 0).then_some(last + 1)) })
}

#[derive(Default, PartialEq, Deserialize)]
struct Origin {
    /// A position, or the id of a request.
    causation_id: String,
}

/// An event with those of the same unit of work, after the same for each event that led to it.
pub async fn causes(log: &Log, position: i64) -> Result<Page<Entry>> {
    let origin =
        |entry: &Entry| (entry.commit_id, serde_json::from_str::<Origin>(entry.metadata.get()).unwrap_or_default());
    let (mut items, mut next) = (Vec::new(), Some(position));
    for _ in 0..MAX_CAUSES {
        let Some(at) = next else { break };
        let mut near =
            log.matching(&Filter::default(), at.saturating_sub(NEIGHBOURS)..=at.saturating_add(NEIGHBOURS)).await?;
        let Some(own) = near.iter().find(|entry| entry.position == at).map(origin) else { break };
        near.retain(|entry| origin(entry) == own);
        items.splice(..0, near);
        next = own.1.causation_id.parse().ok().filter(|cause| *cause < at);
    }
    Ok(Page { items, next: None })
}
