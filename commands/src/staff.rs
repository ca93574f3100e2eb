//! Who manages a place. A role is read in the unit of work that needs it, so its removal takes effect with the next
//! commit.

use plaza_domain::account::Account;
use plaza_domain::staff::{SetStaff, Staff, StaffRole};
use plaza_domain::{Caller, PlaceId, UserId, pair};

use crate::account_deletion::Erasure;
use crate::{Abort, UnitOfWork};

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

/// Removes a deleted account from a place's staff.
pub fn erase_role(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    let Erasure { user_id, id, .. } = erasure;
    work.execute::<Staff>(pair::id(user_id, id), SetStaff { place_id: id.into(), user_id, role: None }).map(drop)
}
