//! Reading the log in order of position.

use futures_util::TryStreamExt;
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use super::{Checkpoint, Log, MAX_COMMIT_EVENTS, StoredEvent};
use crate::{AggregateType, Error, Result, Timed};

const PAGE_EVENTS: usize = 2 * MAX_COMMIT_EVENTS;
const PAGE_BYTES: usize = 8 << 20;
const COLUMNS: &str = "position, commit_id, recorded_at, aggregate_type, aggregate_id, sequence, event_type,
                       event_version, metadata::text, payload::text";

impl Log {
    /// Returns the checkpoint of the newest event, as read after this call began. Concurrent callers share one query.
    pub async fn head(&self) -> Result<Checkpoint> {
        let newest = sqlx::query_as("SELECT position, commit_id FROM events ORDER BY position DESC LIMIT 1");
        self.head.get(async { Ok(newest.fetch_optional(&self.pool).await?.unwrap_or_default()) }).timed().await
    }

    /// Returns the checkpoint at a position, or `None` if the position is beyond the log's head.
    pub async fn checkpoint_at(&self, position: i64) -> Result<Option<Checkpoint>> {
        if position == 0 {
            return Ok(Some(Checkpoint::default()));
        }
        let found = sqlx::query_as("SELECT position, commit_id FROM events WHERE position = $1");
        found.bind(position).fetch_optional(&self.pool).timed().await
    }

    /// Tells whether both checkpoints are part of the log's history.
    pub async fn contains(&self, checkpoints: [Checkpoint; 2]) -> Result<bool> {
        let found: Vec<Checkpoint> =
            sqlx::query_as("SELECT position, commit_id FROM events WHERE position IN ($1, $2)")
                .bind(checkpoints[0].position)
                .bind(checkpoints[1].position)
                .fetch_all(&self.pool)
                .timed()
                .await?;
        Ok(checkpoints.iter().all(|checkpoint| checkpoint.position == 0 || found.contains(checkpoint)))
    }

    /// Returns those of the checkpoints that are part of the log's history.
    pub async fn having(&self, checkpoints: &[Checkpoint]) -> Result<Vec<Checkpoint>> {
        let mut found = Vec::new();
        for chunk in checkpoints.chunks(PAGE_EVENTS) {
            let select = sqlx::query_as::<_, Checkpoint>(
                "SELECT position, commit_id FROM unnest($1::bigint[], $2::uuid[]) AS asked (position, commit_id)
                 WHERE commit_id = (SELECT commit_id FROM events WHERE position = asked.position)",
            );
            let (positions, commits): (Vec<_>, Vec<_>) = chunk.iter().map(|it| (it.position, it.commit_id)).unzip();
            found.extend(select.bind(positions).bind(commits).fetch_all(&self.pool).timed().await?);
        }
        Ok(found)
    }

    /// Returns the next page of events, which ends with a whole commit. An empty page means that `after` is the head.
    pub async fn page_after(&self, after: Checkpoint) -> Result<Vec<StoredEvent>> {
        self.page_of(None, after).await
    }

    /// Like [`Self::page_after`], but reads only the position and the commit id of events of other types of aggregate.
    pub(crate) async fn page_of(
        &self,
        aggregate_types: Option<&[AggregateType]>,
        after: Checkpoint,
    ) -> Result<Vec<StoredEvent>> {
        self.read_page(aggregate_types, after).timed().await
    }

    /// Returns the events at these positions, in any order. A position that has no event is left out.
    pub async fn events_at(&self, positions: &[i64]) -> Result<Vec<StoredEvent>> {
        let select = format!("SELECT {COLUMNS} FROM events WHERE position = ANY ($1)");
        sqlx::query(&select).bind(positions).fetch_all(&self.pool).timed().await?.into_iter().map(stored).collect()
    }

    /// Returns an aggregate's last event before a position.
    pub async fn last_before(&self, aggregate_type: &str, id: Uuid, position: i64) -> Result<Option<StoredEvent>> {
        let select = format!(
            "SELECT {COLUMNS} FROM events WHERE aggregate_type = $1 AND events.aggregate_id = $2::text AND position + 0 < $3
             ORDER BY sequence DESC LIMIT 1"
        );
        // `position + 0` makes the planner use the index of the aggregate's own events, and not the index of all
        // positions.
        let found = sqlx::query(&select).bind(aggregate_type).bind(id).bind(position).fetch_optional(&self.pool);
        found.timed().await?.map(stored).transpose()
    }

    /// Returns the first event of each of these aggregates, or the last event if `last` is set. An aggregate without
    /// events is left out.
    pub async fn ends_of(&self, aggregate_type: &str, ids: &[Uuid], last: bool) -> Result<Vec<StoredEvent>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let select = format!(
            "SELECT {COLUMNS} FROM unnest($2::uuid[]) id, LATERAL (
                 SELECT * FROM events WHERE aggregate_type = $1 AND aggregate_id = id::text ORDER BY sequence {} LIMIT 1
             ) found",
            if last { "DESC" } else { "ASC" }
        );
        sqlx::query(&select)
            .bind(aggregate_type)
            .bind(ids)
            .fetch_all(&self.pool)
            .timed()
            .await?
            .into_iter()
            .map(stored)
            .collect()
    }

    async fn read_page(
        &self,
        aggregate_types: Option<&[AggregateType]>,
        after: Checkpoint,
    ) -> Result<Vec<StoredEvent>> {
        let page = sqlx::query(include_str!("page.sql")).bind(after.position).bind(PAGE_EVENTS as i64 + 1);
        let names = aggregate_types.map(|types| Vec::from_iter(types.iter().map(|it| it.name())));
        let mut rows = page.bind(names).fetch(&self.pool);
        if after.position > 0 && rows.try_next().await?.map(stored).transpose()?.map(|e| e.checkpoint()) != Some(after)
        {
            return Err(Error::Diverged(after.position));
        }
        let mut page = Vec::<StoredEvent>::new();
        let mut bytes = 0;
        while let Some(row) = rows.try_next().await? {
            let event = stored(row)?;
            let expected = after.position + page.len() as i64 + 1;
            if event.position != expected {
                return Err(Error::Unusable(format!("the log has no event at position {expected}")));
            }
            if let Some(last) = page.last_mut().filter(|last| last.commit_id != event.commit_id) {
                last.ends_commit = true;
                if bytes >= PAGE_BYTES {
                    return Ok(page);
                }
            }
            bytes += event.payload.len();
            page.push(event);
        }
        if page.len() >= PAGE_EVENTS {
            // The limit may have cut the last commit.
            let whole = page.iter().rposition(|event| event.ends_commit);
            page.truncate(whole.ok_or_else(|| Error::Unusable("a commit has too many events".into()))? + 1);
        } else if let Some(last) = page.last_mut() {
            last.ends_commit = true;
        }
        Ok(page)
    }
}

/// The columns' types are not checked for each row, because they are those of this module's own queries.
fn stored(row: PgRow) -> Result<StoredEvent> {
    let position = row.try_get_unchecked(0)?;
    let commit_id = row.try_get_unchecked(1)?;
    let Some(aggregate_id) = row.try_get_unchecked(4)? else {
        return Ok(StoredEvent { position, commit_id, ..StoredEvent::default() });
    };
    Ok(StoredEvent {
        position,
        commit_id,
        ends_commit: false,
        recorded_at: row.try_get_unchecked(2)?,
        aggregate_type: row.try_get_unchecked(3)?,
        aggregate_id: Uuid::parse_str(aggregate_id).map_err(|error| sqlx::Error::Decode(error.into()))?,
        sequence: row.try_get_unchecked(5)?,
        event_type: row.try_get_unchecked(6)?,
        event_version: row.try_get_unchecked(7)?,
        // No consumer depends on the metadata, so damaged metadata must not stop one. `verify` reports the damage.
        metadata: serde_json::from_str(row.try_get_unchecked(8)?).unwrap_or_default(),
        payload: row.try_get_unchecked(9)?,
    })
}
