//! Wakes the tasks that wait for changes to a user's chats. One subscription to the log serves all of them.

use plaza_domain::chat::{Chat, ChatEvent};
use plaza_eventsourcing::subscription::{Selection, Subscription};
use plaza_eventsourcing::{Result, aggregates, retry};

use super::Chats;

impl Chats {
    pub async fn wake_waiters(&self, subscription: &Subscription) {
        retry::forever(subscription.reader().log.namespace(), "chat news", || self.read_news(subscription)).await;
    }

    async fn read_news(&self, subscription: &Subscription) -> Result<()> {
        let mut at = subscription.reader().log.head().await?;
        // Every waiter is woken, because any chat may have changed while this task was not reading.
        self.waiters.users().into_iter().for_each(|user| self.waiters.wake(user, at.position));
        loop {
            let commits = subscription.after(at).await?;
            let Some(Selection { events, end }) = Selection::of(&commits, aggregates![Chat])? else { continue };
            for recorded in events {
                if let Some((_, event)) = recorded.event.of::<Chat>()
                    && !matches!(event, ChatEvent::ChatTokensUsed { .. })
                {
                    self.waiters.wake(event.user_id(), recorded.position);
                }
            }
            at = end;
        }
    }
}
