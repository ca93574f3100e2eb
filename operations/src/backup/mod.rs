//! All that cannot be rebuilt, in one file.
//!
//! The file is gzip, whose checksum covers all of it. Inside is a line of JSON, the [`Header`], and for each table a
//! line of JSON that names it and its columns, its rows in the text form of `COPY`, and the line `\.`. The
//! pictures follow.

mod files;
mod restore;
mod tables;

use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;
use plaza_infra::postgres::{Pool, Transaction};
use plaza_infra::{Files, Timed};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use restore::Backup;

use crate::Progress;

const FORMAT: i32 = 1;
const END_OF_TABLE: &[u8] = b"\\.\n";

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct Header {
    /// The format's version.
    plaza_backup: i32,
    /// The last that had been applied.
    migration: i64,
    pub site: Uuid,
    /// The log's head.
    pub position: i64,
    pub created_at: DateTime<Utc>,
}

/// Writes the database as of one moment, without holding the site up. It may be of an older release.
pub async fn write(pool: &Pool, pictures: Option<&Files>, to: impl Write, progress: Progress<'_>) -> Result<Header> {
    let mut transaction = Transaction::snapshot(pool).await?;
    transaction.run("SET LOCAL DateStyle = ISO").await?;
    let tables = tables::with_comment(transaction.connection(), tables::BACKED_UP).await?;
    ensure!(!tables.is_empty(), "this database holds no Plaza site");
    // A restore that emptied a table before it was read would leave it empty in this snapshot too.
    transaction.run(&format!("LOCK {} IN ACCESS SHARE MODE", tables::names(&tables))).await?;
    let header = sqlx::query_as(
        "SELECT $1 AS plaza_backup, (SELECT max(version) FROM _sqlx_migrations) AS migration, id AS site,
                (SELECT coalesce(max(position), 0) FROM events) AS position, now() AS created_at FROM site",
    );
    let header: Header = header.bind(FORMAT).fetch_one(transaction.connection()).timed().await?;

    let mut to = BufWriter::with_capacity(1 << 18, GzEncoder::new(to, Compression::fast()));
    writeln!(to, "{}", serde_json::to_string(&header)?)?;
    for table in &tables {
        writeln!(to, "{}", serde_json::to_string(table)?)?;
        let copy = format!("COPY {table} TO STDOUT");
        let (mut rows, mut count) = (transaction.connection().copy_out_raw(&copy).timed().await?, 0);
        while let Some(row) = rows.try_next().timed().await? {
            to.write_all(&row)?;
            count += 1;
            if count % 1000 == 0 {
                progress(&table.table, count, if table.table == "events" { header.position } else { 0 });
            }
        }
        let lost = if table.table == "events" { header.position - count } else { 0 };
        ensure!(lost == 0, "the log lacks {lost} of its events, so this would be no good backup; see `plaza verify`");
        to.write_all(END_OF_TABLE)?;
    }
    transaction.rollback().await?;
    if let Some(pictures) = pictures {
        files::write(pictures, &mut to, progress).await?;
    }
    to.into_inner().map_err(|error| error.into_error())?.finish()?;
    Ok(header)
}
