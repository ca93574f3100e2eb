//! Replaces a database's contents with a backup's, in one transaction.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use plaza_eventsourcing::postgres::{Pool, Transaction};
use plaza_eventsourcing::{Progress, Timed, effects, log, migrations as library};
use plaza_media::Files;
use sqlx::migrate::Migrator;
use uuid::Uuid;

use super::tables::{self, BACKED_UP, EMPTIED, Table};
use super::{END_OF_TABLE, FORMAT, Header, Lost, Origin, files};

const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_HEADER_BYTES: u64 = 4096;
const SEND_BYTES: usize = 1 << 18;
/// How often the restore tries to take its locks. Running nodes lock the same tables in a different order, which can
/// cause a deadlock.
const TRIES: u32 = 5;
const DEADLOCK: &str = "40P01";
/// How many losses of each kind are listed when a restore is refused.
const PREVIEWED_LOSSES: usize = 20;
/// Short links that were created after the backup may already be printed somewhere. Their codes must not be given to
/// other links, so the counter jumps past them. The jump is partly random, so that two restores of the same backup do
/// not hand out the same codes either.
const SKIP_LOST_CODES: &str = "INSERT INTO id_segments VALUES ('link', $1 + 1000000 + (random() * 9000000)::bigint)
                               ON CONFLICT (name) DO UPDATE SET next = id_segments.next + excluded.next";

/// What to do if the database holds a site already.
#[derive(Clone, Copy)]
pub enum Replace<'a> {
    Refuse,
    /// First write a backup of the existing site to this new file.
    SaveTo(&'a Path),
    WithoutSaving,
}

#[derive(Clone, Copy)]
pub struct RestoreOptions<'a> {
    pub replace: Replace<'a>,
    /// The origin to record in the saved copy of the existing site.
    pub origin: Origin<'a>,
    /// If true, the account deletions and revocations since the backup are not applied again.
    pub waives_revocations: bool,
}

pub struct Restored {
    /// The id that the database's site had before.
    pub replaced_site: Uuid,
    /// Whether the replaced site had events and was saved to a file.
    pub was_saved: bool,
    /// `None` if the database had no events.
    pub lost: Option<Lost>,
}

/// A backup file that has been read to its end and found to be intact.
pub struct Backup {
    pub header: Header,
    path: PathBuf,
    /// The size after decompression.
    bytes: i64,
}

impl Backup {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = unpack(path)?;
        let mut line = Vec::new();
        ensure!(path.is_file(), "it is not an ordinary file");
        let first = (&mut file).take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok();
        let header = first.and_then(|_| serde_json::from_slice::<serde_json::Value>(&line).ok()).unwrap_or_default();
        match header["plaza_backup"].as_i64() {
            None => bail!("it is not a file that `plaza backup` wrote; an export goes to `plaza events import`"),
            Some(format) => ensure!(format <= FORMAT.into(), "a newer Plaza wrote it; restore it with that"),
        }
        let bytes = io::copy(&mut file, &mut io::sink()).context("it is damaged or cut short")? as i64;
        Ok(Self { header: serde_json::from_value(header)?, path: path.to_owned(), bytes })
    }

    /// Restores the backup into a database that has the current schema. Afterwards, outside effects are paused, the
    /// read models are removed, and all sessions have ended.
    pub async fn restore(
        &self,
        (pool, pictures): (&Pool, &Files),
        migrations: &Migrator,
        options: RestoreOptions<'_>,
        progress: Progress<'_>,
    ) -> Result<Restored> {
        let known = migrations.version_exists(self.header.migration)
            && library::ALL.iter().any(|migration| migration.version == self.header.library_migration);
        ensure!(known, "a newer Plaza wrote it; restore it with that");
        let mut transaction = Transaction::long(pool).await?;
        let mut tries = 1;
        transaction.run("SET LOCAL lock_timeout = '30s'; SAVEPOINT untouched").await?;
        self.require_replaceable(&mut transaction, &pool.database().node_connection_name(), options.replace).await?;
        while let Err(error) = lock(&mut transaction).await {
            ensure!(error.has_code(DEADLOCK) && tries < TRIES, error);
            transaction.run("ROLLBACK TO untouched").await?;
            tries += 1;
        }
        // Nothing else writes from here on, so the saved copy and the list of losses are complete.
        let replaced = super::read_header(&mut transaction, options.origin).await?;
        let had_events = replaced.position > 0;
        let save_to = if let (Replace::SaveTo(path), true) = (options.replace, had_events) { Some(path) } else { None };
        if let Some(path) = save_to {
            save(&mut transaction, &replaced, path, progress).await.with_context(|| {
                format!("the present site cannot be saved to {}; see --save-to and --without-saving", path.display())
            })?;
        }
        let lists_losses = had_events && !matches!(options.replace, Replace::WithoutSaving);
        if lists_losses {
            Lost::note(&mut transaction).await?;
        }
        let leased = sqlx::query_scalar("SELECT coalesce(max(next), 0) FROM id_segments WHERE name = 'link'");
        let leased: i64 = leased.fetch_one(transaction.connection()).timed().await?;
        empty(&mut transaction).await?;
        let (then, since) = self.split(migrations);
        let rest = if since.is_empty() {
            self.load(&mut transaction, progress).await?
        } else {
            self.load_and_migrate(&mut transaction, &then, &since, progress).await?
        };
        let count = log::extent(transaction.connection()).await?.events;
        let expected = self.header.position - self.header.missing_events;
        ensure!(count == expected, "its log has {count} events instead of {expected}");
        let lost = if lists_losses { Some(Lost::since_noted(&mut transaction).await?) } else { None };
        transaction.run("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        files::restore(rest, pictures, progress).await?;
        transaction
            .run(concat!(include_str!("counters.sql"), "UPDATE site SET restored_at = now(); TRUNCATE sessions"))
            .await?;
        sqlx::query(SKIP_LOST_CODES).bind(leased).execute(transaction.connection()).timed().await?;
        if options.waives_revocations {
            transaction.run("UPDATE site SET revocations_waived_until = now()").await?;
        }
        let reason = format!("a backup of {} was restored", self.header.created_at.format("%FT%TZ"));
        effects::pause(transaction.connection(), &reason).await?;
        transaction.commit().await?;
        Ok(Restored { replaced_site: replaced.site, was_saved: save_to.is_some(), lost })
    }

    async fn require_replaceable(
        &self,
        transaction: &mut Transaction,
        node_connection: &str,
        replace: Replace<'_>,
    ) -> Result<()> {
        let present = sqlx::query_as(
            "SELECT id, log_head(),
                    EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1)
             FROM site",
        );
        let present = present.bind(node_connection).fetch_one(transaction.connection());
        let (site, head, has_nodes): (Uuid, i64, bool) = present.timed().await?;
        if head > 0 && matches!(replace, Replace::Refuse) {
            let lost =
                Lost::after(transaction, if site == self.header.site { self.header.position } else { 0 }).await?;
            bail!(
                "this database holds a site whose log is at position {head}; add --replace to save it to a file and \
                 overwrite it. That would lose {}",
                lost.worded(PREVIEWED_LOSSES)
            );
        }
        ensure!(
            site == self.header.site || !has_nodes,
            "it is of another site than the one that is running here, with another secret; stop every node first"
        );
        Ok(())
    }

    /// Loads the backup's rows into the current schema's tables, which must be empty. Returns the rest of the file,
    /// which holds the pictures.
    async fn load(&self, transaction: &mut Transaction, progress: Progress<'_>) -> Result<Unpacked> {
        let mut missing = tables::with_comment(transaction.connection(), BACKED_UP).await?;
        let mut file = unpack(&self.path)?;
        let mut rows = Vec::new();
        let mut sent = 0;
        let mut read_line = |to: &mut Vec<u8>| (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', to);
        read_line(&mut Vec::new())?;
        while read_line(&mut rows)? > 0 && rows != files::HEADING {
            let table: Table = serde_json::from_slice(&std::mem::take(&mut rows)).context("a table has no name")?;
            let index = missing.iter().position(|expected| *expected == table);
            missing.remove(index.with_context(|| format!("it has a table {table} that its version of Plaza has not"))?);
            let mut copy = transaction.connection().copy_in_raw(&format!("COPY {table} FROM STDIN")).timed().await?;
            let mut is_last = false;
            while !is_last {
                let start = rows.len();
                ensure!(read_line(&mut rows)? > 0, "it ends inside the table {}", table.table);
                is_last = &rows[start..] == END_OF_TABLE;
                if is_last || rows.len() >= SEND_BYTES {
                    copy.send(&rows[..if is_last { start } else { rows.len() }]).patiently().await?;
                    sent += rows.len() as i64;
                    rows.clear();
                    progress("bytes", sent, self.bytes);
                }
            }
            copy.finish().patiently().await.with_context(|| format!("the table {}", table.table))?;
        }
        ensure!(missing.is_empty(), "it lacks the tables {}", tables::names(&missing));
        Ok(file)
    }

    /// Returns the statements of the migrations that the backup's database had, and of those that it lacked.
    fn split<'a>(&self, migrations: &'a Migrator) -> (Vec<&'a str>, Vec<&'a str>) {
        let own = migrations.iter().map(|it| (it.version <= self.header.migration, &*it.sql));
        // The library's first migration is skipped, because Plaza's own migrations create the same tables.
        let of_library = library::ALL[1..].iter().map(|it| (it.version <= self.header.library_migration, it.sql));
        let all = Vec::from_iter(own.chain(of_library));
        let those =
            |wanted: bool| all.iter().filter(|(was_applied, _)| *was_applied == wanted).map(|(_, sql)| *sql).collect();
        (those(true), those(false))
    }

    /// Loads an older backup. The rows go into a temporary schema of the backup's version, the later migrations run on
    /// that schema, and the rows are then copied to the real tables.
    async fn load_and_migrate(
        &self,
        transaction: &mut Transaction,
        then: &[&str],
        since: &[&str],
        progress: Progress<'_>,
    ) -> Result<Unpacked> {
        let home = sqlx::query_scalar("SELECT quote_ident(current_schema())");
        let home: String = home.fetch_one(transaction.connection()).timed().await?;
        transaction.run("CREATE SCHEMA plaza_restore; SET LOCAL search_path = plaza_restore").await?;
        for migration in then {
            transaction.run(migration).await?;
        }
        empty(transaction).await?;
        let rest = self.load(transaction, progress).await?;
        transaction.run(include_str!("counters.sql")).await?;
        for migration in since {
            transaction.run(migration).await?;
        }
        transaction.run(&format!("SET LOCAL search_path = {home}")).await?;
        for table in tables::with_comment(transaction.connection(), BACKED_UP).await? {
            let name = table.name();
            let columns = table.columns();
            let copy =
                format!("INSERT INTO {table} OVERRIDING SYSTEM VALUE SELECT {columns} FROM plaza_restore.{name}");
            transaction.run(&copy).await?;
        }
        Ok(transaction.run("DROP SCHEMA plaza_restore CASCADE").await.map(|()| rest)?)
    }
}

type Unpacked = BufReader<GzDecoder<File>>;

fn unpack(path: &Path) -> io::Result<Unpacked> {
    Ok(BufReader::with_capacity(SEND_BYTES, GzDecoder::new(File::open(path)?)))
}

/// Locks out every other reader and writer until the restore ends. The list of generations is locked first, because a
/// worker takes its locks in that order.
async fn lock(transaction: &mut Transaction) -> plaza_eventsourcing::Result<()> {
    let mut tables = tables::with_comment(transaction.connection(), EMPTIED).await?;
    tables.extend(tables::with_comment(transaction.connection(), BACKED_UP).await?);
    // Dropping the read models takes locks too. Doing it this early is safe, because a failure rolls it back.
    transaction.run(include_str!("clear.sql")).await?;
    transaction.run(&format!("LOCK {}", tables::names(&tables))).await
}

/// Writes a backup of the existing site, even if its log is damaged. The site's pictures stay in their store.
async fn save(transaction: &mut Transaction, header: &Header, path: &Path, progress: Progress<'_>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let written = async {
        super::finish(super::write_tables(transaction, header, &file, progress).await?)?;
        file.sync_all()?;
        Ok(File::open(folder)?.sync_all()?)
    };
    written.await.inspect_err(|_| _ = std::fs::remove_file(path))
}

/// Empties all tables in one statement, because a foreign key may link a backed-up table and a table that is only
/// emptied.
async fn empty(transaction: &mut Transaction) -> plaza_eventsourcing::Result<()> {
    let mut tables = tables::with_comment(transaction.connection(), EMPTIED).await?;
    tables.extend(tables::with_comment(transaction.connection(), BACKED_UP).await?);
    transaction.run(&format!("TRUNCATE {}", tables::names(&tables))).await
}
