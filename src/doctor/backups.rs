//! Checks the scheduled backups.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::Notes;

/// A daily backup is overdue after this long. The margin covers a timer's random delay and a slow backup.
const OVERDUE_HOURS: i64 = 30;

/// What the folder of scheduled backups holds.
pub struct Survey {
    /// How many backups of this site there are.
    pub count: usize,
    /// How many there should be at most.
    pub keep: usize,
    pub newest: Option<Newest>,
    pub unencrypted: Vec<PathBuf>,
}

pub struct Newest {
    pub path: PathBuf,
    pub made_at: DateTime<Utc>,
    pub is_encrypted: bool,
    /// The log's head in the decrypted backup. It is `None` if no private key was given.
    pub position: Option<Result<i64>>,
}

pub fn not_set_up() -> Notes {
    let mut notes = Notes::default();
    notes.warn_if(true, "none are scheduled; set PLAZA_BACKUP_RECIPIENTS, and run `plaza backup --scheduled` daily");
    notes
}

pub fn judge(Survey { count, keep, newest, unencrypted }: Survey) -> Notes {
    let mut notes = newest.map_or_else(none_yet, |newest| judge_newest(newest, count));
    notes.warn_if(
        count > keep,
        format!("there are {count}, and PLAZA_BACKUP_KEEP is {keep}; the next backup deletes the rest"),
    );
    for path in unencrypted {
        notes.warn_if(true, format!("{} is not encrypted; move it out of the folder, or delete it", path.display()));
    }
    notes
}

fn none_yet() -> Notes {
    let mut notes = Notes::default();
    notes.fail_if(true, "the folder has no backup of this site; run `plaza backup --scheduled` now, and then daily");
    notes
}

fn judge_newest(Newest { path, made_at, is_encrypted, position }: Newest, count: usize) -> Notes {
    let path = path.display();
    let hours = (Utc::now() - made_at).num_hours();
    let mut notes = Notes::default();
    notes.fail_if(!is_encrypted, format!("{path} cannot be read, or is not a file of age"));
    notes.fail_if(
        hours >= OVERDUE_HOURS,
        format!("the newest is {hours} hours old; see that its timer runs, and read its log"),
    );
    notes.fail_if(
        hours < 0,
        format!("{path} is dated in the future, so an overdue backup would go unnoticed; move it away"),
    );
    let contents = match position {
        None => "is encrypted".to_owned(),
        Some(Ok(position)) => format!("opens with this key, and is whole up to position {position}"),
        Some(Err(error)) => {
            notes.fail_if(true, format!("{path} cannot be restored with this key: {error:#}"));
            return notes;
        }
    };
    if notes.0.is_empty() {
        Notes::ok(format!("the newest of {count} is {hours} hours old, and {contents}"))
    } else {
        notes
    }
}
