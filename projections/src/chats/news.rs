//! Wakes those who wait on a user's chats. One task follows the log for all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plaza_domain::chat::ChatEvent;
use plaza_domain::{AnyEvent, UserId};
use plaza_infra::feed::{Feed, Selection};
use plaza_infra::{Result, retry};
use tokio::sync::watch;

/// For each user whom someone waits on, the position of their last news.
#[derive(Clone, Default)]
pub struct News(Arc<Mutex<HashMap<UserId, watch::Sender<i64>>>>);

pub struct Waiter {
    news: News,
    user: UserId,
    last: watch::Receiver<i64>,
}

impl News {
    /// `None` if `most` wait on this user already.
    pub fn waiter(&self, user: UserId, most: usize) -> Option<Waiter> {
        let mut users = self.users();
        let sender = users.entry(user).or_default();
        (sender.receiver_count() < most).then(|| Waiter { news: self.clone(), user, last: sender.subscribe() })
    }

    pub async fn follow(&self, feed: &Feed<AnyEvent>) {
        retry::forever("chat news", || self.read(feed)).await;
    }

    async fn read(&self, feed: &Feed<AnyEvent>) -> Result<()> {
        let mut at = feed.reader().log.head().await?;
        // Anyone may have had news while this was not reading.
        self.users().values().for_each(|sender| _ = sender.send_replace(at.position));
        loop {
            let commits = feed.after(at).await?;
            let Some(Selection { events, end }) = Selection::of(&commits, &["chat"])? else { continue };
            for recorded in events {
                if let AnyEvent::Chat(_, event) = &recorded.event
                    && !matches!(event, ChatEvent::ChatTokensUsed { .. })
                    && let Some(sender) = self.users().get(&event.user_id())
                {
                    sender.send_replace(recorded.position);
                }
            }
            at = end;
        }
    }

    fn users(&self) -> MutexGuard<'_, HashMap<UserId, watch::Sender<i64>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiter {
    /// The position to read at.
    pub async fn next(&mut self) -> i64 {
        // The sender is kept for as long as it has a waiter.
        let _ = self.last.changed().await;
        *self.last.borrow_and_update()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut users = self.news.users();
        // Let go of it under the lock, or two that leave at once would each count the other.
        self.last = watch::channel(0).1;
        if users.get(&self.user).is_some_and(|sender| sender.receiver_count() == 0) {
            users.remove(&self.user);
        }
    }
}
