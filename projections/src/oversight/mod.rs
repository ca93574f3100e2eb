//! What the site's staff have to judge, and what they have looked at.

mod projection;
mod timeline;

use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_domain::hold::{Held, Subject};
use plaza_domain::time::Time;
use plaza_domain::{PostId, UserId};
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

pub use timeline::TimelineEntry;

use crate::people::Person;
use crate::posts::{PostView, Posts};
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen};

/// A person's texts that wait for a moderator.
pub const OWN_HOLDS: PersonalData =
    PersonalData { model: |models| &models.oversight().model, select: "SELECT id FROM holds WHERE user_id = $1" };

pub struct Oversight {
    pub model: Arc<ReadModel>,
    posts: Posts,
}

#[derive(sqlx::FromRow)]
pub struct ListedWord {
    pub word: String,
    pub action: String,
}

#[derive(sqlx::FromRow)]
pub struct HoldRow {
    pub id: Uuid,
    position: i64,
    pub created_at: Time,
    pub version: i64,
    #[sqlx(json)]
    pub held: Held,
}

pub struct HoldView {
    pub row: HoldRow,
    pub author: Arc<Person>,
    pub text: Option<String>,
    pub post: Option<PostView>,
}

#[derive(sqlx::FromRow)]
pub struct DataViewRow {
    pub user_id: Uuid,
    position: i64,
    pub created_at: Time,
    pub viewer_id: Uuid,
    pub shown: String,
}

impl ReadModels {
    pub fn oversight(&self) -> &Oversight {
        self.shared(|stores| Oversight {
            model: stores.in_postgres::<projection::Tables>(),
            posts: self.posts().clone(),
        })
    }
}

impl Oversight {
    /// Lists the words that contain a text, in the order of their characters' codes.
    pub async fn words(
        &self,
        seen: Seen,
        containing: &str,
        page: PageRequest<String>,
    ) -> Result<Page<ListedWord, String>> {
        let select = "SELECT * FROM listed_words WHERE strpos(word, $1) > 0 AND word > $2 ORDER BY word LIMIT $3";
        let after = page.after.as_deref().unwrap_or_default().replace('\0', "");
        let query = || sqlx::query_as(select).bind(containing.to_lowercase()).bind(&after).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &ListedWord| row.word.clone()))
    }

    /// Lists the texts that wait, of one author or of all. The one that has waited longest comes first.
    pub async fn holds(&self, seen: Seen, author: Option<UserId>, page: PageRequest) -> Result<Page<HoldView>> {
        let select =
            "SELECT * FROM holds WHERE ($1::uuid IS NULL OR user_id = $1) AND position > $2 ORDER BY position LIMIT $3";
        let query =
            || sqlx::query_as(select).bind(author.map(Uuid::from)).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        let Page { items, next } = page.page(rows, |row: &HoldRow| row.position);
        let opened = try_join_all(items.into_iter().map(|row| self.open(seen, row))).await?;
        Ok(Page { items: opened.into_iter().flatten().collect(), next })
    }

    /// Returns `None` if the author's account has been deleted.
    async fn open(&self, seen: Seen, row: HoldRow) -> Result<Option<HoldView>> {
        let seen = seen.max(Some(row.position));
        let Some(author) = self.posts.people.get(seen, row.held.user_id).await? else { return Ok(None) };
        let text =
            author.key.as_ref().zip(row.held.text.as_ref()).map(|(key, text)| key.decrypt(row.id, text)).transpose()?;
        let post = if row.held.subject == Subject::Post { self.posts.open(seen, PostId(row.id)).await? } else { None };
        Ok(Some(HoldView { row, author, text, post }))
    }

    /// Lists who looked at whose personal data, newest first.
    pub async fn data_views(
        &self,
        seen: Seen,
        user: Option<UserId>,
        viewer: Option<UserId>,
        page: PageRequest<(i64, Uuid)>,
    ) -> Result<Page<DataViewRow, (i64, Uuid)>> {
        let select =
            "SELECT * FROM data_views WHERE ($1::uuid IS NULL OR user_id = $1) AND ($2::uuid IS NULL OR viewer_id = $2)
                      AND (position, user_id) < ($3, $4) ORDER BY position DESC, user_id DESC LIMIT $5";
        let (position, last_user) = page.after.unwrap_or((i64::MAX, Uuid::max()));
        let query = || {
            sqlx::query_as(select)
                .bind(user.map(Uuid::from))
                .bind(viewer.map(Uuid::from))
                .bind(position)
                .bind(last_user)
        };
        let rows = self.model.select(seen, |pool| query().bind(page.rows()).fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &DataViewRow| (row.position, row.user_id)))
    }
}
