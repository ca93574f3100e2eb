//! Read models in Postgres. Each generation is a schema, and views show the live one under the tables' own names.

mod check;

use std::time::Duration;

use async_trait::async_trait;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{Executor, FromRow, PgConnection, Postgres, Row};

use super::{Generation, Generations, Progress, Projection, Spec};
use crate::log::Checkpoint;
use crate::postgres::{Pool, STALE_STATEMENT, Transaction};
use crate::subscription::{Reader, Selection};
use crate::{Differences, Error, Recorded, Result, Timed};

const APPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// Defines a read model in Postgres: its tables, and how events change them.
#[async_trait]
pub trait PostgresModel: Send + Sync {
    /// The name, the version and the subscription of the read model.
    const SPEC: Spec;
    /// The tables that queries read. Each becomes a view of that name, so no other table or read model in the database
    /// may have the name.
    const TABLES: &'static [&'static str];
    /// The statements that create the tables, each with a primary key, and any index that [`Self::apply`] needs.
    const SCHEMA: &'static str;
    /// The statements that create the indexes which only queries need, each with `IF NOT EXISTS`. They run at the end
    /// of a rebuild, which makes the rebuild faster.
    const INDEXES: &'static str = "";
    /// How many events a rebuild should collect for one call of [`Self::apply`], up to 64 MiB of them. With 0, each call
    /// gets one page of the log, which has up to 8,192 events. Raise it if many events change the same rows, as they do
    /// with sums: each row is then written less often.
    const REBUILD_BATCH_EVENTS: usize = 0;

    /// Applies a batch of events to the tables.
    ///
    /// It runs in the transaction that saves the checkpoint. Table names without a schema refer to the generation that
    /// is being written.
    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()>;
}

/// The [`Projection`] that keeps the generations of a [`PostgresModel`].
pub struct PostgresProjection<M> {
    pool: Pool,
    model: std::marker::PhantomData<M>,
}

impl<M> PostgresProjection<M> {
    /// Returns a projection that writes through this pool.
    pub fn new(pool: Pool) -> Self {
        Self { pool, model: std::marker::PhantomData }
    }
}

impl Error {
    /// Turns a missing table or column into [`Error::Building`]. A read model's views may lack either until this
    /// version of the read model is live.
    pub(super) fn or_building(self) -> Self {
        let lacks_column = self.has_code("42703") || matches!(self, Self::Postgres(sqlx::Error::ColumnNotFound(_)));
        if lacks_column || self.has_code("42P01") || self.has_code(STALE_STATEMENT) { Self::Building } else { self }
    }
}

fn schema(spec: Spec, number: i64) -> String {
    format!("read_{}_{number}", spec.name)
}

fn drop_views(tables: &[&str]) -> String {
    format!("DROP VIEW IF EXISTS {};", tables.join(", "))
}

fn forget(number: i64) -> String {
    format!("DELETE FROM projection_generations WHERE number = {number};")
}

/// Queries queue behind a statement that waits to lock their view, so the statement must not wait long.
async fn execute_briefly(transaction: &mut Transaction, statements: &str) -> Result<()> {
    let statements = format!("SET LOCAL lock_timeout = '500ms'; {statements}");
    match transaction.connection().execute(statements.as_str()).timed().await {
        Err(error) if error.has_code("55P03") => Err(Error::Interrupted("a long transaction is reading it".into())),
        done => done.map(drop),
    }
}

/// Drops the schemas of removed generations. A schema that a backup is reading is left for the next sweep.
async fn sweep(pool: &Pool, spec: Spec) -> Result<()> {
    let old = sqlx::query_scalar(
        "SELECT nspname::text FROM pg_namespace WHERE nspname ~ ('^read_' || $1 || '_[0-9]+$')
         AND NOT EXISTS (SELECT FROM projection_generations WHERE nspname = 'read_' || name || '_' || number)",
    );
    let old: Vec<String> = old.bind(spec.name).fetch_all(pool).timed().await?;
    for schema in old {
        let mut transaction = Transaction::begin(pool).await?;
        match execute_briefly(&mut transaction, &format!("DROP SCHEMA IF EXISTS {schema} CASCADE")).await {
            Ok(()) => transaction.commit().await?,
            Err(error) => tracing::info!(schema, %error, "an old generation stays for now"),
        }
    }
    Ok(())
}

/// Moves the checkpoint, and sets up the rest of its transaction.
///
/// The commit need not wait for the disk. A crash loses the data and the checkpoint together, and the events are
/// applied again.
///
/// It uses `take_lock`, because that lock can be taken away from a frozen worker and a row lock cannot. It adds 1 to
/// the generation's number, because lock 1 belongs to the log.
///
/// Sequential scans are off, because a plan that is made while a new generation is empty is kept while it grows.
fn move_checkpoint(spec: Spec, from: Generation, to: Checkpoint) -> Query<'static, Postgres, PgArguments> {
    sqlx::query(
        "WITH locked AS MATERIALIZED (SELECT take_lock($1::integer + 1))
         UPDATE projection_generations SET position = $4, commit_id = $5 FROM locked
         WHERE number = $1 AND position = $2 AND commit_id = $3 AND held_until < now()
         RETURNING set_config('search_path', $6, true), set_config('synchronous_commit', 'off', true),
                   set_config('enable_seqscan', 'off', true), set_config('statement_timeout', '60s', true)",
    )
    .bind(from.number)
    .bind(from.checkpoint.position)
    .bind(from.checkpoint.commit_id)
    .bind(to.position)
    .bind(to.commit_id)
    .bind(schema(spec, from.number))
}

async fn generations(connection: &mut PgConnection, spec: Spec, lock: &str) -> Result<Generations> {
    let select = format!("SELECT * FROM projection_generations WHERE name = $1 ORDER BY number {lock}");
    let mut generations = Generations::default();
    for row in sqlx::query(&select).bind(spec.name).fetch_all(connection).timed().await? {
        let slot = if row.try_get("live")? { &mut generations.live } else { &mut generations.next };
        *slot = Some(Generation::from_row(&row)?);
    }
    Ok(generations)
}

#[async_trait]
impl<M: PostgresModel> Projection for PostgresProjection<M> {
    fn spec(&self) -> Spec {
        M::SPEC
    }

    fn tables(&self) -> &'static [&'static str] {
        M::TABLES
    }

    fn rebuild_batch_events(&self) -> usize {
        M::REBUILD_BATCH_EVENTS
    }

    async fn generations(&self) -> Result<Generations> {
        generations(&mut *self.pool.acquire().timed().await?, M::SPEC, "").await
    }

    async fn begin(&self) -> Result<()> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let insert = "INSERT INTO projection_generations (name, version) VALUES ($1, $2)
                      ON CONFLICT DO NOTHING RETURNING number";
        let insert = sqlx::query_scalar(insert).bind(M::SPEC.name).bind(M::SPEC.version);
        if let Some(number) = insert.fetch_optional(transaction.connection()).timed().await? {
            let schema = schema(M::SPEC, number);
            let create = format!("CREATE SCHEMA {schema}; SET LOCAL search_path = {schema}; {}", M::SCHEMA);
            transaction.connection().execute(create.as_str()).timed().await?;
        }
        transaction.commit().await
    }

    async fn apply(&self, generation: Generation, selection: &Selection<'_>) -> Result<bool> {
        let checkpoint = move_checkpoint(M::SPEC, generation, selection.end);
        if selection.events.is_empty() {
            return Ok(checkpoint.execute(&self.pool).timed().await?.rows_affected() == 1);
        }
        let mut transaction = Transaction::begin(&self.pool).await?;
        let moved = checkpoint.execute(transaction.connection()).timed().await?.rows_affected() == 1;
        if moved {
            M::apply(transaction.connection(), &selection.events).within(APPLY_TIMEOUT).await?;
        }
        transaction.commit().await?;
        Ok(moved)
    }

    async fn rehearse(&self, generation: Generation, events: &[&Recorded]) -> Result<()> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let stay = move_checkpoint(M::SPEC, generation, generation.checkpoint);
        if stay.execute(transaction.connection()).timed().await?.rows_affected() != 1 {
            return Err(Error::Interrupted("another worker has moved this read model".into()));
        }
        let applied = M::apply(transaction.connection(), events).within(APPLY_TIMEOUT).await;
        transaction.rollback().await.and(applied)
    }

    async fn complete(&self, number: i64) -> Result<()> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        transaction.run(&format!("SET LOCAL statement_timeout = 0; SELECT take_lock({number} + 1)")).await?;
        let next = generations(transaction.connection(), M::SPEC, "").await?.next;
        if next.is_some_and(|next| next.number == number) {
            let settings = "SET LOCAL maintenance_work_mem = '128MB'";
            let schema = schema(M::SPEC, number);
            transaction.run(&format!("{settings}; SET LOCAL search_path = {schema}; {}", M::INDEXES)).await?;
        }
        transaction.commit().await
    }

    async fn hold_live(&self, duration: Duration) -> Result<()> {
        let hold = sqlx::query("UPDATE projection_generations SET held_until = now() + $2 WHERE name = $1 AND live");
        hold.bind(M::SPEC.name).bind(duration).execute(&self.pool).timed().await.map(drop)
    }

    async fn promote(&self, number: i64) -> Result<bool> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let Generations { live, next } = generations(transaction.connection(), M::SPEC, "FOR UPDATE").await?;
        let reached = live.map_or(0, |live| live.checkpoint.position);
        let ready = next.is_some_and(|next| next.number == number && next.checkpoint.position >= reached);
        if ready {
            let schema = schema(M::SPEC, number);
            let mut switch = drop_views(M::TABLES);
            switch.extend(live.map(|live| forget(live.number)));
            switch.extend(M::TABLES.iter().map(|table| format!("CREATE VIEW {table} AS TABLE {schema}.{table};")));
            switch += &format!("UPDATE projection_generations SET live = true WHERE number = {number}");
            execute_briefly(&mut transaction, &switch).await?;
        }
        transaction.commit().await?;
        sweep(&self.pool, M::SPEC).await.map(|()| ready)
    }

    async fn discard(&self, number: i64) -> Result<()> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        let live = generations(transaction.connection(), M::SPEC, "FOR UPDATE").await?.live;
        let views = if live.is_some_and(|live| live.number == number) { drop_views(M::TABLES) } else { String::new() };
        execute_briefly(&mut transaction, &(views + &forget(number))).await?;
        transaction.commit().await?;
        sweep(&self.pool, M::SPEC).await
    }

    async fn sweep(&self) -> Result<()> {
        sweep(&self.pool, M::SPEC).await
    }

    async fn differences(&self, reader: &Reader, progress: Progress<'_>) -> Result<Differences> {
        check::differences::<M>(&self.pool, reader, progress).await
    }
}
