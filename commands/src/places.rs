//! Making, editing and closing places, and keeping favourites.

use plaza_domain::account::Account;
use plaza_domain::favorite::{Favorite, SetFavorite};
use plaza_domain::place::{Place, PlaceChange, PlaceCommand, PlaceDetails};
use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, Invalid, PlaceId, Refusal, Role, UserId};
use plaza_infra::Clock;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::engine::{Halt, Work};
use crate::{CommandResult, Context, Engine, pair, staff};

#[derive(Clone)]
pub struct Places {
    pub(crate) engine: Engine,
    clock: Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceVersion {
    pub id: PlaceId,
    pub version: i64,
}

/// The versions that an edit may be made to. `None` allows any.
pub type OnlyIf = Option<Vec<i64>>;

/// What importing one row did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Imported {
    Created,
    Updated,
    Unchanged,
}

impl Places {
    pub fn new(engine: Engine, clock: Clock) -> Self {
        Self { engine, clock }
    }

    pub async fn create(&self, context: Context, new: PlaceChange) -> CommandResult<PlaceVersion> {
        let id = PlaceId(Uuid::now_v7());
        self.engine
            .run(context, move |work| {
                let details = new.clone().applied_to(PlaceDetails::default())?;
                work.create::<Place>(id, PlaceCommand::Create { details, source_id: None })?;
                Ok(PlaceVersion { id, version: 1 })
            })
            .await
    }

    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        id: PlaceId,
        only_if: OnlyIf,
        change: PlaceChange,
    ) -> CommandResult<PlaceVersion> {
        self.engine
            .run(context, move |work| {
                staff::require(work, caller, id, StaffRole::Staff)?;
                let old = work.read::<Place>(id)?.open()?;
                let details = change.clone().applied_to(old.clone())?;
                if details.rating != old.rating && caller.role != Role::Admin {
                    return Err(Invalid::new("rating", "can be set only by an admin").into());
                }
                edit(work, id, &only_if, PlaceCommand::Describe(details))
            })
            .await
    }

    /// Closing again changes nothing.
    pub async fn close(
        &self,
        context: Context,
        caller: Caller,
        id: PlaceId,
        only_if: OnlyIf,
    ) -> CommandResult<PlaceVersion> {
        self.engine
            .run(context, move |work| {
                staff::require(work, caller, id, StaffRole::Owner)?;
                edit(work, id, &only_if, PlaceCommand::Close)
            })
            .await
    }

    pub async fn reopen(&self, context: Context, id: PlaceId) -> CommandResult<PlaceVersion> {
        self.engine.run(context, move |work| edit(work, id, &None, PlaceCommand::Reopen)).await
    }

    /// A place that has closed can still be taken out.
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

    /// Creates the place that has this id in its source, or brings it up to date. A dry run only says which.
    pub async fn import(
        &self,
        context: Context,
        source_id: String,
        details: PlaceDetails,
        dry_run: bool,
    ) -> CommandResult<(PlaceId, Imported)> {
        let (new_id, details) = (PlaceId(Uuid::now_v7()), details.cleaned());
        self.engine
            .run(context, move |work| {
                let Some(id) = work.holder(Place::source_claim(&source_id))?.map(PlaceId) else {
                    let create = PlaceCommand::Create { details: details.clone()?, source_id: Some(source_id.clone()) };
                    if !dry_run {
                        work.create::<Place>(new_id, create)?;
                    }
                    return Ok((new_id, Imported::Created));
                };
                let closed = |_| Refusal::Rule { code: "closed", detail: format!("its place was closed: {id}") };
                let changed = Ok(work.read::<Place>(id)?.open().map_err(closed)?) != details.as_ref();
                if changed && !dry_run {
                    work.execute::<Place>(id, PlaceCommand::Describe(details.clone()?))?;
                }
                Ok((id, if changed { Imported::Updated } else { Imported::Unchanged }))
            })
            .await
    }
}

fn edit(work: &mut Work<'_>, id: PlaceId, only_if: &OnlyIf, command: PlaceCommand) -> Result<PlaceVersion, Halt> {
    let before = work.read::<Place>(id)?.version();
    let changed = work.execute::<Place>(id, command)?;
    if only_if.as_ref().is_some_and(|versions| !versions.contains(&before)) {
        return Err(Refusal::Changed("place").into());
    }
    Ok(PlaceVersion { id, version: before + i64::from(changed) })
}
