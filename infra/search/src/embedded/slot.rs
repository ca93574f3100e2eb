//! One node's part of the search folder, called a slot.
//!
//! `<slot>/lock` keeps two nodes that share the folder apart. `<slot>/<number>/` is a generation of the index, and
//! `<slot>/live` holds the number of the live generation.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::index::DiskIndex;

const SLOTS: u32 = 100;

pub(super) struct Slot {
    pub path: PathBuf,
    _lock: File,
    pub live: Option<Arc<DiskIndex>>,
    pub next: Option<Arc<DiskIndex>>,
    pub held_until: Option<Instant>,
}

impl Slot {
    /// Locks and opens the first free slot. A damaged generation counts as lost.
    pub fn open(dir: &Path) -> io::Result<Self> {
        for path in (0..SLOTS).map(|slot| dir.join(slot.to_string())) {
            fs::create_dir_all(&path).map_err(|error| io::Error::other(format!("{}: {error}", dir.display())))?;
            let Some(lock) = lock(&path)? else { continue };
            let live: i64 = fs::read_to_string(path.join("live")).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
            let next = numbered_in(&path)?.into_iter().filter(|number| *number > live).max();
            let [live, next] = [Some(live), next].map(|number| DiskIndex::open(&path, number?).ok().map(Arc::new));
            let slot = Self { path, _lock: lock, live, next, held_until: None };
            return sweep(&slot.path, &slot.numbers()).map(|()| slot);
        }
        Err(io::Error::other(format!("{SLOTS} other nodes are using {}", dir.display())))
    }

    pub fn numbers(&self) -> Vec<i64> {
        self.live.iter().chain(&self.next).map(|on_disk| on_disk.number).collect()
    }
}

fn lock(slot: &Path) -> io::Result<Option<File>> {
    Ok(Some(File::create(slot.join("lock"))?).filter(|file| file.try_lock().is_ok()))
}

fn numbered_in(folder: &Path) -> io::Result<Vec<i64>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

pub(super) fn sweep(slot: &Path, kept: &[i64]) -> io::Result<()> {
    // Errors are ignored. A merge may still be writing to an old generation, which the next sweep then removes.
    let old = numbered_in(slot)?.into_iter().filter(|number| !kept.contains(number));
    old.for_each(|number| _ = fs::remove_dir_all(slot.join(number.to_string())));
    Ok(())
}

/// Empties the slots of nodes that have stopped, which would otherwise keep erased documents for ever.
pub(super) fn empty_unused(dir: &Path) -> io::Result<()> {
    let mut slots = numbered_in(dir)?.into_iter().map(|slot| dir.join(slot.to_string()));
    slots.try_for_each(|slot| lock(&slot)?.map_or(Ok(()), |_held| sweep(&slot, &[])))
}
