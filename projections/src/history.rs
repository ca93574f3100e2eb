//! Pages of the log itself, for auditors.

use plaza_eventsourcing::Result;
use plaza_eventsourcing::history::History;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::log::audit::{Entry, Filter};
use serde::Deserialize;

use crate::{Page, PageRequest};

/// A filtered list scans at most this many events for one page.
const LOOKED_AT: i64 = 20_000;
const MAX_CAUSES: usize = 20;
/// How many positions before and after an event are searched for events of the same request.
const NEIGHBOURS: i64 = 49;

/// Returns one aggregate's events, oldest first. The cursor is a sequence number.
pub async fn events(history: &History, page: PageRequest) -> Result<Page<Entry>> {
    Ok(page.page(history.events(page.after.unwrap_or(0), page.rows()).await?, |entry| entry.sequence))
}

/// Returns the events that match a filter, newest first. The cursor is a position.
pub async fn latest(log: &Log, filter: &Filter, page: PageRequest) -> Result<Page<Entry>> {
    let head = log.head().await?.position;
    let mut last = page.after.map_or(head, |after| after.clamp(1, head + 1) - 1);
    let end = (last - LOOKED_AT).max(0);
    let mut step = page.rows();
    let mut items = Vec::new();
    while last > end && items.len() <= page.limit as usize {
        let first = (last - step).max(end) + 1;
        items.extend(log.matching(filter, first..=last).await?.into_iter().rev());
        last = first - 1;
        step = Log::AUDIT_STEP;
    }
    let Page { items, next } = page.page(items, |entry| entry.position);
    Ok(Page { items, next: next.or((last > 0).then_some(last + 1)) })
}

#[derive(Default, PartialEq, Deserialize)]
struct Origin {
    /// A position, or the id of a request.
    causation_id: String,
}

/// Returns an event and the chain of events that caused it, causes first. Each event comes with the other events of its
/// unit of work.
pub async fn causes(log: &Log, position: i64) -> Result<Page<Entry>> {
    let origin =
        |entry: &Entry| (entry.commit_id, serde_json::from_str::<Origin>(entry.metadata.get()).unwrap_or_default());
    let mut items = Vec::new();
    let mut next = Some(position);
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
