//! A backup: one file with all data that cannot be rebuilt.
//!
//! The file is gzip, whose checksum covers the whole content. The first line is the [`Header`] in JSON. Each table
//! follows: a line of JSON with its name and columns, its rows in the text format of `COPY`, and the line `\.`. The
//! pictures come last.

mod files;
mod lost;
mod restore;
mod tables;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;
use plaza_domain::image::Image;
use plaza_eventsourcing::postgres::{Pool, Transaction};
use plaza_eventsourcing::{AggregateType, Namespace, Progress, Timed, log, migrations};
use plaza_media::Files;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use lost::Lost;
pub use restore::{Backup, Replace, RestoreOptions, Restored};

const FORMAT: i32 = 1;
const END_OF_TABLE: &[u8] = b"\\.\n";

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct Header {
    /// The format's version.
    plaza_backup: i32,
    /// The last of Plaza's migrations that had been applied.
    migration: i64,
    /// The last of the library's migrations that had been applied. A backup without this field has the schema of the
    /// library's first migration.
    #[sqlx(skip)]
    #[serde(default = "first_migration")]
    library_migration: i32,
    pub site: Uuid,
    /// The log's head.
    pub position: i64,
    pub created_at: DateTime<Utc>,
    /// How many events are missing from the log. This is above 0 only in the copy that a restore saves of a damaged
    /// site.
    #[sqlx(skip)]
    #[serde(default)]
    missing_events: i64,
    /// The folder of the node on which the backup was made. A restore looks there for the record of revocations.
    #[sqlx(skip)]
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The site's namespace, which is part of the file name of the record of revocations.
    #[sqlx(skip)]
    #[serde(default)]
    pub namespace: Option<String>,
}

fn first_migration() -> i32 {
    1
}

/// Where a backup is made.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The folder of the node.
    pub dir: &'a Path,
    pub namespace: &'a Namespace,
}

type Packed<W> = BufWriter<GzEncoder<W>>;

/// Writes a snapshot of the database without blocking the site. The database may have the schema of an older release.
pub async fn write(
    pool: &Pool,
    pictures: Option<&Files>,
    origin: Origin<'_>,
    to: impl Write,
    progress: Progress<'_>,
) -> Result<Header> {
    let mut transaction = Transaction::snapshot(pool).await?;
    let tables = tables::with_comment(transaction.connection(), tables::BACKED_UP).await?;
    ensure!(!tables.is_empty(), "this database holds no Plaza site");
    // The lock keeps a restore out. If a restore truncated a table before the table was read, the table would be empty
    // in this snapshot too.
    transaction.run(&format!("LOCK {} IN ACCESS SHARE MODE", tables::names(&tables))).await?;
    let header = read_header(&mut transaction, origin).await?;
    let lost = header.missing_events;
    ensure!(lost == 0, "the log lacks {lost} of its events, so this would be no good backup; see `plaza verify`");
    let has_pictures =
        log::has_aggregate_without(transaction.connection(), AggregateType::of::<Image>(), "ImageRemoved").await?;
    let mut to = write_tables(&mut transaction, &header, to, progress).await?;
    transaction.rollback().await?;

    if let Some(pictures) = pictures {
        ensure!(
            files::write(pictures, &mut to, progress).await? > 0 || !has_pictures,
            "the site has pictures, and this store has none; give this command the nodes' PLAZA_PICTURES or --dir, or \
             pass --without-pictures"
        );
    }
    finish(to).map(|()| header)
}

async fn read_header(transaction: &mut Transaction, origin: Origin<'_>) -> Result<Header> {
    let extent = log::extent(transaction.connection()).await?;
    let library_migration = migrations::version(transaction.connection()).await?;
    let header = sqlx::query_as(
        "SELECT $1 AS plaza_backup, (SELECT max(version) FROM _sqlx_migrations) AS migration, id AS site,
                $2 AS position, now() AS created_at FROM site",
    );
    let header: Header = header.bind(FORMAT).bind(extent.head).fetch_one(transaction.connection()).timed().await?;
    let dir = std::path::absolute(origin.dir).ok().filter(|dir| dir.to_str().is_some_and(|dir| dir.len() <= 1000));
    let namespace = origin.namespace.instance().map(str::to_owned);
    Ok(Header { missing_events: extent.head - extent.events, library_migration, dir, namespace, ..header })
}

async fn write_tables<W: Write>(
    transaction: &mut Transaction,
    header: &Header,
    to: W,
    progress: Progress<'_>,
) -> Result<Packed<W>> {
    transaction.run("SET LOCAL DateStyle = ISO").await?;
    let mut to = BufWriter::with_capacity(1 << 18, GzEncoder::new(to, Compression::fast()));
    writeln!(to, "{}", serde_json::to_string(header)?)?;
    for table in &tables::with_comment(transaction.connection(), tables::BACKED_UP).await? {
        writeln!(to, "{}", serde_json::to_string(table)?)?;
        let copy = format!("COPY {table} TO STDOUT");
        let mut rows = transaction.connection().copy_out_raw(&copy).timed().await?;
        let mut count = 0;
        while let Some(row) = rows.try_next().timed().await? {
            to.write_all(&row)?;
            count += 1;
            if count % 1000 == 0 {
                progress(&table.table, count, if table.table == "events" { header.position } else { 0 });
            }
        }
        to.write_all(END_OF_TABLE)?;
    }
    Ok(to)
}

fn finish(to: Packed<impl Write>) -> Result<()> {
    to.into_inner().map_err(|error| error.into_error())?.finish()?;
    Ok(())
}
