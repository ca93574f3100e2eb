//! Making, editing and closing places, and keeping favourites.

mod edit;
mod merging;
mod roles;

pub use edit::PlaceEdit;
pub use merging::MERGES;
pub(crate) use merging::surviving;
pub use roles::RoleOptions;

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::closure::{Closure, ClosureReport};
use plaza_domain::favorite::{Favorite, SetFavorite};
use plaza_domain::image::SITE_OWNER;
use plaza_domain::place::{Place, PlaceChange, PlaceCommand, PlaceDetails};
use plaza_domain::staff::StaffRole;
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::{Caller, Invalid, PlaceId, Refusal, Role, UserId, pair};
use plaza_eventsourcing::postgres::Pool;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::districts::located;
use crate::images::Images;
use crate::{
    Abort, CommandResult, Committed, Context, Engine, UnitOfWork, UseCases, earlier_answer, followed_up, staff,
};

/// The name of the reactor that runs after a place is closed.
pub const CLOSURES: &str = "closures";

#[derive(Clone)]
pub struct Places {
    pub(crate) engine: Engine,
    pub(crate) clock: Clock,
    pool: Pool,
    images: Images,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceVersion {
    pub id: PlaceId,
    pub version: i64,
}

impl UseCases {
    pub fn places(&self) -> &Places {
        self.shared(|with| Places {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            pool: with.log.pool().clone(),
            images: self.images().clone(),
        })
    }
}

impl Places {
    pub async fn create(&self, context: Context, new: PlaceChange) -> CommandResult<PlaceVersion> {
        self.create_with(context, SITE_OWNER, PlaceEdit { change: new, ..PlaceEdit::default() }).await
    }

    /// Like [`Self::create`], with pictures that `author` has uploaded.
    pub async fn create_with(&self, context: Context, author: UserId, new: PlaceEdit) -> CommandResult<PlaceVersion> {
        if let Err(refusal) = self.screen(author, &new).await {
            return earlier_answer(&self.engine, context).await?.ok_or(refusal);
        }
        let id = PlaceId(Uuid::now_v7());
        let unit = move |work: &mut UnitOfWork<'_>| {
            let details = new.applied_to(work, author, id, PlaceDetails::default())?;
            work.create::<Place>(id, PlaceCommand::Create { details, source_id: None })?;
            Ok(PlaceVersion { id, version: 1 })
        };
        self.engine.run(context, unit).await
    }

    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        id: PlaceId,
        only_if: OnlyIf,
        change: PlaceEdit,
    ) -> CommandResult<PlaceVersion> {
        let screened = async {
            if change.needs_screening() {
                staff::require_first(&self.engine, context, caller, id).await?;
            }
            self.screen(caller.id, &change).await
        };
        if let Err(refusal) = screened.await {
            return earlier_answer(&self.engine, context).await?.ok_or(refusal);
        }
        let unit = move |work: &mut UnitOfWork<'_>| {
            staff::require(work, caller, id, StaffRole::Staff)?;
            let place = work.read::<Place>(id)?;
            let old = place.open()?.clone();
            version::require(&only_if, "place", place.version())?;
            let rating = old.rating;
            let details = change.applied_to(work, caller.id, id, old)?;
            if details.rating != rating && caller.role != Role::Admin {
                return Err(Invalid::new("rating", "can be set only by an admin").into());
            }
            edit(work, id, &None, PlaceCommand::Describe(details))
        };
        self.engine.run(context, unit).await
    }

    /// Closes a place. A reactor cancels the place's pending orders, and this method waits briefly for that reactor.
    /// Closing again changes nothing.
    pub async fn close(
        &self,
        context: Context,
        caller: Caller,
        id: PlaceId,
        only_if: OnlyIf,
    ) -> CommandResult<PlaceVersion> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            staff::require(work, caller, id, StaffRole::Owner)?;
            edit(work, id, &only_if, PlaceCommand::Close)
        };
        let Committed { value, position } = self.engine.run(context, unit).await?;
        Ok(Committed { value, position: followed_up(&self.pool, &[CLOSURES], id.0, position).await })
    }

    /// Adds the place's name to the closure report and stores the report, unless the place has been reopened.
    pub async fn report_closure(&self, context: Context, id: PlaceId, report: ClosureReport) -> CommandResult<bool> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let place = work.read::<Place>(id)?;
            let report = ClosureReport { place_name: place.existing()?.name.clone(), ..report.clone() };
            if place.is_closed() { work.execute::<Closure>(id, report) } else { Ok(false) }
        };
        self.engine.run(context, unit).await
    }

    pub async fn reopen(&self, context: Context, id: PlaceId) -> CommandResult<PlaceVersion> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let details = work.read::<Place>(id)?.existing()?.clone();
            let located_in = located(work, details)?.located_in;
            edit(work, id, &None, PlaceCommand::Reopen { located_in })
        };
        self.engine.run(context, unit).await
    }

    /// Adds a place to a user's favourites, or removes it. A closed place can be removed, but not added.
    pub async fn set_favorite(
        &self,
        context: Context,
        user_id: UserId,
        id: PlaceId,
        kept: bool,
    ) -> CommandResult<PlaceId> {
        let set = SetFavorite { user_id, place_id: id, kept, day: crate::now(&self.clock).day };
        self.engine
            .run(context, move |work| {
                let place = work.read::<Place>(id)?;
                if kept { place.open() } else { place.existing() }?;
                if work.read::<Account>(user_id)?.is_erased() {
                    return Err(Refusal::NotFound("user").into());
                }
                work.execute::<Favorite>(pair::id(user_id, id), set).map(|_| id)
            })
            .await
    }
}

fn edit(
    work: &mut UnitOfWork<'_>,
    id: PlaceId,
    only_if: &OnlyIf,
    command: PlaceCommand,
) -> Result<PlaceVersion, Abort> {
    let before = work.read::<Place>(id)?.version();
    let changed = work.execute::<Place>(id, command)?;
    version::require(only_if, "place", before)?;
    Ok(PlaceVersion { id, version: before + i64::from(changed) })
}

/// Removes a favourite of a deleted account.
pub fn erase_favorite(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    let Erasure { user_id, id, now } = erasure;
    let remove = SetFavorite { user_id, place_id: id.into(), kept: false, day: now.day };
    work.execute::<Favorite>(pair::id(user_id, id), remove).map(drop)
}
