//! Pictures in a backup. They come last, in the form of a table. Each row is a path, a tab, and the file in base64.

use std::io::{BufRead, Write};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::TryStreamExt;
use plaza_eventsourcing::Progress;
use plaza_media::Files;

use super::END_OF_TABLE;

pub(super) const HEADING: &[u8] = b"{\"files\":\"base64\"}\n";
const AT_ONCE: usize = 8;

/// Writes all pictures to the backup, and returns how many files were listed.
pub(super) async fn write(files: &Files, to: &mut impl Write, progress: Progress<'_>) -> Result<i64> {
    to.write_all(HEADING)?;
    let read = files.list("").map_ok(async |path| Ok((files.get(&path).await?, path))).try_buffered(AT_ONCE);
    let mut read = std::pin::pin!(read);
    let mut count = 0;
    while let Some((file, path)) = read.try_next().await? {
        // A file may have been deleted since it was listed.
        file.map(|file| writeln!(to, "{path}\t{}", BASE64_STANDARD.encode(file))).transpose()?;
        count += 1;
        progress("pictures", count, 0);
    }
    to.write_all(END_OF_TABLE)?;
    Ok(count)
}

/// Adds the backup's pictures to the store. Other pictures in the store stay.
pub(super) async fn restore(from: impl BufRead, files: &Files, progress: Progress<'_>) -> Result<()> {
    for (count, line) in (1..).zip(from.lines()) {
        let line = line?;
        let Some((path, file)) = line.split_once('\t') else { break };
        files.put(path, BASE64_STANDARD.decode(file).with_context(|| format!("the picture {path}"))?.into()).await?;
        progress("pictures", count, 0);
    }
    Ok(())
}
