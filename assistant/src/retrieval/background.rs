//! Embeds every item that has no vectors yet. The job scans from the beginning each time it starts, but calls the
//! embedding model only for missing vectors.

use std::collections::BTreeMap;
use std::time::Duration;

use plaza_eventsourcing::{Result, faults};
use plaza_projections::passages::{Entry, Kind};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::vectors::Part;
use super::{Read, Retrieval};
use crate::digest;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Vectors are stored in batches of about this many texts. An item is never split between two batches.
const PARTS_AT_ONCE: usize = 128;

impl Retrieval {
    /// Only one worker at a time may run this. Each kind of item has its own loop, so a new document does not wait for
    /// the import of a whole city.
    pub async fn embed_forever(&self) {
        let each = Kind::ALL.map(async |kind| {
            let read = Mutex::default();
            faults::retry_and_report(&self.vectors.pool, "embedding", || self.embed_next(kind, &read)).await;
        });
        futures_util::future::join_all(each).await;
    }

    /// Embeds the next page of changed items, or sleeps briefly if there are none.
    async fn embed_next(&self, kind: Kind, read: &Mutex<Read>) -> Result<()> {
        let mut read = read.lock().await;
        let generation = if self.embedder.is_ready().await? { self.passages.generation(kind).await? } else { None };
        if generation != read.generation {
            *read = Read { generation, ..Read::default() };
        }
        let entries = if generation.is_some() { self.passages.changes(kind, read.cursor).await? } else { Vec::new() };
        metrics::gauge!("plaza_embedding_busy", "kind" => kind.name()).set(u8::from(!entries.is_empty()));
        let Some(last) = entries.last() else {
            sleep(LOOK_EVERY).await;
            return Ok(());
        };
        self.embed_page(kind, &entries).await?;
        // The database index is built as soon as the vectors' dimension is known, because building the index blocks
        // every write to the table.
        if read.vector == 0 {
            read.vector = self.vectors.last_number(kind).await?;
            for last in self.vectors.between(kind, read.vector - 1, read.vector).await? {
                self.vectors.index(kind, last.vector.len()).await.inspect_err(|_| read.vector = 0)?;
            }
        }
        read.cursor = (last.changed, last.id);
        Ok(())
    }

    async fn embed_page(&self, kind: Kind, entries: &[Entry]) -> Result<()> {
        let kept = self.vectors.kept(&Vec::from_iter(entries.iter().map(|entry| entry.id))).await?;
        self.vectors
            .remove(&Vec::from_iter(entries.iter().filter(|entry| entry.item.is_none()).map(|entry| entry.id)))
            .await?;
        let mut waiting = Vec::new();
        for entry in entries {
            let parts = parts(entry);
            if kept.get(&entry.id) != Some(&(entry.changed, parts.iter().map(|part| part.content).collect())) {
                waiting.extend(parts);
            }
            if waiting.len() >= PARTS_AT_ONCE {
                self.embed_parts(kind, &std::mem::take(&mut waiting)).await?;
            }
        }
        if waiting.is_empty() { Ok(()) } else { self.embed_parts(kind, &waiting).await }
    }

    async fn embed_parts(&self, kind: Kind, parts: &[Part<'_>]) -> Result<()> {
        let mut vectors = self.vectors.by_content(&Vec::from_iter(parts.iter().map(|part| part.content))).await?;
        let missing = parts.iter().filter(|part| !vectors.contains_key(&part.content));
        let (contents, texts): (Vec<_>, Vec<_>) =
            BTreeMap::from_iter(missing.map(|part| (part.content, part.text))).into_iter().unzip();
        vectors.extend(contents.into_iter().zip(self.embedder.passages(&texts).await?));
        metrics::counter!("plaza_embedded_texts_total").increment(texts.len() as u64);
        self.vectors.store(kind, parts, &vectors).await
    }
}

fn parts(Entry { id, changed, item }: &Entry) -> Vec<Part<'_>> {
    let Some(item) = item else { return Vec::new() };
    let gists =
        (0..).zip(&item.passages).flat_map(|(index, passage)| passage.gists.iter().map(move |text| (index, text)));
    let parts = (0..).zip(gists).map(|(part, (passage, text))| Part {
        id: *id,
        changed: *changed,
        part,
        passage,
        subject: item.subject,
        owner: item.owner.as_ref().map(|key| key.id.0),
        content: item.owner.as_ref().map_or_else(|| digest(text), |key| key.digest(text)),
        text,
    });
    parts.collect()
}
