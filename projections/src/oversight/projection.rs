//! The word list, held texts, and the record of who looked at personal data, in Postgres.

use async_trait::async_trait;
use plaza_domain::data_view::{DataView, DataViewEvent};
use plaza_domain::hold::{Hold, HoldEvent};
use plaza_domain::word_list::{WordList, WordListEvent};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, events_of};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::column;

events_of!(Subscribed: DataView, Hold, WordList);

pub(super) struct Tables;

#[async_trait]
impl PostgresModel for Tables {
    const SPEC: Spec = Spec { name: "oversight", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["listed_words", "holds", "data_views"];
    const SCHEMA: &'static str = include_str!("schema.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        for recorded in events {
            let Recorded { position, recorded_at, .. } = **recorded;
            let write = match Subscribed::of(&recorded.event) {
                Subscribed::WordList(_, WordListEvent::WordsListed { words, action }) => sqlx::query(
                    "INSERT INTO listed_words SELECT DISTINCT unnest($1::text[]), $2 ON CONFLICT (word) DO UPDATE SET action = $2",
                )
                .bind(words)
                .bind(<&str>::from(action)),
                Subscribed::WordList(_, WordListEvent::WordsUnlisted { words }) => {
                    sqlx::query("DELETE FROM listed_words WHERE word = ANY ($1)").bind(words)
                }
                Subscribed::Hold(id, HoldEvent::HoldOpened { version, held }) => sqlx::query(
                    "INSERT INTO holds VALUES ($1, $2, $3, $4, $5, $6)
                     ON CONFLICT (id) DO UPDATE SET position = $2, created_at = $3, version = $4, held = $6",
                )
                .bind(id)
                .bind(position)
                .bind(recorded_at)
                .bind(i64::from(*version))
                .bind(held.user_id.0)
                .bind(Json(held)),
                Subscribed::Hold(id, _) => sqlx::query("DELETE FROM holds WHERE id = $1").bind(id),
                Subscribed::DataView(_, DataViewEvent::PersonalDataViewed(viewed)) => {
                    sqlx::query("INSERT INTO data_views SELECT DISTINCT unnest($1::uuid[]), $2, $3, $4, $5")
                        .bind(column(&viewed.user_ids, |id| id.0))
                        .bind(position)
                        .bind(recorded_at)
                        .bind(viewed.viewer_id.0)
                        .bind(<&str>::from(viewed.shown))
                }
                _ => continue,
            };
            write.execute(&mut *connection).await?;
        }
        Ok(())
    }
}
