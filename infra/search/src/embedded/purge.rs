//! Takes removed documents out of a generation's files. Until a segment is rewritten, it only marks them.

use std::fs;
use std::time::Instant;

use tantivy::Result;

use super::index::DiskIndex;
use super::locked;

/// A purge may rewrite all of the index, so the next waits this many times as long as it took.
const REST: u32 = 10;
/// Files in the generation's folder, so that a purge outlives a restart.
const DUE: &str = "purge-due";
const BEGUN: &str = "purge-begun";

impl DiskIndex {
    /// The caller holds the writer until it has committed the removals.
    pub(super) fn note_erasure(&self) -> Result<()> {
        Ok(fs::File::create(self.path.join(DUE))?.sync_all()?)
    }

    /// Tells whether one was due and is now done.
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
            // It fails if another merge took the segment first, and that one's result may have marks too.
            is_done &= self.with_writer(|writer| Ok(writer.merge(&[segment])))?.wait().is_ok();
        }
        self.tidy()?;
        is_done &= self.with_writer(|writer| writer.garbage_collect_files().wait())?.failed_to_delete_files.is_empty();
        *locked(&self.purge_from) = Instant::now() + started.elapsed() * REST;
        Ok(is_done && fs::remove_file(begun).is_ok())
    }
}
