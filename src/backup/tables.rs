//! Which tables a backup holds. Each table declares this in the SQL comment that its migration gives it.

use std::fmt;

use plaza_eventsourcing::{Result, Timed};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

pub(super) const BACKED_UP: &str = "plaza: backed up";
pub(super) const EMPTIED: &str = "plaza: emptied by a restore";

#[derive(Debug, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub(super) struct Table {
    pub table: String,
    columns: Vec<String>,
}

/// Returns the current schema's tables that have this comment. Each table comes after the tables that it refers to.
pub(super) async fn with_comment(connection: &mut PgConnection, comment: &str) -> Result<Vec<Table>> {
    sqlx::query_as(include_str!("tables.sql")).bind(comment).fetch_all(connection).timed().await
}

pub(super) fn names(tables: &[Table]) -> String {
    tables.iter().map(Table::name).collect::<Vec<_>>().join(", ")
}

impl Table {
    pub fn name(&self) -> String {
        quoted(&self.table)
    }

    pub fn columns(&self) -> String {
        self.columns.iter().map(|column| quoted(column)).collect::<Vec<_>>().join(", ")
    }
}

/// Writes the table's name and columns in the form that `COPY` and `INSERT` take.
impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.name(), self.columns())
    }
}

fn quoted(name: &str) -> String {
    format!(r#""{}""#, name.replace('"', r#""""#))
}
