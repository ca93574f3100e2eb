//! Compares an index's documents with the documents that replaying the log gives.

use std::collections::HashMap;

use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::projection::Progress;
use plaza_eventsourcing::subscription::{Pages, Reader, Selection};
use plaza_eventsourcing::{Differences, Error, Result};
use uuid::Uuid;

use super::Documents;
use super::document::digest;

/// `stored` has the digest of each indexed document, read at `checkpoint` or later. A document that has changed since
/// `checkpoint` is not compared.
pub(super) async fn differences(
    documents: &dyn Documents,
    mut stored: Vec<(Uuid, i64)>,
    checkpoint: Checkpoint,
    reader: &Reader,
    progress: Progress<'_>,
) -> Result<Differences> {
    if !reader.log.contains([checkpoint; 2]).await? {
        return Err(Error::Diverged(checkpoint.position));
    }
    let follows = documents.spec().aggregates;
    let head = reader.log.head().await?.position;
    let mut pages = Pages::new(reader, follows, Checkpoint::default());
    let mut fresh = HashMap::with_capacity(stored.len());
    while let Some(page) = pages.next(head).await? {
        let changes = documents.changes(&Selection::all_of(&page, follows)?).await?.into_iter();
        fresh.extend(
            changes
                .map(|(id, (position, document))| (id, (position, document.map(|it| digest(it.stored().as_bytes()))))),
        );
        progress(pages.at.position, head);
    }
    let mut found = Differences::default();
    stored.sort_unstable();
    for (id, stored) in stored {
        match fresh.remove(&id) {
            Some((position, fresh)) if position > checkpoint.position || fresh == Some(stored) => {}
            Some((_, Some(_))) => found.push(format!("the document {id} differs")),
            _ => found.push(format!("the document {id} is not in the log, or is there twice")),
        }
    }
    let missing = fresh.iter().filter(|(_, (position, fresh))| *position <= checkpoint.position && fresh.is_some());
    missing.for_each(|(id, _)| found.push(format!("the document {id} is missing")));
    Ok(found)
}
