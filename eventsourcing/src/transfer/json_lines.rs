//! The log as JSON Lines: one object for each event, with the columns of `events`.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::importer::{self, Imported, Importer};
use super::step;
use crate::log::Log;
use crate::log::audit::Entry;
use crate::{Application, Progress};

const MAX_LINE_BYTES: u64 = 1 << 20;

/// Writes the log up to the head that it had at the start, which is the end of a commit. It returns that position.
pub async fn export(log: &Log, to: impl Write, progress: Progress<'_>) -> Result<i64> {
    let head = log.head().await?;
    let mut to = BufWriter::new(to);
    let mut written = 0;
    while written < head.position {
        for entry in step(log, written, head.position).await? {
            // In JSON, a raw line break can only be white space between two tokens, so replacing it is safe.
            writeln!(to, "{}", serde_json::to_string(&entry)?.replace(['\n', '\r'], " "))?;
            written += 1;
        }
        progress("events", written, head.position);
    }
    ensure!(log.contains([head; 2]).await?, "the database was restored meanwhile");
    to.flush()?;
    Ok(head.position)
}

/// Imports all events of an export, or none of them. `size` is the input's size in bytes, and is used only for
/// `progress`.
pub async fn import(app: &Application, from: impl Read, size: i64, progress: Progress<'_>) -> Result<Imported> {
    let mut from = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(from));
    ensure!(
        !from.fill_buf()?.starts_with(&[0x1f, 0x8b]),
        "it is compressed; unpack it, or if it is a backup, restore it instead"
    );
    let mut transaction = importer::begin(app.pool()).await?;
    let mut importer = Importer::new(app);
    let mut line = Vec::new();
    let mut read = 0;
    for number in 1_u64.. {
        line.clear();
        match (&mut from).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? {
            0 => break,
            length => read += length as i64,
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        parse(&line).and_then(|entry| importer.add(entry)).with_context(|| format!("line {number}"))?;
        if importer.is_full() {
            importer.write(transaction.connection()).await?;
            progress("bytes", read, size.max(read));
        }
    }
    importer.finish(transaction).await
}

fn parse(line: &[u8]) -> Result<Entry> {
    ensure!((line.len() as u64) < MAX_LINE_BYTES, "it is longer than 1 MiB; each event must have a line of its own");
    let Ok(text) = std::str::from_utf8(line) else { bail!("it is not in UTF-8, or in UTF-16 with a byte order mark") };
    ensure!(
        text.trim_start().starts_with('{'),
        "it is not a JSON object; each event must be one, on a line of its own"
    );
    let mut parser = serde_json::Deserializer::from_str(text);
    let entry = serde_path_to_error::deserialize(&mut parser).map_err(|error| {
        let said = error.inner().to_string();
        let said = said.rsplit_once(" at line ").map_or(said.as_str(), |(said, _)| said);
        match error.path().to_string().as_str() {
            _ if error.inner().is_eof() => {
                anyhow!("it ends inside an event; the file is cut short, or spreads an event over lines")
            }
            "." | "?" => anyhow!("{said:.300}"),
            field => anyhow!("{field:.100}: {said:.300}"),
        }
    })?;
    parser.end().map_err(|_| anyhow!("something follows the event; each must have a line of its own"))?;
    Ok(entry)
}
