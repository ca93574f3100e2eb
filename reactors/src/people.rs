//! Undoes what a person who has left had a part in, and hides the posts of one who is suspended.

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_commands::{CommandError, UseCases, leaving};
use plaza_domain::AnyEvent;
use plaza_domain::account::{AccountEvent, Trace};
use plaza_domain::report::Outcome;
use plaza_infra::log::Log;
use plaza_infra::reactor::{Reacted, Reactor, Spec, Start};
use plaza_infra::{Clock, Result};
use plaza_projections::{Event, ReadModels};

use crate::{because_of, failure};

pub(crate) const SPEC: Spec = Spec {
    name: leaving::PEOPLE,
    follows: &["account"],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: None,
};

/// What others would notice comes first.
const OF_ONE_WHO_LEFT: [Trace; 10] = [
    Trace::Post,
    Trace::Role,
    Trace::Slot,
    Trace::Like,
    Trace::Tie,
    Trace::Favorite,
    Trace::Image,
    Trace::Link,
    Trace::Chat,
    Trace::Preference,
];
/// Enough to fill the engine's batches, and a twentieth of its queue.
const AT_ONCE: usize = 500;
/// Joining does not read the account, to be fast in a rush. No request of one who has left is under way after this.
const STRAGGLERS: TimeDelta = TimeDelta::minutes(1);

pub(crate) struct People(pub UseCases, pub ReadModels, pub Log, pub Clock);

#[async_trait]
impl Reactor<AnyEvent> for People {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        use AccountEvent::{AccountErased, AccountReinstated, AccountSuspended};
        matches!(event, AnyEvent::Account(_, AccountErased | AccountSuspended | AccountReinstated))
    }

    /// What was done is no longer found, so a try that runs out of time leaves less to the next.
    async fn react(&self, event: &Event) -> Result<Reacted> {
        let (AnyEvent::Account(user, change), context) = (&event.event, because_of(event, SPEC)) else {
            return Ok(Reacted::Done);
        };
        let (traces, outcome) = match change {
            AccountEvent::AccountErased => (&OF_ONE_WHO_LEFT[..], Some(Outcome::Deleted)),
            AccountEvent::AccountSuspended => (&[Trace::Post][..], Some(Outcome::Suspended)),
            _ => (&[Trace::Post][..], None),
        };
        let (began, last_look) = (self.3.now(), event.recorded_at + STRAGGLERS);
        let head = self.2.head().await?.position;
        for &trace in traces {
            for ids in self.1.traces(Some(head), *user, trace).await?.chunks(AT_ONCE) {
                for result in join_all(ids.iter().map(|id| self.0.leaving.align(context, *user, (trace, *id)))).await {
                    match result {
                        // One who has completed it stays, as does everyone in one that was cancelled.
                        Err(CommandError::Refused { .. }) if trace == Trace::Slot => {}
                        result => drop(result.map_err(failure)?),
                    }
                }
            }
        }
        if let Some(outcome) = outcome {
            self.0.moderation.close_reports(context, user.0, outcome).await.map_err(failure)?;
        }
        let has_left = matches!(change, AccountEvent::AccountErased);
        Ok(if has_left && began < last_look { Reacted::AgainAt(last_look) } else { Reacted::Done })
    }
}
