//! Chats, their turns, token use and preferences, in Postgres.

use async_trait::async_trait;
use plaza_domain::chat::Chat;
use plaza_domain::chat::ChatEvent::{self, *};
use plaza_domain::preferences::Preferences;
use plaza_domain::preferences::PreferencesEvent::{PreferenceForgotten, PreferenceNoted};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, events_of};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::types::Json;
use sqlx::{PgConnection, Postgres};
use uuid::Uuid;

use super::Chats;

events_of!(Subscribed: Chat, Preferences);

type Statement<'a> = Query<'a, Postgres, PgArguments>;

#[async_trait]
impl PostgresModel for Chats {
    const SPEC: Spec = Spec { name: "chats", version: 1, aggregates: Subscribed::AGGREGATES };
    const TABLES: &'static [&'static str] = &["chats", "chat_turns", "chat_usage", "preferences"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS chats_by_user ON chats (user_id, position);
        CREATE INDEX IF NOT EXISTS chat_turns_by_user ON chat_turns (user_id, position);
        CREATE INDEX IF NOT EXISTS preferences_by_user ON preferences (user_id, changed) WHERE text IS NOT NULL;
        CREATE INDEX IF NOT EXISTS preferences_in_order ON preferences (changed, id)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        for recorded in events {
            let statement = match Subscribed::of(&recorded.event) {
                Subscribed::Chat(id, event) => of_chat(recorded, id.0, event),
                Subscribed::Preferences(user, PreferenceNoted(noted)) => {
                    let insert = "INSERT INTO preferences VALUES ($1, $4, $2, $3, $5)";
                    statement(insert, noted.id.0, recorded).bind(user.0).bind(Json(&noted.text))
                }
                Subscribed::Preferences(_, PreferenceForgotten { id }) => {
                    statement("UPDATE preferences SET changed = $2, text = NULL WHERE id = $1", id.0, recorded)
                }
                _ => continue,
            };
            statement.execute(&mut *connection).await?;
        }
        Ok(())
    }
}

/// Starts a statement whose parameters `$1` to `$3` are an id, the event's position and the event's time.
fn statement<'a>(sql: &'a str, id: Uuid, recorded: &Recorded) -> Statement<'a> {
    sqlx::query(sql).bind(id).bind(recorded.position).bind(recorded.recorded_at)
}

fn of_chat<'a>(recorded: &Recorded, id: Uuid, event: &'a ChatEvent) -> Statement<'a> {
    let on = |id, sql| statement(sql, id, recorded);
    match event {
        ChatStarted { user_id, title } => {
            on(id, "INSERT INTO chats VALUES ($1, $4, $3, $2, $3, $5)").bind(user_id.0).bind(title.as_ref().map(Json))
        }
        ChatRenamed { title, .. } => on(id, "UPDATE chats SET title = $4 WHERE id = $1").bind(title.as_ref().map(Json)),
        ChatMessageSent { user_id, turn_id, question } => {
            let insert = "WITH turn AS (INSERT INTO chat_turns VALUES ($4, $1, $5, $2, $3, $6))
                          UPDATE chats SET position = $2, updated_at = $3, first_turn = coalesce(first_turn, $4) WHERE id = $1";
            on(id, insert).bind(turn_id.0).bind(user_id.0).bind(Json(question))
        }
        ChatToolCalled { turn_id, tool, .. } => {
            on(turn_id.0, "UPDATE chat_turns SET tools = tools || $4 WHERE id = $1").bind(Json([tool]))
        }
        ChatTokensUsed { user_id, turn_id, day, tokens } => {
            let add = "WITH turn AS (
                           UPDATE chat_turns SET input_tokens = input_tokens + $6, output_tokens = output_tokens + $7 WHERE id = $1
                       )
                       INSERT INTO chat_usage AS last VALUES ($4, $5, $6 + $7) ON CONFLICT (user_id) DO UPDATE
                       SET day = greatest(last.day, $5), tokens = $6 + $7 + CASE WHEN last.day < $5 THEN 0 ELSE last.tokens END";
            on(turn_id.0, add).bind(user_id.0).bind(day).bind(i64::from(tokens.input)).bind(i64::from(tokens.output))
        }
        ChatAnswered { turn_id, answer_id, fallback, reply, .. } => {
            let end = "UPDATE chat_turns SET ended_at = $3, answer_id = $4, fallback = $5, reply = $6 WHERE id = $1";
            on(turn_id.0, end).bind(answer_id.0).bind(fallback.map(Json)).bind(Json(reply))
        }
        ChatTurnStopped { turn_id, .. } => on(turn_id.0, "UPDATE chat_turns SET ended_at = $3 WHERE id = $1"),
        ChatSummarised { through, summary, .. } => {
            on(id, "UPDATE chats SET summarised = $4, summary = $5 WHERE id = $1").bind(through).bind(Json(summary))
        }
        ChatDeleted { .. } => {
            on(id, "WITH turns AS (DELETE FROM chat_turns WHERE chat_id = $1) DELETE FROM chats WHERE id = $1")
        }
    }
}
