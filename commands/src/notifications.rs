//! Marking notifications as read.

use plaza_domain::inbox::{Inbox, MarkRead};
use plaza_domain::{NotificationId, Refusal, UserId};
use plaza_eventsourcing::Site;
use plaza_eventsourcing::log::Log;

use crate::{CommandResult, Context, Engine, UseCases};

#[derive(Clone)]
pub struct Notifications {
    engine: Engine,
    site: Site,
    log: Log,
}

impl UseCases {
    pub fn notifications(&self) -> &Notifications {
        self.shared(|with| Notifications {
            engine: with.engine.clone(),
            site: with.site.clone(),
            log: with.log.clone(),
        })
    }
}

impl Notifications {
    pub async fn read_one(&self, context: Context, user: UserId, id: NotificationId) -> CommandResult<()> {
        // An id from before a restore can hold a position beyond the head of the log.
        let head = self.log.head().await?.position;
        self.mark(context, user, self.position(user, id).filter(|position| *position <= head).map(MarkRead::One)).await
    }

    /// Marks notifications as read, up to and including `through`. Without `through`, it marks all that exist now.
    pub async fn read_all(&self, context: Context, user: UserId, through: Option<NotificationId>) -> CommandResult<()> {
        let head = self.log.head().await?.position;
        let through = through.map_or(Some(head), |id| Some(self.position(user, id)?.min(head)));
        self.mark(context, user, through.map(MarkRead::Through)).await
    }

    fn position(&self, user: UserId, id: NotificationId) -> Option<i64> {
        id.position_for(user, self.site.digests(NotificationId::ENCRYPTION_PURPOSE))
    }

    async fn mark(&self, context: Context, user: UserId, mark: Option<MarkRead>) -> CommandResult<()> {
        let mark = mark.ok_or(Refusal::NotFound("notification"));
        self.engine.run(context, move |work| work.execute::<Inbox>(user, mark.clone()?).map(drop)).await
    }
}
