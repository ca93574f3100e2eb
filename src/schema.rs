//! The database's schema.

use anyhow::{Context, Result, bail};
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::{Timed, migrations, postgres};
use sqlx::migrate::Migrator;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};

/// Applies the migrations that are missing, and counts them.
pub async fn migrate(database_url: &str) -> Result<usize> {
    let mut connection = connect(database_url).await?;
    let missing = missing(&mut connection).await?;
    // Plaza's first migrations create the log's tables, and the library adopts those tables. So the library's
    // migrations run second.
    migrator().run_direct(&mut connection).await.context("the migration failed")?;
    migrations::apply(&mut connection).await.context("the migration failed")?;
    connection.close().await?;
    Ok(missing)
}

/// Migrates the database if it is empty. Any other database must already be current, because the operator decides when
/// to upgrade.
pub(crate) async fn require_current_or_empty(database_url: &str) -> Result<()> {
    if missing_of_plaza(&mut connect(database_url).await?).await? == migrator().iter().count() {
        migrate(database_url).await?;
    }
    require_current(database_url).await
}

pub async fn require_current(database_url: &str) -> Result<()> {
    let mut connection = connect(database_url).await?;
    let missing = missing(&mut connection).await?;
    if missing > 0 {
        bail!("the database lacks {missing} of this version's migrations; run `plaza migrate` first");
    }
    Ok(connection.close().await?)
}

pub(crate) fn migrator() -> Migrator {
    sqlx::migrate!()
}

pub(crate) async fn connect(url: &str) -> Result<PgConnection> {
    url.parse::<PgConnectOptions>().context("PLAZA_DATABASE_URL is not a Postgres URL")?;
    Ok(postgres::connect(url, &NAMESPACE).await?)
}

async fn missing(connection: &mut PgConnection) -> Result<usize> {
    Ok(missing_of_plaza(connection).await? + migrations::missing(connection).await?)
}

async fn missing_of_plaza(connection: &mut PgConnection) -> Result<usize> {
    let has_table = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    let applied: Vec<i64> = match has_table.fetch_one(&mut *connection).timed().await? {
        true => {
            sqlx::query_scalar("SELECT version FROM _sqlx_migrations WHERE success")
                .fetch_all(connection)
                .timed()
                .await?
        }
        false => Vec::new(),
    };
    Ok(migrator().iter().filter(|migration| !applied.contains(&migration.version)).count())
}
