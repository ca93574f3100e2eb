//! The table of vectors. It is searched with pgvector if the database has that extension.

use std::collections::HashMap;
use std::sync::Arc;

use plaza_eventsourcing::postgres::{Pool, Transaction};
use plaza_eventsourcing::{Result, Timed};
use plaza_projections::passages::Kind;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::fusion::{CANDIDATES, Scores};
use crate::embedding::Vector;

/// pgvector cannot index vectors with more dimensions. It compares such vectors one by one.
const MAX_INDEXED_DIMENSIONS: usize = 2000;

#[derive(Clone)]
pub(super) struct Vectors {
    pub pool: Pool,
    pub model: Uuid,
    pub has_pgvector: Arc<OnceCell<bool>>,
}

#[derive(sqlx::FromRow)]
pub(super) struct Stored {
    pub number: i64,
    pub id: Uuid,
    pub part: i32,
    pub passage: i32,
    pub vector: Vector,
}

/// One text to embed.
pub(super) struct Part<'a> {
    pub id: Uuid,
    pub changed: i64,
    pub part: i32,
    pub passage: i32,
    pub subject: Option<Uuid>,
    pub owner: Option<Uuid>,
    pub content: Uuid,
    pub text: &'a str,
}

impl Vectors {
    /// Tells whether pgvector is available. The first call decides this, and creates the extension if the server has it
    /// and the database role is allowed to.
    pub async fn has_pgvector(&self) -> Result<bool> {
        let look = async {
            let added = sqlx::query("CREATE EXTENSION IF NOT EXISTS vector").execute(&self.pool).timed().await;
            added.err().filter(plaza_eventsourcing::Error::is_temporary).map_or(Ok(()), Err)?;
            sqlx::query_scalar("SELECT to_regtype('vector') IS NOT NULL").fetch_one(&self.pool).timed().await
        };
        self.has_pgvector.get_or_try_init(|| look).await.copied()
    }

    pub async fn last_number(&self, kind: Kind) -> Result<i64> {
        let select = sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM vectors WHERE model = $1 AND kind = $2");
        select.bind(self.model).bind(kind.name()).fetch_one(&self.pool).timed().await
    }

    /// Returns a page of the vectors whose numbers are above `after` and at most `last`.
    pub async fn between(&self, kind: Kind, after: i64, last: i64) -> Result<Vec<Stored>> {
        let select = "SELECT * FROM vectors WHERE model = $1 AND kind = $2 AND number > $3 AND number <= $4 ORDER BY number LIMIT 1000";
        sqlx::query_as(select)
            .bind(self.model)
            .bind(kind.name())
            .bind(after)
            .bind(last)
            .fetch_all(&self.pool)
            .timed()
            .await
    }

    pub async fn of_subject(&self, kind: Kind, subject: Uuid) -> Result<Vec<Stored>> {
        let select =
            sqlx::query_as("SELECT * FROM vectors WHERE model = $1 AND kind = $2 AND subject = $3 ORDER BY number");
        select.bind(self.model).bind(kind.name()).bind(subject).fetch_all(&self.pool).timed().await
    }

    /// For each of these items that has vectors, returns the position of the item's last change and the hashes of the
    /// embedded texts.
    pub async fn kept(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, (i64, Vec<Uuid>)>> {
        let select = "SELECT id, max(changed), array_agg(content ORDER BY part) FROM vectors WHERE model = $1 AND id = ANY ($2) GROUP BY id";
        let rows = sqlx::query_as(select).bind(self.model).bind(ids).fetch_all(&self.pool).timed().await?;
        Ok(rows.into_iter().map(|(id, changed, contents)| (id, (changed, contents))).collect())
    }

    pub async fn by_content(&self, contents: &[Uuid]) -> Result<HashMap<Uuid, Vector>> {
        let select = "SELECT wanted, vector FROM unnest($2::uuid[]) wanted,
                      LATERAL (SELECT vector FROM vectors WHERE model = $1 AND content = wanted LIMIT 1) found";
        Ok(sqlx::query_as(select)
            .bind(self.model)
            .bind(contents)
            .fetch_all(&self.pool)
            .timed()
            .await?
            .into_iter()
            .collect())
    }

    /// Deletes these items' vectors for every model, because the texts that they came from are gone.
    pub async fn remove(&self, ids: &[Uuid]) -> Result<()> {
        sqlx::query("DELETE FROM vectors WHERE id = ANY ($1)").bind(ids).execute(&self.pool).timed().await.map(drop)
    }

    /// Replaces all vectors of the items that these parts belong to. The lock makes the vectors' numbers commit in
    /// order, so that a reader who continues from a number misses none.
    pub async fn store(&self, kind: Kind, parts: &[Part<'_>], vectors: &HashMap<Uuid, Vector>) -> Result<()> {
        let mut transaction = Transaction::begin(&self.pool).await?;
        transaction.run("SET LOCAL synchronous_commit = off; SELECT take_lock(-1)").await?;
        let remove = sqlx::query("DELETE FROM vectors WHERE model = $1 AND id = ANY ($2)").bind(self.model);
        remove.bind(Vec::from_iter(parts.iter().map(|part| part.id))).execute(transaction.connection()).timed().await?;
        for Part { id, changed, part, passage, subject, owner, content, .. } in parts {
            let insert = sqlx::query(
                "INSERT INTO vectors SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10
                 WHERE $8 IS NULL OR EXISTS (SELECT FROM accounts WHERE id = $8)",
            );
            let insert =
                insert.bind(self.model).bind(id).bind(changed).bind(kind.name()).bind(part).bind(passage).bind(subject);
            insert
                .bind(owner)
                .bind(content)
                .bind(vectors.get(content))
                .execute(transaction.connection())
                .timed()
                .await?;
        }
        transaction.commit().await
    }

    /// Returns the condition of one partial index. Postgres uses the index only if a query contains the same condition.
    fn rows(&self, kind: Kind, dimensions: usize) -> String {
        format!("model = '{}' AND kind = '{}' AND cardinality(vector) = {dimensions}", self.model, kind.name())
    }

    pub async fn index(&self, kind: Kind, dimensions: usize) -> Result<()> {
        if kind == Kind::Preference || dimensions > MAX_INDEXED_DIMENSIONS || !self.has_pgvector().await? {
            return Ok(());
        }
        let rows = self.rows(kind, dimensions);
        let mut transaction = Transaction::long(&self.pool).await?;
        let name = crate::digest(&rows).simple();
        let method = format!("hnsw ((vector::vector({dimensions})) vector_ip_ops)");
        transaction
            .run(&format!("CREATE INDEX IF NOT EXISTS vectors_{name} ON vectors USING {method} WHERE {rows}"))
            .await?;
        transaction.commit().await
    }

    /// Returns the nearest vectors. The vectors of one subject are few, so they are compared one by one. The HNSW index
    /// would find the nearest vectors of all subjects, and the filter would then drop them.
    pub async fn nearest(&self, kind: Kind, asked: &[f32], subject: Option<Uuid>) -> Result<Scores> {
        let rows = self.rows(kind, asked.len());
        let dimensions = asked.len();
        let (filter, cast) = match subject {
            Some(_) => ("subject = $2", "vector".to_owned()),
            None => ("$2::uuid IS NULL", format!("vector({dimensions})")),
        };
        let select = format!(
            "SELECT id, passage, vector::{cast} <#> $1::real[]::{cast} AS distance FROM vectors WHERE {rows} AND {filter}
             ORDER BY distance LIMIT {CANDIDATES}"
        );
        let mut transaction = Transaction::begin(&self.pool).await?;
        transaction.run(&format!("SET LOCAL hnsw.ef_search = {CANDIDATES}")).await?;
        let found = sqlx::query_as::<_, (Uuid, i32, f64)>(&select).bind(asked).bind(subject);
        let found = found.fetch_all(transaction.connection()).timed().await?;
        transaction.commit().await?;
        Ok(found.into_iter().map(|(id, passage, distance)| ((id, passage as u32), -distance as f32)).collect())
    }
}
