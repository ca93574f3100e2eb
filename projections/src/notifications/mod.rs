//! Notifications: stored as facts, and worded when they are read.

mod fact;
mod groups;
mod live;
mod projection;
mod wording;

use std::sync::Arc;

use plaza_domain::time::Time;
use plaza_domain::{NotificationId, UserId};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Site, Timed};
use uuid::Uuid;

pub use fact::{Crowd, Fact};
pub use live::{Listener, MAX_LISTENERS_PER_USER, News};

use crate::follows::Follows;
use crate::people::Person;
use crate::{Page, PageRequest, ReadModels, Seen, Stores, column};

const SELECT: &str = include_str!("select.sql");

#[derive(sqlx::FromRow)]
pub struct NotificationView {
    /// The id is derived when the notification is read, and is not stored.
    #[sqlx(skip)]
    pub id: Uuid,
    /// The position of the event that the notification is about.
    pub position: i64,
    pub created_at: Time,
    /// A challenge, a voucher, a place, a post, or the user who is followed.
    pub subject_id: Uuid,
    /// A voucher's title at the time of the purchase, or a challenge's current title.
    pub title: String,
    starts_at: Option<Time>,
    /// For a paid order, the start of the validity that it was bought with.
    valid_from: Option<Time>,
    #[sqlx(json)]
    pub fact: Fact,
    pub is_read: bool,
    /// The first people of a grouped notification, without those whom the user may not see.
    #[sqlx(skip)]
    pub people: Vec<Arc<Person>>,
}

#[derive(Clone)]
pub struct Notifications {
    site: Site,
    follows: Follows,
    log: Log,
    listeners: Arc<live::Listeners>,
    pub model: Arc<ReadModel>,
}

impl ReadModels {
    pub fn notifications(&self) -> &Notifications {
        self.shared(|stores| Notifications::new(stores, self.follows().clone()))
    }
}

impl Notifications {
    pub(crate) fn new(stores: &Stores, follows: Follows) -> Self {
        let Stores { site, log, .. } = stores.clone();
        let model = stores.in_postgres::<Self>();
        Self { site, follows, log, listeners: Arc::default(), model }
    }

    /// Lists a user's notifications, newest first.
    pub async fn list(
        &self,
        seen: Seen,
        user: UserId,
        only_unread: bool,
        page: PageRequest,
    ) -> Result<Page<NotificationView>> {
        let filter = if only_unread { "AND NOT is_read" } else { "" };
        let rest = format!("{filter} AND position < $2 ORDER BY position DESC");
        let rows = self.select(seen, user, &rest, page.after.unwrap_or(i64::MAX), page.rows()).await?;
        Ok(page.page(rows, |row| row.position))
    }

    /// Returns a user's notification of the event at a position.
    pub async fn at(&self, user: UserId, position: i64) -> Result<Option<NotificationView>> {
        Ok(self.select(Some(position), user, "AND position = $2", position, 1).await?.pop())
    }

    pub async fn unread(&self, seen: Seen, user: UserId) -> Result<i64> {
        let count = || sqlx::query_scalar("SELECT count(*) FROM notifications WHERE user_id = $1 AND NOT is_read");
        self.model.select(seen, |pool| count().bind(user.0).fetch_one(pool).timed()).await
    }

    async fn select(
        &self,
        seen: Seen,
        user: UserId,
        rest: &str,
        position: i64,
        limit: i64,
    ) -> Result<Vec<NotificationView>> {
        let select = format!("{SELECT} WHERE user_id = $1 {rest} LIMIT $3");
        let query = |pool| sqlx::query_as(&select).bind(user.0).bind(position).bind(limit).fetch_all(pool).timed();
        let mut rows: Vec<NotificationView> = self.model.select(seen, query).await?;
        let digest = self.site.digests(NotificationId::ENCRYPTION_PURPOSE);
        let named = |row: &NotificationView| row.fact.crowd().into_iter().flat_map(|crowd| crowd.first).flatten();
        let people = self.follows.people(seen, Some(user), &column(rows.iter().flat_map(named), Uuid::from)).await?;
        for row in &mut rows {
            row.id = NotificationId::new(user, row.created_at, row.position, digest).0;
            row.people = named(row).filter_map(|id| people.iter().find(|person| person.id == id).cloned()).collect();
        }
        Ok(rows)
    }
}
