//! Notifications as they come.
//!
//! One task on each node follows the log, and wakes only the listeners whom an event concerns. A listener then reads
//! on from the position that it has reached, so it holds no queue, and neither a slow client nor a replay matters.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use plaza_domain::{AnyEvent, UserId};
use plaza_infra::feed::{Feed, Selection};
use plaza_infra::log::Checkpoint;
use plaza_infra::projection::PostgresModel;
use plaza_infra::{Error, Result, Timed, retry};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::sleep;
use uuid::Uuid;

use super::fact::{Recipients, notice};
use super::{NotificationView, Notifications};
use crate::Event;

pub const MAX_LISTENERS_PER_USER: usize = 10;
const MAX_LISTENERS: usize = 20_000;
/// One event can wake thousands, who must leave the pool to other queries.
const READS_AT_ONCE: usize = 2;
const PER_READ: i64 = 100;
const LOOK_AT_MOST_EVERY: Duration = Duration::from_millis(10);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Listeners {
    by_user: Mutex<HashMap<UserId, watch::Sender<i64>>>,
    room: Arc<Semaphore>,
    reads: Semaphore,
}

impl Default for Listeners {
    fn default() -> Self {
        Self {
            by_user: Mutex::default(),
            room: Semaphore::new(MAX_LISTENERS).into(),
            reads: Semaphore::new(READS_AT_ONCE),
        }
    }
}

impl Listeners {
    fn by_user(&self) -> MutexGuard<'_, HashMap<UserId, watch::Sender<i64>>> {
        self.by_user.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Listener {
    notifications: Notifications,
    user: UserId,
    /// With the position that there is news up to.
    woken: watch::Receiver<i64>,
    /// Every notification up to here has been given out, or was not asked for.
    position: i64,
    /// The head when it began.
    began: i64,
    is_behind: bool,
    unread: Option<i64>,
    _room: OwnedSemaphorePermit,
}

pub struct News {
    /// Oldest first.
    pub notifications: Vec<NotificationView>,
    pub unread: i64,
    /// Where to go on from.
    pub position: i64,
}

impl Notifications {
    /// Gives what comes after a position, or from now on. `None` if the user has too many listeners on this node.
    pub async fn listen(&self, user: UserId, after: Option<i64>) -> Result<Option<Listener>> {
        let _room = self.listeners.room.clone().try_acquire_owned().map_err(|_| Error::Busy)?;
        let woken = match self.listeners.by_user().entry(user).or_default() {
            wake if wake.receiver_count() < MAX_LISTENERS_PER_USER => wake.subscribe(),
            _ => return Ok(None),
        };
        let mut listener = Listener {
            notifications: self.clone(),
            user,
            woken,
            position: 0,
            began: 0,
            is_behind: true,
            unread: None,
            _room,
        };
        // Whatever comes after this head wakes the listener, as it is known already.
        let head = self.log.head().await?.position;
        self.fresh.reach(head).await?;
        (listener.position, listener.began) = (after.unwrap_or(head).min(head), head);
        Ok(Some(listener))
    }

    pub(crate) async fn wake_listeners(&self, feed: &Feed<AnyEvent>) {
        let reached = tokio::sync::Mutex::new(None);
        retry::forever("live notifications", || async {
            let mut reached = reached.lock().await;
            match self.wake_after(feed, *reached).await {
                // Their positions are of a history that is gone. Each client connects again.
                Err(Error::Diverged(_)) => (*reached, *self.listeners.by_user()) = (None, HashMap::default()),
                next => *reached = Some(next?),
            }
            sleep(LOOK_AT_MOST_EVERY).await;
            Ok(())
        })
        .await;
    }

    async fn wake_after(&self, feed: &Feed<AnyEvent>, reached: Option<Checkpoint>) -> Result<Checkpoint> {
        let (end, users) = match reached {
            None => (self.log.head().await?, self.listeners.by_user().keys().copied().collect()),
            Some(reached) => match Selection::of(&feed.after(reached).await?, Self::SPEC.follows)? {
                Some(Selection { events, end }) => (end, self.concerned(&events, end.position).await?),
                None => return Ok(reached),
            },
        };
        if !users.is_empty() {
            self.fresh.reach(end.position).await?;
            let by_user = self.listeners.by_user();
            users.iter().filter_map(|user| by_user.get(user)).for_each(|wake| _ = wake.send_replace(end.position));
        }
        Ok(end)
    }

    /// Of those who listen.
    async fn concerned(&self, events: &[&Event], end: i64) -> Result<Vec<UserId>> {
        let (mut users, mut to_participants) = (Vec::new(), Vec::new());
        for recorded in events {
            match (&recorded.event, notice(&recorded.event).map(|notice| notice.to)) {
                (AnyEvent::Inbox(user, _), _) => users.push(*user),
                (_, Some(Recipients::Users(named))) => users.extend(named),
                (_, Some(Recipients::Participants { .. })) => to_participants.push(recorded.position),
                _ => {}
            }
        }
        let candidates: Vec<Uuid> = {
            let by_user = self.listeners.by_user();
            users.retain(|user| by_user.contains_key(user));
            to_participants.first().map_or(Vec::new(), |_| by_user.keys().map(|user| user.0).collect())
        };
        if let Some(first) = to_participants.first().filter(|_| !candidates.is_empty()) {
            let select = "SELECT id FROM unnest($1::uuid[]) id
                          WHERE (SELECT max(position) FROM notifications WHERE user_id = id) >= $2";
            let query = |pool| sqlx::query_scalar(select).bind(&candidates).bind(first).fetch_all(pool).timed();
            users.extend(self.fresh.select(Some(end), query).await?.into_iter().map(UserId));
        }
        Ok(users)
    }
}

impl Listener {
    /// Answers at once the first time, and waits through an outage. Nothing is lost if it is dropped halfway. `None`
    /// when the listener must be made again.
    pub async fn next(&mut self) -> Option<News> {
        loop {
            if !self.is_behind {
                self.woken.changed().await.ok()?;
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
        let (model, rest) = (&self.notifications, "AND position > $2 ORDER BY position");
        let _turn = model.listeners.reads.acquire().await;
        // Named again, as a crash of Postgres may have taken the read model back.
        let seen = Some(self.began.max(*self.woken.borrow()));
        Ok((model.select(seen, self.user, rest, self.position, PER_READ).await?, model.unread(seen, self.user).await?))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut by_user = self.notifications.listeners.by_user();
        // Under the lock, so that of two who leave at once the second sees that it is the last.
        self.woken = watch::channel(0).1;
        if let Entry::Occupied(wake) = by_user.entry(self.user)
            && wake.get().is_closed()
        {
            wake.remove();
        }
    }
}
