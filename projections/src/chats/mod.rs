//! Chats with the guide. Every query for a chat takes a user's encryption key, and finds only that user's data.

mod news;
mod projection;
mod turns;

use std::sync::Arc;

use plaza_domain::chat::Question;
use plaza_domain::time::{Day, Time};
use plaza_domain::{ChatId, Encrypted, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Timed};
use plaza_identity::Key;
use sqlx::types::Json;
use uuid::Uuid;

pub use turns::{TurnView, Turns};

use crate::waiters::Waiters;
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen, Stores, people, search};

const SELECT: &str = "SELECT chats.*, question FROM chats LEFT JOIN chat_turns turn ON turn.id = first_turn
                      WHERE chats.user_id = $1";

#[derive(sqlx::FromRow)]
pub struct ChatRow {
    pub id: Uuid,
    position: i64,
    pub created_at: Time,
    pub updated_at: Time,
    /// The position of the last turn that the chat's summary covers.
    pub summarised: i64,
    title: Option<Json<Encrypted>>,
    summary: Option<Json<Encrypted>>,
    first_turn: Option<Uuid>,
    question: Option<Json<Encrypted>>,
}

pub struct ChatView {
    pub row: ChatRow,
    /// The title that the user gave the chat, or else the start of its first message.
    pub title: Option<String>,
    pub summary: Option<String>,
}

impl ChatView {
    /// Returns the version that an edit may require.
    pub fn edit_version(&self) -> i64 {
        plaza_domain::version::of(&self.row.title)
    }
}

pub struct PreferenceView {
    pub id: Uuid,
    position: i64,
    pub created_at: Time,
    pub text: String,
}

#[derive(Clone)]
pub struct Chats {
    pool: Pool,
    pub model: Arc<ReadModel>,
    pub waiters: Waiters,
}

/// A person's chats with the guide.
pub const OWN_CHATS: PersonalData =
    PersonalData { model: |models| &models.chats().model, select: "SELECT id FROM chats WHERE user_id = $1" };
/// What the guide remembers of a person.
pub const OWN_PREFERENCES: PersonalData = PersonalData {
    model: |models| &models.chats().model,
    select: "SELECT id FROM preferences WHERE user_id = $1 AND text IS NOT NULL",
};

impl ReadModels {
    pub fn chats(&self) -> &Chats {
        self.shared(Chats::new)
    }
}

impl Chats {
    pub(crate) fn new(stores: &Stores) -> Self {
        Self { pool: stores.pool.clone(), model: stores.in_postgres::<Self>(), waiters: Waiters::default() }
    }

    /// Returns a user's encryption key, or `None` if the account was deleted.
    pub async fn key(&self, user: UserId) -> Result<Option<Key>> {
        Ok(people::keys(&self.pool, vec![user.0]).await?.remove(&user.0))
    }

    pub async fn get(&self, seen: Seen, key: &Key, id: ChatId) -> Result<Option<ChatView>> {
        let select = format!("{SELECT} AND chats.id = $2");
        let query = |pool| sqlx::query_as(&select).bind(key.id.0).bind(id.0).fetch_optional(pool).timed();
        self.model.find(seen, query).await?.map(|row| open(key, row)).transpose()
    }

    /// Lists a user's chats. The chat with the latest message comes first.
    pub async fn list(&self, seen: Seen, key: &Key, page: PageRequest) -> Result<Page<ChatView>> {
        let select = format!("{SELECT} AND chats.position < $2 ORDER BY chats.position DESC LIMIT $3");
        let query = || sqlx::query_as(&select).bind(key.id.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows.into_iter().map(|row| open(key, row)).collect::<Result<_>>()?, |chat| chat.row.position))
    }

    /// Lists a user's preferences, newest first.
    pub async fn preferences(&self, seen: Seen, key: &Key, page: PageRequest) -> Result<Page<PreferenceView>> {
        let select = "SELECT id, changed, created_at, text FROM preferences
                      WHERE user_id = $1 AND text IS NOT NULL AND changed < $2 ORDER BY changed DESC LIMIT $3";
        let query = || sqlx::query_as(select).bind(key.id.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows: Vec<(Uuid, _, _, Json<Encrypted>)> =
            self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        let opened = rows.into_iter().map(|(id, position, created_at, text)| {
            Ok(PreferenceView { id, position, created_at, text: key.decrypt(id, &text)? })
        });
        Ok(page.page(opened.collect::<Result<_>>()?, |preference| preference.position))
    }

    pub async fn tokens_used(&self, seen: Seen, user: UserId, day: Day) -> Result<u64> {
        let select = "SELECT tokens FROM chat_usage WHERE user_id = $1 AND day >= $2";
        let query = |pool| sqlx::query_scalar::<_, i64>(select).bind(user.0).bind(day).fetch_optional(pool).timed();
        Ok(self.model.select(seen, query).await?.unwrap_or(0).unsigned_abs())
    }
}

fn open(key: &Key, row: ChatRow) -> Result<ChatView> {
    let [title, summary] =
        [&row.title, &row.summary].map(|text| text.as_ref().map(|text| key.decrypt(row.id, text)).transpose());
    let first =
        row.first_turn.zip(row.question.as_ref()).map(|(id, text)| key.decrypt::<Question>(id, text)).transpose()?;
    Ok(ChatView { title: title?.or_else(|| Some(search::opening(&first?.text))), summary: summary?, row })
}
