//! Rebuilding the orders from a million of their events.

mod stock_view;

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use sqlx::{Executor, PgConnection};

use crate::process::measure;
use crate::report::{median, mib, verdict};
use crate::rig::Rig;

const ORDER_EVENTS: i32 = 1_000_000;
const TARGET: f64 = 30.0;
const ROWS: [&str; 4] = [
    "cqrs-es's replay into a postgres-es view",
    "… with `synchronous_commit` off",
    "`plaza replay orders`",
    "`COPY` of the finished rows, and their indexes",
];
const WHOLE_LOG: [&[&str]; 5] = [
    &["verify"],
    &["backup", "bench.backup"],
    &["restore", "--replace", "bench.backup"],
    &["events", "export", "bench.jsonl"],
    &["events", "import", "bench.jsonl"],
];

pub async fn run(rig: &Rig, rounds: u32) -> Result<()> {
    rig.crowd(1).await?;
    let mut database = write_log(rig, ORDER_EVENTS).await?;
    let mut measured = Vec::new();
    for round in 1..=rounds {
        let url = rig.urls().database;
        let stock = stock_view::rate(&url, "on").await?;
        let unsynced = stock_view::rate(&url, "off").await?;
        database.execute("CHECKPOINT").await?;
        let (elapsed, _) = measure(rig.cli(&["replay", "orders"]))?;
        let [plaza, copy] =
            [elapsed.as_secs_f64(), copy_secs(&mut database).await?].map(|secs| f64::from(ORDER_EVENTS) / secs);
        eprintln!("Round {round} of {rounds}: {:.0?}", [stock, unsynced, plaza, copy]);
        measured.push([stock, unsynced, plaza, copy]);
    }
    println!("\n| 1,000,000 events of orders | Events a second | Ratio | By round |\n|---|--:|--:|---|");
    let ratios = |row: usize| measured.iter().map(|round| round[row] / round[0]).collect::<Vec<f64>>();
    for (row, name) in ROWS.iter().enumerate() {
        let rate = median(measured.iter().map(|round| round[row]).collect()).unwrap_or_default();
        println!("| {name} | {rate:.0} | {:.1} | {:.1?} |", median(ratios(row)).unwrap_or_default(), ratios(row));
    }
    println!("Target {TARGET}: {}", verdict(median(ratios(2)).is_some_and(|ratio| ratio >= TARGET)));

    let large = costs(rig).await?;
    write_log(rig, ORDER_EVENTS / 10).await?;
    println!("\n| Command | A tenth: s | Peak MiB | All: s | Peak MiB |\n|---|--:|--:|--:|--:|");
    for ((name, small), (_, large)) in costs(rig).await?.into_iter().zip(large) {
        println!("| `{name}` | {small} | {large} |");
    }
    Ok(())
}

pub async fn write_log(rig: &Rig, order_events: i32) -> Result<PgConnection> {
    eprintln!("Writing a log with {order_events} events of orders");
    let mut database = rig.reset().await?;
    database.execute("SET work_mem = '512MB'").await?;
    sqlx::query(include_str!("log.sql")).bind(order_events / 5 * 2).execute(&mut database).await?;
    database.execute("VACUUM ANALYZE").await?;
    let written = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM events WHERE aggregate_type = 'order'");
    ensure!(written.fetch_one(&mut database).await? == i64::from(order_events), "the log has another length");
    measure(rig.cli(&["replay", "--all"]))?;
    Ok(database)
}

/// The time and memory of each command that goes through the whole log. `verify` also checks the rebuilt rows.
async fn costs(rig: &Rig) -> Result<Vec<(String, String)>> {
    let mut costs = Vec::new();
    for arguments in [&["replay", "orders"][..]].into_iter().chain(WHOLE_LOG) {
        if arguments.contains(&"import") {
            rig.reset().await?;
        }
        let (elapsed, peak) = measure(rig.cli(arguments))?;
        let words: Vec<&str> = arguments.iter().copied().filter(|word| !word.contains(['-', '.'])).collect();
        costs.push((words.join(" "), format!("{:.1} | {}", elapsed.as_secs_f64(), mib(peak))));
    }
    Ok(costs)
}

/// The limit: the rows are ready in memory, in Postgres's own binary form, and no event is read.
async fn copy_secs(database: &mut PgConnection) -> Result<f64> {
    let schema = include_str!("../../../projections/src/orders/schema.sql");
    let create = format!("CREATE SCHEMA copied; SET search_path = copied; {schema}; RESET search_path");
    database.execute(create.as_str()).await?;
    // COPY takes no values for generated columns.
    let stored = "SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
                  WHERE attrelid = 'copied.orders'::regclass AND attnum > 0 AND attgenerated = ''";
    let columns: String = sqlx::query_scalar(stored).fetch_one(&mut *database).await?;
    let export = format!("COPY (SELECT {columns} FROM orders ORDER BY position) TO STDOUT (FORMAT binary)");
    let rows: Vec<u8> = database.copy_out_raw(&export).await?.map_ok(|chunk| chunk.to_vec()).try_concat().await?;
    database.execute("SET search_path = copied; SET maintenance_work_mem = '128MB'").await?;
    database.execute("CHECKPOINT").await?;
    let started = Instant::now();
    let mut copy = database.copy_in_raw("COPY orders FROM STDIN (FORMAT binary)").await?;
    copy.send(rows).await?;
    copy.finish().await?;
    database.execute(include_str!("../../../projections/src/orders/indexes.sql")).await?;
    let secs = started.elapsed().as_secs_f64();
    database.execute("RESET search_path; DROP SCHEMA copied CASCADE").await?;
    Ok(secs)
}
