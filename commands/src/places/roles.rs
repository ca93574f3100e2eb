//! Giving and removing roles at a place.

use plaza_domain::account::Account;
use plaza_domain::api_key::{ApiKey, ApiKeyCommand};
use plaza_domain::place::Place;
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::time::Time;
use plaza_domain::{Actor, Caller, PlaceId, Refusal, UserId};
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::postgres::Pool;
use uuid::Uuid;

use super::Places;
use crate::staff::{self, require, role_of};
use crate::{CommandResult, Context, UnitOfWork, UseCases};

/// What to do in the special cases of a change of role.
#[derive(Clone, Copy, Default)]
pub struct RoleOptions {
    /// Refuses instead of replacing another role that the user has there.
    pub only_if_new: bool,
    /// Allows leaving an open place without an owner.
    pub even_if_last: bool,
    /// Also revokes the place's API keys that the user has made.
    pub revoke_keys: bool,
}

async fn keys_made_by(pool: &Pool, user: UserId, place: PlaceId) -> plaza_eventsourcing::Result<Vec<Uuid>> {
    let select = sqlx::query_scalar(
        "SELECT aggregate_id::uuid FROM events_of_type('api_key')
         WHERE sequence = 1 AND payload->>'place_id' = $1 AND metadata->>'actor' = $2",
    );
    select.bind(place.to_string()).bind(Actor::User(user).to_string()).fetch_all(pool).timed().await
}

impl UseCases {
    /// Gives a user a role at a place, or removes it. Admins manage owners, and owners manage everyone else. Anyone may
    /// give up their own role.
    pub async fn set_staff(
        &self,
        context: Context,
        caller: Caller,
        set: SetStaff,
        options: RoleOptions,
    ) -> CommandResult<UserId> {
        let SetStaff { place_id, user_id, role } = set;
        let resources = self.resources();
        let now = resources.clock.now();
        let pool = resources.log.pool();
        let past_owners = staff::past_owners(pool, place_id).await?;
        let keys = if options.revoke_keys { keys_made_by(pool, user_id, place_id).await? } else { Vec::new() };
        let unit = move |work: &mut UnitOfWork<'_>| {
            let present = role_of(work, user_id, place_id)?;
            if user_id != caller.id || role.is_some() || (options.revoke_keys && present.is_none()) {
                require(work, caller, place_id, StaffRole::Owner)?;
                if options.only_if_new && present.is_some() && present != role {
                    let detail = "this person has another role at this place already".into();
                    return Err(Refusal::Rule { code: "already_staff", detail }.into());
                }
                for role in role.into_iter().chain(present) {
                    staff::require_right_to_give(work, caller, place_id, role)?;
                }
            }
            let place = work.read::<Place>(place_id)?;
            if role.is_some() { place.open() } else { place.existing() }?;
            let loses_owner = !place.is_closed() && present == Some(StaffRole::Owner) && role != present;
            if loses_owner
                && !options.even_if_last
                && staff::other_owners(work, place_id, &past_owners, user_id)?.is_empty()
            {
                let detail = "this is the place's last owner; make another first, or send even_if_last".into();
                return Err(Refusal::Rule { code: "last_owner", detail }.into());
            }
            if role.is_some() && !work.read::<Account>(user_id)?.is_open() {
                return Err(Refusal::NotFound("user").into());
            }
            for &key in &keys {
                work.execute::<ApiKey>(key.into(), ApiKeyCommand::Revoke(place_id))?;
            }
            staff::set(work, set, now).map(|()| user_id)
        };
        resources.engine.run(context, unit).await
    }
}

impl Places {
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
