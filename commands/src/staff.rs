//! Who manages a place. A role is read in the unit of work that needs it, so its removal takes effect with the next
//! commit.

use plaza_domain::account::Account;
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::staff::{SetStaff, Staff, StaffRole};
use plaza_domain::time::Time;
use plaza_domain::{Caller, PlaceId, Refusal, UserId, pair};
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::postgres::Pool;

use crate::account_deletion::Erasure;
use crate::{Abort, CommandError, Context, Engine, UnitOfWork};

pub(crate) fn role_of(work: &mut UnitOfWork<'_>, user: UserId, place: PlaceId) -> Result<Option<StaffRole>, Abort> {
    Ok(work.read::<Staff>(pair::id(user, place))?.role())
}

/// Loads together the caller's roles at many places, for a unit of work that goes on to check each.
pub(crate) fn load_roles(work: &mut UnitOfWork<'_>, caller: Caller, places: &[PlaceId]) -> Result<(), Abort> {
    let unknown = places.iter().filter(|place| StaffRole::evident(caller, **place).is_none());
    work.load::<Staff>(unknown.map(|place| pair::id(caller.id, *place)))
}

fn holds(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<Option<StaffRole>, Abort> {
    let role = StaffRole::evident(caller, place).map_or_else(|| role_of(work, caller.id, place), Ok)?;
    // The caller's cached session may not show a recent suspension yet.
    let is_suspended = role.is_some() && caller.key_of.is_none() && work.read::<Account>(caller.id)?.is_suspended();
    Ok(role.filter(|_| !is_suspended))
}

pub(crate) fn is_staff(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<bool, Abort> {
    Ok(holds(work, caller, place)? >= Some(StaffRole::Staff))
}

pub(crate) fn is_owner(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<bool, Abort> {
    Ok(holds(work, caller, place)? == Some(StaffRole::Owner))
}

pub(crate) fn may_redeem(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<bool, Abort> {
    Ok(holds(work, caller, place)?.is_some())
}

/// Gives or removes a role. The reviews of someone who gets a role leave the place's rating.
pub(crate) fn set(work: &mut UnitOfWork<'_>, set: SetStaff, now: Time) -> Result<(), Abort> {
    let SetStaff { place_id, user_id, role } = set;
    let is_new = work.execute::<Staff>(pair::id(user_id, place_id), set)?;
    if let Some(role) = role.filter(|_| is_new) {
        work.execute::<Reviews>(place_id, ReviewsCommand::ExcludeStaff { user_id, role, since: now })?;
    }
    Ok(())
}

/// Reads from the log who has ever been an owner of a place, the latest first. A unit of work then checks who still is.
pub(crate) async fn past_owners(pool: &Pool, place: PlaceId) -> plaza_eventsourcing::Result<Vec<UserId>> {
    let select = sqlx::query_scalar(
        "SELECT (payload->>'user_id')::uuid FROM events_of_type('staff')
         WHERE payload->>'place_id' = $1::text AND payload->>'role' = 'owner' GROUP BY 1 ORDER BY max(position) DESC",
    );
    Ok(select.bind(place.to_string()).fetch_all(pool).timed().await?.into_iter().map(UserId).collect())
}

/// Returns those of `past_owners` who are owners now, except for one person.
pub(crate) fn other_owners(
    work: &mut UnitOfWork<'_>,
    place: PlaceId,
    past_owners: &[UserId],
    except: UserId,
) -> Result<Vec<UserId>, Abort> {
    let mut owners = Vec::new();
    for &user in past_owners.iter().filter(|user| **user != except) {
        if role_of(work, user, place)? == Some(StaffRole::Owner) && work.read::<Account>(user)?.is_open() {
            owners.push(user);
        }
    }
    Ok(owners)
}

pub(crate) fn require(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    place: PlaceId,
    needed: StaffRole,
) -> Result<(), Abort> {
    Ok(needed.admit(holds(work, caller, place)?)?)
}

/// Checks the caller's role before a costly step, such as screening. The unit of work that follows must check it again.
pub(crate) async fn require_first(
    engine: &Engine,
    context: Context,
    caller: Caller,
    place: PlaceId,
) -> Result<(), CommandError> {
    let unit = move |work: &mut UnitOfWork<'_>| require(work, caller, place, StaffRole::Staff);
    engine.run(context.metadata.into(), unit).await.map(drop)
}

/// Checks that the caller may give someone this role, or take it from them. Only an admin makes or removes an owner.
pub(crate) fn require_right_to_give(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    place: PlaceId,
    role: StaffRole,
) -> Result<(), Abort> {
    require(work, caller, place, StaffRole::Owner)?;
    if role == StaffRole::Owner && !work.read::<Account>(caller.id)?.is_acting_admin() {
        return Err(Refusal::Forbidden("an admin").into());
    }
    Ok(())
}

/// Removes a deleted account from a place's staff.
pub fn erase_role(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    let Erasure { user_id, id, .. } = erasure;
    work.execute::<Staff>(pair::id(user_id, id), SetStaff { place_id: id.into(), user_id, role: None }).map(drop)
}
