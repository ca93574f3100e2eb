//! Live notifications.
//!
//! One task on each node subscribes to the log, and wakes only the listeners that an event concerns. A listener then
//! reads the read model from the position that it has reached. So a listener holds no queue, and neither a slow client
//! nor a replay causes trouble.

use std::time::Duration;

use plaza_domain::UserId;
use plaza_domain::inbox::Inbox;
use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::projection::PostgresModel;
use plaza_eventsourcing::subscription::{Selection, Subscription};
use plaza_eventsourcing::{Error, Recorded, Result, Timed, retry};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use uuid::Uuid;

use super::fact::{Recipients, announcement};
use super::{NotificationView, Notifications};
use crate::waiters::{Waiter, Waiters};

pub const MAX_LISTENERS_PER_USER: usize = 10;
/// One event can wake thousands of listeners. This limit leaves most of the pool's connections to other queries.
const READS_AT_ONCE: usize = 2;
const PER_READ: i64 = 100;
const LOOK_AT_MOST_EVERY: Duration = Duration::from_millis(10);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Listeners {
    waiters: Waiters,
    reads: Semaphore,
}

impl Default for Listeners {
    fn default() -> Self {
        Self { waiters: Waiters::default(), reads: Semaphore::new(READS_AT_ONCE) }
    }
}

pub struct Listener {
    notifications: Notifications,
    user: UserId,
    waiter: Waiter,
    /// Every notification up to this position has been delivered, or was not requested.
    position: i64,
    /// The head of the log when the listener started.
    began: i64,
    is_behind: bool,
    unread: Option<i64>,
}

pub struct News {
    /// The new notifications, oldest first.
    pub notifications: Vec<NotificationView>,
    pub unread: i64,
    /// The position from which the client can resume.
    pub position: i64,
}

impl Notifications {
    /// Starts listening for notifications after a position, or from now on. Returns `None` if the user has too many
    /// listeners on this node.
    pub async fn listen(&self, user: UserId, after: Option<i64>) -> Result<Option<Listener>> {
        let Some(waiter) = self.listeners.waiters.for_stream(user, MAX_LISTENERS_PER_USER)? else { return Ok(None) };
        // The waiter is registered before the head is read, so every event after this head wakes the listener.
        let head = self.log.head().await?.position;
        self.model.reach(head).await?;
        let notifications = self.clone();
        let position = after.unwrap_or(head).min(head);
        Ok(Some(Listener { notifications, user, waiter, position, began: head, is_behind: true, unread: None }))
    }

    pub async fn wake_listeners(&self, subscription: &Subscription) {
        let reached = tokio::sync::Mutex::new(None);
        retry::forever(subscription.reader().log.namespace(), "live notifications", || async {
            let mut reached = reached.lock().await;
            match self.wake_after(subscription, *reached).await {
                // The listeners' positions belong to a history that a restore has replaced. Every client must
                // reconnect.
                Err(Error::Diverged(_)) => {
                    *reached = None;
                    self.listeners.waiters.dismiss_all();
                }
                next => *reached = Some(next?),
            }
            sleep(LOOK_AT_MOST_EVERY).await;
            Ok(())
        })
        .await;
    }

    async fn wake_after(&self, subscription: &Subscription, reached: Option<Checkpoint>) -> Result<Checkpoint> {
        let (end, users) = match reached {
            None => (self.log.head().await?, self.listeners.waiters.users()),
            Some(reached) => match Selection::of(&subscription.after(reached).await?, Self::SPEC.aggregates)? {
                Some(Selection { events, end }) => (end, self.concerned(&events, end.position).await?),
                None => return Ok(reached),
            },
        };
        if !users.is_empty() {
            self.model.reach(end.position).await?;
            users.into_iter().for_each(|user| self.listeners.waiters.wake(user, end.position));
        }
        Ok(end)
    }

    /// Returns the listening users whom these events concern.
    async fn concerned(&self, events: &[&Recorded], end: i64) -> Result<Vec<UserId>> {
        let mut users = Vec::new();
        let mut to_participants = Vec::new();
        for recorded in events {
            match (recorded.event.of::<Inbox>(), announcement(&recorded.event).map(|announcement| announcement.to)) {
                (Some((user, _)), _) => users.push(user),
                (_, Some(Recipients::Users(named))) => users.extend(named),
                (_, Some(Recipients::Participants { .. })) => to_participants.push(recorded.position),
                _ => {}
            }
        }
        let waiters = &self.listeners.waiters;
        users.retain(|user| waiters.has(*user));
        let candidates = to_participants.first().map_or(Vec::new(), |_| waiters.users());
        let candidates = Vec::from_iter(candidates.into_iter().map(Uuid::from));
        if let Some(first) = to_participants.first().filter(|_| !candidates.is_empty()) {
            let select = "SELECT id FROM unnest($1::uuid[]) id
                          WHERE (SELECT max(position) FROM notifications WHERE user_id = id) >= $2";
            let query = |pool| sqlx::query_scalar(select).bind(&candidates).bind(first).fetch_all(pool).timed();
            users.extend(self.model.select(Some(end), query).await?.into_iter().map(UserId));
        }
        Ok(users)
    }
}

impl Listener {
    /// Returns the next notifications or a changed unread count. The first call returns at once, and any call waits
    /// through an outage. Dropping the future loses nothing. `None` means that the caller must create a new listener.
    pub async fn next(&mut self) -> Option<News> {
        loop {
            if !self.is_behind {
                self.waiter.next().await;
                if self.waiter.is_dismissed() {
                    return None;
                }
                self.is_behind = true;
            }
            let Ok((notifications, unread)) = self.read().await else {
                sleep(RETRY_AFTER).await;
                continue;
            };
            self.is_behind = notifications.len() as i64 == PER_READ;
            self.position = notifications.last().map_or(self.position, |last| last.position);
            if self.unread.replace(unread) != Some(unread) || !notifications.is_empty() {
                return Some(News { notifications, unread, position: self.position });
            }
        }
    }

    async fn read(&self) -> Result<(Vec<NotificationView>, i64)> {
        let model = &self.notifications;
        let rest = "AND position > $2 ORDER BY position";
        let _turn = model.listeners.reads.acquire().await;
        // Every read waits for this position again, because a crash of Postgres may have set the read model back.
        let seen = Some(self.began.max(self.waiter.last()));
        Ok((model.select(seen, self.user, rest, self.position, PER_READ).await?, model.unread(seen, self.user).await?))
    }
}
