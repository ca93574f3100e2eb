//! Who manages a place. A role is read in the unit of work that needs it, so its removal takes effect with the next
//! commit.

use plaza_domain::account::Account;
use plaza_domain::place::Place;
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::staff::{SetStaff, Staff, StaffRole};
use plaza_domain::time::Time;
use plaza_domain::{Caller, PlaceId, Refusal, Role, UserId, pair};

use crate::account_deletion::Erasure;
use crate::places::Places;
use crate::{Abort, CommandResult, Context, UnitOfWork};

pub(crate) fn role_of(work: &mut UnitOfWork<'_>, user: UserId, place: PlaceId) -> Result<Option<StaffRole>, Abort> {
    Ok(work.read::<Staff>(pair::id(user, place))?.role())
}

fn holds(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<Option<StaffRole>, Abort> {
    let role = StaffRole::evident(caller, place).map_or_else(|| role_of(work, caller.id, place), Ok)?;
    // The caller's cached session may not show a recent suspension yet.
    let is_suspended = role.is_some() && caller.key_of.is_none() && work.read::<Account>(caller.id)?.is_suspended();
    Ok(role.filter(|_| !is_suspended))
}

pub(crate) fn is_staff(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<bool, Abort> {
    Ok(holds(work, caller, place)?.is_some())
}

pub(crate) fn require(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    place: PlaceId,
    needed: StaffRole,
) -> Result<(), Abort> {
    Ok(needed.admit(holds(work, caller, place)?)?)
}

impl Places {
    /// Gives a user a role at a place, or removes it. Admins manage owners, and owners manage staff. Anyone may give up
    /// their own role.
    pub async fn set_staff(&self, context: Context, caller: Caller, set: SetStaff) -> CommandResult<UserId> {
        let SetStaff { place_id, user_id, role } = set;
        let now = self.clock.now();
        self.engine
            .run(context, move |work| {
                if user_id != caller.id || role.is_some() {
                    require(work, caller, place_id, StaffRole::Owner)?;
                    let roles = [role, role_of(work, user_id, place_id)?];
                    if roles.contains(&Some(StaffRole::Owner)) && caller.role != Role::Admin {
                        return Err(Refusal::Forbidden("an admin").into());
                    }
                }
                let place = work.read::<Place>(place_id)?;
                if role.is_some() { place.open() } else { place.existing() }?;
                if role.is_some() && !work.read::<Account>(user_id)?.is_open() {
                    return Err(Refusal::NotFound("user").into());
                }
                let is_new = work.execute::<Staff>(pair::id(user_id, place_id), set)?;
                if let Some(role) = role.filter(|_| is_new) {
                    work.execute::<Reviews>(place_id, ReviewsCommand::ExcludeStaff { user_id, role, since: now })?;
                }
                Ok(user_id)
            })
            .await
    }

    /// Takes a person's reviews out of a place's rating, if they still have the role that they got at `since`.
    pub async fn exclude_reviews(
        &self,
        context: Context,
        place_id: PlaceId,
        user_id: UserId,
        since: Time,
    ) -> CommandResult<bool> {
        let unit = move |work: &mut UnitOfWork<'_>| match role_of(work, user_id, place_id)? {
            Some(role) => work.execute::<Reviews>(place_id, ReviewsCommand::ExcludeStaff { user_id, role, since }),
            None => Ok(false),
        };
        self.engine.run(context, unit).await
    }
}

/// Removes a deleted account from a place's staff.
pub fn erase_role(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    let Erasure { user_id, id, .. } = erasure;
    work.execute::<Staff>(pair::id(user_id, id), SetStaff { place_id: id.into(), user_id, role: None }).map(drop)
}
