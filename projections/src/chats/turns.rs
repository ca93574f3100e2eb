//! A chat's turns, decrypted.

use plaza_domain::chat::{Call, Fallback, Question, Reply, ToolUse};
use plaza_domain::time::Time;
use plaza_domain::{ChatId, Encrypted, MessageId};
use plaza_eventsourcing::{Result, Timed};
use plaza_identity::Key;
use uuid::Uuid;

use super::Chats;
use crate::Seen;

#[derive(Debug, sqlx::FromRow)]
pub struct TurnRow {
    #[sqlx(try_from = "Uuid")]
    pub id: MessageId,
    pub chat_id: Uuid,
    pub position: i64,
    pub created_at: Time,
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub ended_at: Option<Time>,
    pub answer_id: Option<Uuid>,
    #[sqlx(json(nullable))]
    pub fallback: Option<Fallback>,
    #[sqlx(json)]
    question: Encrypted,
    #[sqlx(json)]
    tools: Vec<ToolUse>,
    #[sqlx(json(nullable))]
    reply: Option<Encrypted>,
}

#[derive(Debug)]
pub struct TurnView {
    pub row: TurnRow,
    pub question: Question,
    pub calls: Vec<(ToolUse, Call)>,
    /// `None` while the turn is running, and if the turn was stopped.
    pub reply: Option<Reply>,
}

/// Selects turns by their positions.
#[derive(Clone, Copy, Debug)]
pub enum Turns {
    /// The turns at or after this position, oldest first.
    From(i64),
    /// The turns at or before this position, newest first.
    Through(i64),
}

impl Chats {
    /// Returns the turns of one chat of the key's owner, or of all their chats if `chat` is `None`.
    pub async fn turns(
        &self,
        seen: Seen,
        key: &Key,
        chat: Option<ChatId>,
        which: Turns,
        limit: i64,
    ) -> Result<Vec<TurnView>> {
        let (range, position) = match which {
            Turns::From(position) => ("position >= $3 ORDER BY position", position),
            Turns::Through(position) => ("position <= $3 ORDER BY position DESC", position),
        };
        let of = if chat.is_some() { "chat_id = $2" } else { "true" };
        let select = format!("SELECT * FROM chat_turns WHERE user_id = $1 AND {of} AND {range} LIMIT $4");
        let query = || sqlx::query_as(&select).bind(key.id.0).bind(chat.map(Uuid::from)).bind(position).bind(limit);
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        rows.into_iter().map(|row| open(key, row)).collect()
    }

    pub async fn turn(&self, seen: Seen, key: &Key, chat: ChatId, id: MessageId) -> Result<Option<TurnView>> {
        let select = "SELECT * FROM chat_turns WHERE id = $1 AND chat_id = $2 AND user_id = $3";
        let query = || sqlx::query_as(select).bind(id.0).bind(chat.0).bind(key.id.0);
        self.model
            .select(seen, |pool| query().fetch_optional(pool).timed())
            .await?
            .map(|row| open(key, row))
            .transpose()
    }
}

fn open(key: &Key, mut row: TurnRow) -> Result<TurnView> {
    let calls =
        std::mem::take(&mut row.tools).into_iter().map(|tool| key.decrypt(row.id, &tool.call).map(|call| (tool, call)));
    Ok(TurnView {
        calls: calls.collect::<Result<_>>()?,
        question: key.decrypt(row.id, &row.question)?,
        reply: row.reply.as_ref().map(|reply| key.decrypt(row.id, reply)).transpose()?,
        row,
    })
}
