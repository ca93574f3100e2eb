//! The file that keeps revocations outside the database. It has one JSON object on each line, and only ever grows.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use plaza_domain::time::Time;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One event that gave or took away access, or that removed something. It holds ids, and nothing that names a person.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub(super) struct Line {
    pub position: i64,
    pub commit_id: Uuid,
    pub recorded_at: Time,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub event_type: String,
    pub event_version: String,
    pub payload: String,
    /// After a change of password, the hash of the new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<String>,
}

/// Reads all lines. A missing file counts as empty, and a line that a crash has cut short is skipped.
pub(super) fn read(path: &Path) -> io::Result<Vec<Line>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened?,
    };
    let mut lines = Vec::new();
    for line in BufReader::new(file).split(b'\n') {
        lines.extend(serde_json::from_slice::<Line>(&line?).ok());
    }
    Ok(lines)
}

/// Appends lines, and returns once they are on disk. It creates the file even if there are no lines.
pub(super) fn append(path: &Path, lines: &[Line]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    // The line break comes first, so that it also ends a line that was cut short.
    let text = lines.iter().map(|line| Ok(format!("\n{}", serde_json::to_string(line)?)));
    file.write_all(text.collect::<io::Result<String>>()?.as_bytes())?;
    file.sync_all()?;
    File::open(folder)?.sync_all()
}
