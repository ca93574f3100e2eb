//! Compares an index's documents with those that the log gives.

use std::collections::HashMap;

use uuid::Uuid;

use super::Documents;
use super::document::digest;
use crate::feed::{Pages, Reader, Selection};
use crate::log::Checkpoint;
use crate::projection::Progress;
use crate::{Differences, Error, Result};

/// `stored` has the digest of each document, as read at `checkpoint` or later. One that has changed since is left out.
pub(super) async fn differences<E: Send + Sync + 'static>(
    documents: &dyn Documents<E>,
    mut stored: Vec<(Uuid, i64)>,
    checkpoint: Checkpoint,
    reader: &Reader<E>,
    progress: Progress<'_>,
) -> Result<Differences> {
    if !reader.log.contains([checkpoint; 2]).await? {
        return Err(Error::Diverged(checkpoint.position));
    }
    let (follows, head) = (documents.spec().follows, reader.log.head().await?.position);
    let (mut pages, mut fresh) =
        (Pages::new(reader, follows, Checkpoint::default()), HashMap::with_capacity(stored.len()));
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
