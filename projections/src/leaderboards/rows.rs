//! The fallback of the boards in Postgres, for when Redis is down. Here, finding a rank takes time in proportion to the
//! number of members ahead.

use async_trait::async_trait;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::scoring::{AGGREGATES, Board, scored};
use super::standing::Standing;
use super::{Entry, ranked};
use crate::column;

#[derive(Clone)]
pub(super) struct Rows(pub Pool);

impl Rows {
    pub async fn range(&self, board: Board, first: i64, count: i64) -> Result<Vec<Entry>> {
        let select =
            sqlx::query_as("SELECT id, score FROM scores WHERE board = $1 ORDER BY -score, since OFFSET $2 LIMIT $3");
        Ok(ranked(first, select.bind(board.to_string()).bind(first).bind(count).fetch_all(&self.0).timed().await?))
    }

    pub async fn around(&self, board: Board, id: Uuid, count: i64) -> Result<Vec<Entry>> {
        let select = sqlx::query_as(include_str!("around.sql")).bind(board.to_string()).bind(id).bind(count);
        let rows: Vec<(i64, Uuid, i64)> = select.fetch_all(&self.0).timed().await?;
        let first = rows.first().map_or(0, |(first, ..)| *first);
        Ok(ranked(first, rows.into_iter().map(|(_, id, score)| (id, score)).collect()))
    }
}

#[async_trait]
impl PostgresModel for Rows {
    const SPEC: Spec = Spec { name: "scores", version: 1, aggregates: AGGREGATES };
    const TABLES: &'static [&'static str] = &["scores"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS scores_in_order ON scores (board, (-score), since)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let scored = scored(events);
        let members = || scored.iter().flat_map(|(board, members)| members.iter().map(move |member| (board, member)));
        let (boards, ids): (Vec<String>, Vec<Uuid>) =
            members().map(|(board, (id, _))| (board.to_string(), *id)).unzip();
        if ids.is_empty() {
            return Ok(());
        }
        let read = sqlx::query_scalar(
            "SELECT (SELECT standing FROM scores WHERE (board, id) = (asked.board, asked.id))
             FROM unnest($1::text[], $2::uuid[]) WITH ORDINALITY AS asked (board, id, number) ORDER BY number",
        );
        let before: Vec<Option<String>> = read.bind(&boards).bind(&ids).fetch_all(&mut *connection).await?;
        let after = members().zip(before).map(|((_, (_, steps)), before)| {
            Ok(steps.after(before.as_deref().map_or(Ok(Standing::default()), Standing::parse)?))
        });
        let after = after.collect::<Result<Vec<_>>>()?;
        sqlx::query(include_str!("apply.sql"))
            .bind(boards)
            .bind(ids)
            .bind(column(&after, |standing| Some(standing.top()?.0)))
            .bind(column(&after, |standing| Some(standing.top()?.1)))
            .bind(column(&after, Standing::to_string))
            .execute(connection)
            .await?;
        Ok(())
    }
}
