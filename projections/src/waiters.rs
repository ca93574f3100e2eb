//! The tasks on this node that wait for changes to a user's data. A waiter is told only a log position, and then reads
//! the changes after the position that it has reached.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use plaza_domain::UserId;
use plaza_eventsourcing::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

/// The limit for one kind of stream. The streams of notifications and of chats together leave a fifth of a node's
/// connections to other requests.
const MAX_STREAMS: usize = 20_000;

#[derive(Clone)]
pub struct Waiters {
    by_user: Arc<Mutex<HashMap<UserId, watch::Sender<i64>>>>,
    room: Arc<Semaphore>,
}

pub struct Waiter {
    waiters: Waiters,
    user: UserId,
    last: watch::Receiver<i64>,
    room: Option<OwnedSemaphorePermit>,
}

impl Default for Waiters {
    fn default() -> Self {
        Self { by_user: Arc::default(), room: Semaphore::new(MAX_STREAMS).into() }
    }
}

impl Waiters {
    /// Returns a waiter for a client's stream, or `None` if this user already has `most` waiters.
    pub fn for_stream(&self, user: UserId, most: usize) -> Result<Option<Waiter>> {
        let room = self.room.clone().try_acquire_owned().map_err(|_| Error::Busy)?;
        let mut waiter = self.for_work(user);
        waiter.room = Some(room);
        let count = self.by_user().get(&user).map_or(0, watch::Sender::receiver_count);
        Ok((count <= most).then_some(waiter))
    }

    /// Returns a waiter for the node's own work. Such work has its own limits, so none is applied here.
    pub fn for_work(&self, user: UserId) -> Waiter {
        Waiter { waiters: self.clone(), user, last: self.by_user().entry(user).or_default().subscribe(), room: None }
    }

    pub(crate) fn users(&self) -> Vec<UserId> {
        self.by_user().keys().copied().collect()
    }

    pub(crate) fn has(&self, user: UserId) -> bool {
        self.by_user().contains_key(&user)
    }

    pub(crate) fn wake(&self, user: UserId, position: i64) {
        self.by_user().get(&user).map(|sender| sender.send_replace(position));
    }

    pub(crate) fn dismiss_all(&self) {
        self.by_user().clear();
    }

    fn by_user(&self) -> MutexGuard<'_, HashMap<UserId, watch::Sender<i64>>> {
        self.by_user.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiter {
    /// Waits for a change, and returns the position at which to read. Returns at once if the waiter has been dismissed.
    pub async fn next(&mut self) -> i64 {
        let _ = self.last.changed().await;
        self.last()
    }

    pub(crate) fn last(&self) -> i64 {
        *self.last.borrow()
    }

    pub(crate) fn is_dismissed(&self) -> bool {
        self.last.has_changed().is_err()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut by_user = self.waiters.by_user();
        // The receiver is dropped under the lock. Otherwise two waiters that end at the same time could each see the
        // other's receiver, and neither would remove the entry.
        self.last = watch::channel(0).1;
        if by_user.get(&self.user).is_some_and(watch::Sender::is_closed) {
            by_user.remove(&self.user);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_has_room_for_20_000_streams_of_a_kind_and_forgets_those_that_end() {
        let waiters = Waiters::default();
        let user = |number| UserId(uuid::Uuid::from_u128(number));
        let mut open = Vec::from_iter((0..20_000).map(|number| waiters.for_stream(user(number), 1).unwrap().unwrap()));
        assert!(matches!(waiters.for_stream(user(20_000), 1), Err(Error::Busy)));

        open.truncate(1);

        assert!(waiters.for_stream(user(0), 1).unwrap().is_none());
        assert_eq!(waiters.users(), [user(0)]);
    }
}
