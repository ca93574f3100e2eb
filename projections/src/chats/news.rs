//! Wakes those who wait on a user's chats. One task follows the log for all of them.

use plaza_domain::AnyEvent;
use plaza_domain::chat::ChatEvent;
use plaza_infra::feed::{Feed, Selection};
use plaza_infra::{Result, retry};

use super::Chats;

impl Chats {
    pub async fn wake_waiters(&self, feed: &Feed<AnyEvent>) {
        retry::forever("chat news", || self.read_news(feed)).await;
    }

    async fn read_news(&self, feed: &Feed<AnyEvent>) -> Result<()> {
        let mut at = feed.reader().log.head().await?;
        // Anyone may have had news while this was not reading.
        self.waiters.users().into_iter().for_each(|user| self.waiters.wake(user, at.position));
        loop {
            let commits = feed.after(at).await?;
            let Some(Selection { events, end }) = Selection::of(&commits, &["chat"])? else { continue };
            for recorded in events {
                if let AnyEvent::Chat(_, event) = &recorded.event
                    && !matches!(event, ChatEvent::ChatTokensUsed { .. })
                {
                    self.waiters.wake(event.user_id(), recorded.position);
                }
            }
            at = end;
        }
    }
}
