//! Giving and removing roles at a place.

use plaza_domain::account::Account;
use plaza_domain::place::Place;
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::staff::{SetStaff, Staff, StaffRole};
use plaza_domain::time::Time;
use plaza_domain::{Caller, PlaceId, Refusal, Role, UserId, pair};

use super::Places;
use crate::staff::{require, role_of};
use crate::{CommandResult, Context, UnitOfWork};

impl Places {
    /// Gives a user a role at a place, or removes it. Admins manage owners, and owners manage staff. Anyone may give up
    /// their own role. With `only_if_new`, a user who has another role there keeps it, and the command is refused.
    pub async fn set_staff(
        &self,
        context: Context,
        caller: Caller,
        set: SetStaff,
        only_if_new: bool,
    ) -> CommandResult<UserId> {
        let SetStaff { place_id, user_id, role } = set;
        let now = self.clock.now();
        self.engine
            .run(context, move |work| {
                if user_id != caller.id || role.is_some() {
                    require(work, caller, place_id, StaffRole::Owner)?;
                    let roles = [role, role_of(work, user_id, place_id)?];
                    if only_if_new && roles[1].is_some_and(|present| Some(present) != role) {
                        let detail = "this person has another role at this place already".into();
                        return Err(Refusal::Rule { code: "already_staff", detail }.into());
                    }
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
        let exclude = move |work: &mut UnitOfWork<'_>| match role_of(work, user_id, place_id)? {
            Some(role) => work.execute::<Reviews>(place_id, ReviewsCommand::ExcludeStaff { user_id, role, since }),
            None => Ok(false),
        };
        self.engine.run(context, exclude).await
    }
}
