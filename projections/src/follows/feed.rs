//! The ids of the posts in a feed. They come from the reader's inbox in Redis as far as the inbox reaches, and
//! otherwise from Postgres.
//!
//! Each post is either pushed to the inboxes of its author's followers, or put in an outbox from which the followers
//! pull it. The choice is made for each post, so nothing has to move when an author crosses the threshold. When a
//! reader follows or unfollows someone, the inbox is deleted, and the next read fills it again.

use plaza_domain::UserId;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::RedisCommands;
use plaza_eventsourcing::{Error, Result, Timed};
use uuid::Uuid;

use super::Follows;
use crate::{FeedSettings, Seen, column};

impl FeedSettings {
    pub(super) fn lua(&self) -> String {
        let Self { pull_from, inbox_posts, active_secs } = self;
        let commands = include_str!("commands.lua");
        format!("local PULL_FROM, INBOX_POSTS, ACTIVE_SECS = {pull_from}, {inbox_posts}, {active_secs}\n{commands}")
    }
}

/// A post in a list.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub(crate) struct Listed {
    pub id: Uuid,
    pub position: i64,
    #[sqlx(default)]
    pub heat: f64,
    /// Whether the reader of the list likes the post.
    pub liked: bool,
}

/// The result of reading an inbox. A variant without a page holds the position that Postgres must have reached before
/// it is asked instead.
enum Inbox {
    Page(Vec<Listed>),
    Older(Seen),
    Unfilled(i64),
}

impl Follows {
    /// Returns the posts of a reader's feed before a position. Some of the posts may have been deleted or hidden.
    pub(crate) async fn feed(&self, seen: Seen, reader: UserId, before: i64, count: i64) -> Result<Vec<Listed>> {
        let rows = |seen, count| self.stores.fallback.select(seen, move |pool| rows(pool, reader, before, count));
        let without_redis = || async { Ok(Inbox::Page(self::rows(&self.pool, reader, before, count).await?)) };
        let inbox = self.stores.read(seen, || self.inbox(reader, before, count), without_redis).await?;
        match inbox {
            Inbox::Page(page) => Ok(page),
            Inbox::Older(at) => rows(at, count).await,
            Inbox::Unfilled(at) => {
                let asked = count.max(self.settings.inbox_posts.into());
                let mut all = rows(Some(at), asked).await?;
                let floor = all.get(asked as usize - 1).map_or(1, |last| last.position);
                let mut fill = RedisCommands::default();
                let posts = column(&all, |post| (post.position, format!("{}{}", post.id.simple(), post.position)));
                fill.push("FILL", "", (reader.0.simple().to_string(), at, floor, posts));
                // If this fails, the next read tries again.
                let _ = self.sets.read::<i64>(fill).await;
                all.truncate(count as usize);
                Ok(all)
            }
        }
    }

    async fn inbox(&self, reader: UserId, before: i64, count: i64) -> Result<(i64, Inbox)> {
        let mut read = RedisCommands::default();
        read.push("FEED", "", (reader.0.simple().to_string(), before, count, before == i64::MAX));
        let (at, mut answers) = self.sets.read::<Vec<String>>(read).await?;
        let damaged = || Error::Unusable("an inbox is damaged; replay follows".into());
        let [kind, posts, likes] = answers.pop().and_then(|answer| answer.try_into().ok()).ok_or_else(damaged)?;
        let page = posts.split_terminator(' ').zip(likes.chars()).map(|(post, liked)| {
            let (id, position) = post.split_at_checked(uuid::fmt::Simple::LENGTH)?;
            Some(Listed { id: id.parse().ok()?, position: position.parse().ok()?, heat: 0.0, liked: liked == '1' })
        });
        let inbox = match kind.as_str() {
            "page" => Inbox::Page(page.collect::<Option<_>>().ok_or_else(damaged)?),
            "unfilled" => Inbox::Unfilled(at),
            _ => Inbox::Older(Some(at)),
        };
        self.reads[usize::from(kind != "page")].increment(1);
        Ok((at, inbox))
    }
}

async fn rows(pool: &Pool, reader: UserId, before: i64, count: i64) -> Result<Vec<Listed>> {
    sqlx::query_as(include_str!("feed.sql")).bind(reader.0).bind(before).bind(count).fetch_all(pool).timed().await
}
