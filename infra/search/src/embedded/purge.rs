//! Purges removed documents from a generation's files. Tantivy only marks a document as deleted until its segment is
//! rewritten.

use std::fs;
use std::time::Instant;

use tantivy::Result;

use super::index::DiskIndex;
use super::locked;

/// A purge may rewrite the whole index. So the next purge waits this many times as long as the last one took.
const REST: u32 = 10;
/// The names of marker files in the generation's folder, so that a purge continues after a restart.
const DUE: &str = "purge-due";
const BEGUN: &str = "purge-begun";

impl DiskIndex {
    /// Records that a purge is due. The caller must hold the writer until it has committed the removals.
    pub(super) fn note_erasure(&self) -> Result<()> {
        Ok(fs::File::create(self.path.join(DUE))?.sync_all()?)
    }

    /// Runs a purge if one is due. Returns true if a purge was due and is now complete.
    pub fn purge(&self) -> Result<bool> {
        let started = Instant::now();
        let [due, begun] = [DUE, BEGUN].map(|name| self.path.join(name));
        if !(due.exists() || begun.exists()) || *locked(&self.purge_from) > started {
            return Ok(false);
        }
        let marked = self.with_writer(|_| {
            due.exists().then(|| fs::rename(&due, &begun)).transpose()?;
            let segments = self.index.searchable_segment_metas()?;
            Ok(Vec::from_iter(segments.iter().filter(|segment| segment.has_deletes()).map(|segment| segment.id())))
        })?;
        let mut is_done = true;
        for segment in marked {
            // This fails if another merge took the segment first. The result of that merge may still have deleted
            // documents.
            is_done &= self.with_writer(|writer| Ok(writer.merge(&[segment])))?.wait().is_ok();
        }
        self.tidy()?;
        is_done &= self.with_writer(|writer| writer.garbage_collect_files().wait())?.failed_to_delete_files.is_empty();
        *locked(&self.purge_from) = Instant::now() + started.elapsed() * REST;
        Ok(is_done && fs::remove_file(begun).is_ok())
    }
}
