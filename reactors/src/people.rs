//! Undoes what a deleted account had a part in, and hides the posts of a suspended one.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_commands::account_deletion::{Erase, PEOPLE};
use plaza_commands::{CommandResult, UseCases};
use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::report::Outcome;
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};
use plaza_projections::posts::OWN_POSTS;
use plaza_projections::{PersonalData, ReadModels};
use uuid::Uuid;

use crate::because_of;

pub const SPEC: Spec = Spec::new(PEOPLE, aggregates![Account]);

/// How many commands run at once. This is enough to fill the engine's batches, and a twentieth of its queue.
const AT_ONCE: usize = 500;
/// Joining a challenge does not read the account, to be fast in a rush. So the reactor looks once more after this long,
/// when no request of the deleted account can still be under way.
const STRAGGLERS: TimeDelta = TimeDelta::minutes(1);

pub struct People {
    pub use_cases: UseCases,
    pub read_models: ReadModels,
    /// Each kind of thing that a person can have a part in, with the way to undo one. They are erased in this order.
    pub personal_data: Arc<[(PersonalData, Erase)]>,
}

#[async_trait]
impl Reactor for People {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        use AccountEvent::{AccountErased, AccountReinstated, AccountSuspended};
        matches!(event.of::<Account>(), Some((_, AccountErased | AccountSuspended | AccountReinstated)))
    }

    /// Data that has been erased is no longer found, so an attempt that runs out of time leaves less for the next
    /// attempt.
    async fn react(&self, recorded: &Recorded) -> Result<Reacted> {
        let Some((user, change)) = recorded.event.of::<Account>() else { return Ok(Reacted::Done) };
        let context = because_of(recorded, SPEC);
        let resources = self.use_cases.resources();
        let began = resources.clock.now();
        let seen = Some(resources.log.head().await?.position);
        let moderation = self.use_cases.moderation();

        if *change != AccountEvent::AccountErased {
            let posts = OWN_POSTS.ids(&self.read_models, seen, user).await?;
            for_each(&posts, |id| moderation.follow_suspension(context, user, id.into())).await?;
            if *change == AccountEvent::AccountSuspended {
                moderation.close_reports(context, user.0, Outcome::Suspended).await?;
            }
            return Ok(Reacted::Done);
        }
        for &(data, erase) in &*self.personal_data {
            let ids = data.ids(&self.read_models, seen, user).await?;
            for_each(&ids, |id| self.use_cases.account_deletion().erase(context, user, id, erase)).await?;
        }
        moderation.close_reports(context, user.0, Outcome::Deleted).await?;
        let last_look = recorded.recorded_at + STRAGGLERS;
        Ok(if began < last_look { Reacted::AgainAt(last_look) } else { Reacted::Done })
    }
}

async fn for_each<F: Future<Output = CommandResult<()>>>(ids: &[Uuid], command: impl Fn(Uuid) -> F) -> Result<()> {
    for chunk in ids.chunks(AT_ONCE) {
        for result in join_all(chunk.iter().copied().map(&command)).await {
            result?;
        }
    }
    Ok(())
}
