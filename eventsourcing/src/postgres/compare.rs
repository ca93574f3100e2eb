//! Finds differences inside the database, so that even very many of them need little memory in this process.

use serde_json::{Map, Value};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::{Differences, Result, Timed, shortened};

type Row = Option<Json<Map<String, Value>>>;

/// Compares the table `stored` with the temporary table `name`. Rows are matched by the temporary table's primary key.
pub async fn differences(connection: &mut PgConnection, stored: &str, name: &str) -> Result<Differences> {
    let key = sqlx::query_scalar(
        "SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
         WHERE indrelid = ('pg_temp.' || $1)::regclass AND indisprimary ORDER BY attnum",
    );
    let key: Vec<String> = key.bind(name).fetch_all(&mut *connection).timed().await?;
    let select = format!(
        r#"SELECT to_jsonb(stored), to_jsonb(fresh), count(*) OVER ()
           FROM {stored} stored FULL JOIN pg_temp.{name} fresh USING ("{}")
           WHERE stored::text IS DISTINCT FROM fresh::text LIMIT {}"#,
        key.join(r#"", ""#),
        Differences::MAX_NAMED,
    );
    let rows: Vec<(Row, Row, i64)> = sqlx::query_as(&select).fetch_all(connection).patiently().await?;
    Ok(Differences {
        count: rows.first().map_or(0, |(.., count)| *count as u64),
        named: rows.iter().map(|(stored, fresh, _)| describe(name, &key, stored, fresh)).collect(),
    })
}

/// Runs a query that returns one text column, with a row for each difference. The query gets `position` as `$1`.
pub async fn select_differences(connection: &mut PgConnection, select: &str, position: i64) -> Result<Differences> {
    let counted = format!("SELECT *, count(*) OVER () FROM ({select}\n) found LIMIT {}", Differences::MAX_NAMED);
    let rows: Vec<(String, i64)> = sqlx::query_as(&counted).bind(position).fetch_all(connection).patiently().await?;
    let count = rows.first().map_or(0, |(_, count)| *count as u64);
    Ok(Differences { count, named: rows.into_iter().map(|(named, _)| named).collect() })
}

fn describe(table: &str, key: &[String], stored: &Row, fresh: &Row) -> String {
    let column = |row: &Row, name: &str| row.as_ref().and_then(|row| row.get(name)).cloned().unwrap_or_default();
    let either = if fresh.is_some() { fresh } else { stored };
    let key = key.iter().map(|name| format!("{name} {}", shortened(column(either, name)))).collect::<Vec<_>>();
    let what = match (stored, fresh) {
        (None, _) => "is missing".to_owned(),
        (_, None) => "is not in the log".to_owned(),
        (_, Some(columns)) => {
            let changed = columns.iter().filter(|(name, value)| column(stored, name) != **value);
            let changed = changed.map(|(name, value)| {
                format!("{name} {} instead of {}", shortened(column(stored, name)), shortened(value))
            });
            format!("has {}", changed.collect::<Vec<_>>().join(", and "))
        }
    };
    format!("the row of {table} with {} {what}", key.join(", "))
}
