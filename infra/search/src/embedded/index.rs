//! One generation of the embedded index. Its checkpoint is the payload of its last commit.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::projection::Generation;
use tantivy::directory::MmapDirectory;
use tantivy::index::SegmentId;
use tantivy::store::Compressor;
use tantivy::{Index, IndexReader, IndexSettings, IndexWriter, ReloadPolicy, Result, Term};
use uuid::Uuid;

use super::segment::{FIELDS, Segment, damaged, indexed};
use super::{locked, merging};
use crate::Changes;

const WRITER_BYTES: usize = 64 << 20;
/// A checkpoint that has only moved past irrelevant events is written to disk at most this often.
const SAVE_EVERY: Duration = Duration::from_secs(10);

const QUIET_AFTER: Duration = Duration::from_secs(2);

pub(super) struct DiskIndex {
    pub number: i64,
    version: i32,
    pub path: PathBuf,
    pub index: Index,
    reader: IndexReader,
    /// The writer is created when it is first needed, and again after it has failed.
    writer: Mutex<Option<IndexWriter>>,
    state: Mutex<State>,
    pub purge_from: Mutex<Instant>,
}

struct State {
    checkpoint: Checkpoint,
    saved: Instant,
    /// When documents were last written. `None` if the segments have been merged since.
    changed: Option<Instant>,
    /// The position of a write that is under way.
    writing: Option<i64>,
    segments: Arc<[Segment]>,
}

impl State {
    fn is_quiet(&self) -> bool {
        self.changed.is_none_or(|changed| changed.elapsed() > QUIET_AFTER)
    }
}

impl DiskIndex {
    pub fn create(slot: &Path, number: i64, version: i32) -> Result<Arc<Self>> {
        let path = slot.join(number.to_string());
        std::fs::create_dir(&path)?;
        // Stored documents are in small, uncompressed blocks, so that reading a hit does not decompress a large block.
        let docstore_compression = Compressor::None;
        let docstore_blocksize = 1024;
        let settings = IndexSettings {
            docstore_compression,
            docstore_blocksize,
            docstore_compress_dedicated_thread: false,
            ..Default::default()
        };
        let index = Index::create(MmapDirectory::open(&path)?, FIELDS.schema.clone(), settings)?;
        let on_disk = Self::new(path, index, Generation { number, version, checkpoint: Checkpoint::default() })?;
        on_disk.commit(Changes::new(), false, Checkpoint::default()).map(|()| on_disk.into())
    }

    pub fn open(slot: &Path, number: i64) -> Result<Self> {
        let path = slot.join(number.to_string());
        let index = Index::open_in_dir(&path)?;
        let (version, position, commit_id) = serde_json::from_str(&index.load_metas()?.payload.unwrap_or_default())?;
        let on_disk =
            Self::new(path, index, Generation { number, version, checkpoint: Checkpoint { position, commit_id } })?;
        on_disk.check_files()?;
        let segments = on_disk.read_segments()?;
        locked(&on_disk.state).segments = segments;
        Ok(on_disk)
    }

    fn new(path: PathBuf, index: Index, Generation { number, version, checkpoint }: Generation) -> Result<Self> {
        let reader =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).doc_store_cache_num_blocks(0).try_into()?;
        let state = Mutex::new(State {
            checkpoint,
            saved: Instant::now(),
            changed: None,
            writing: None,
            segments: Arc::default(),
        });
        Ok(Self {
            number,
            version,
            path,
            index,
            reader,
            writer: Mutex::default(),
            state,
            purge_from: Instant::now().into(),
        })
    }

    pub fn exists(&self) -> bool {
        self.path.join("meta.json").exists()
    }

    pub fn generation(&self) -> Generation {
        Generation { number: self.number, version: self.version, checkpoint: locked(&self.state).checkpoint }
    }

    /// Returns the position that readers may have seen, including any write that is under way.
    pub fn reach(&self) -> i64 {
        let state = locked(&self.state);
        state.writing.unwrap_or(state.checkpoint.position)
    }

    pub fn idle_for(&self) -> Duration {
        locked(&self.state).saved.elapsed()
    }

    pub fn segments(&self) -> Arc<[Segment]> {
        locked(&self.state).segments.clone()
    }

    /// Moves the checkpoint in memory only, and returns whether it was at `from`. Returns `None` instead if the
    /// checkpoint is due to be written to disk.
    pub fn skip(&self, from: Checkpoint, to: Checkpoint) -> Option<bool> {
        let mut state = locked(&self.state);
        let is_there = state.checkpoint == from && state.writing.is_none();
        (state.saved.elapsed() < SAVE_EVERY).then(|| is_there.then(|| state.checkpoint = to).is_some())
    }

    /// Writes changes and moves the checkpoint to `to`. Returns false, and writes nothing, unless the checkpoint was at
    /// `from`.
    pub fn write(&self, from: Checkpoint, changes: Changes, erases: bool, to: Checkpoint) -> Result<bool> {
        {
            let mut state = locked(&self.state);
            if state.checkpoint != from || state.writing.is_some() {
                return Ok(false);
            }
            state.writing = Some(to.position);
        }
        let written = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.commit(changes, erases, to)));
        locked(&self.state).writing = None;
        written.map_err(|_| damaged("writing panicked"))?.map(|()| true)
    }

    pub fn with_writer<T>(&self, step: impl FnOnce(&mut IndexWriter) -> Result<T>) -> Result<T> {
        let mut kept = locked(&self.writer);
        let mut writer = kept.take().map_or_else(|| self.index.writer_with_num_threads(1, WRITER_BYTES), Ok)?;
        step(&mut writer).inspect(|_| *kept = Some(writer))
    }

    fn commit(&self, changes: Changes, erases: bool, to: Checkpoint) -> Result<()> {
        self.with_writer(|writer| {
            erases.then(|| self.note_erasure()).transpose()?;
            self.commit_with(writer, changes, to)
        })
    }

    fn commit_with(&self, writer: &mut IndexWriter, changes: Changes, to: Checkpoint) -> Result<()> {
        let is_quiet = changes.is_empty() && locked(&self.state).is_quiet();
        writer.set_merge_policy(merging::policy(is_quiet));
        if is_quiet || !changes.is_empty() {
            locked(&self.state).changed = (!is_quiet).then(Instant::now);
        }
        for (id, (_, document)) in changes {
            writer.delete_term(Term::from_field_bytes(FIELDS.id, id.as_bytes()));
            document.map(|document| writer.add_document(indexed(&document))).transpose()?;
        }
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&serde_json::json!([self.version, to.position, to.commit_id]).to_string());
        commit.commit()?;
        let segments = self.read_segments()?;
        let mut state = locked(&self.state);
        state.checkpoint = to;
        state.saved = Instant::now();
        state.segments = segments;
        Ok(())
    }

    /// Starts a merge once writes have stopped, and opens the segments of merges that have finished since the last
    /// commit.
    pub fn tidy(&self) -> Result<()> {
        let due = Some(locked(&self.state))
            .filter(|state| state.changed.is_some() && state.is_quiet())
            .map(|state| state.checkpoint);
        due.map(|checkpoint| self.write(checkpoint, Changes::new(), false, checkpoint)).transpose()?;
        let _writer = locked(&self.writer);
        let open = self.segments();
        let merged = self.index.searchable_segment_ids()?;
        if open.iter().any(|segment| !merged.contains(&segment.reader.segment_id())) {
            let segments = self.read_segments()?;
            locked(&self.state).segments = segments;
        }
        Ok(())
    }

    fn read_segments(&self) -> Result<Arc<[Segment]>> {
        self.reader.reload()?;
        let open = self.segments();
        let kept = |id: SegmentId| open.iter().find(|old| old.reader.segment_id() == id).map(|old| old.kept.clone());
        self.reader
            .searcher()
            .segment_readers()
            .iter()
            .map(|reader| Segment::open(reader, kept(reader.segment_id())))
            .collect()
    }

    fn check_files(&self) -> Result<()> {
        self.index
            .validate_checksum()?
            .iter()
            .next()
            .map_or(Ok(()), |file| Err(damaged(format!("{} is damaged", file.display()))))
    }

    /// Returns the digest of every document. It fails if a file is damaged.
    pub fn digests(&self) -> Result<Vec<(Uuid, i64)>> {
        // The check is tried three times, because a merge may remove a file while it is being checked.
        self.check_files().or_else(|_| self.check_files()).or_else(|_| self.check_files())?;
        self.segments().iter().flat_map(Segment::digests).collect()
    }
}
