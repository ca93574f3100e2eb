//! Inviting someone to work at a place, and accepting such an invitation.

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::invitation::{Invitation, InvitationCommand, Offer, VALID_FOR};
use plaza_domain::place::Place;
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::{Caller, InvitationId, PlaceId, Refusal, UserId};
use plaza_identity::Phone;
use plaza_identity::invitations::{self, OpenInvitation};
use serde_json::json;
use uuid::Uuid;

use crate::{CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, staff};

#[derive(Clone)]
pub struct Invitations {
    engine: Engine,
    clock: Clock,
}

impl UseCases {
    pub fn invitations(&self) -> &Invitations {
        self.shared(|with| Invitations { engine: with.engine.clone(), clock: with.clock.clone() })
    }
}

impl Invitations {
    /// With a phone number, only the account that has this number can accept.
    pub async fn create(
        &self,
        context: Context,
        caller: Caller,
        place_id: PlaceId,
        role: StaffRole,
        phone: Option<Phone>,
    ) -> CommandResult<(InvitationId, Offer)> {
        let id = InvitationId(Uuid::now_v7());
        let expires_at = self.clock.now() + VALID_FOR;
        let offer = Offer { place_id, role, inviter_id: caller.id, expires_at };
        let row = OpenInvitation::new(id, offer, phone);
        let unit = move |work: &mut UnitOfWork<'_>| {
            staff::require_right_to_give(work, caller, place_id, role)?;
            work.read::<Place>(place_id)?.open()?;
            work.execute::<Invitation>(id, InvitationCommand::Create(offer))?;
            work.write(invitations::INSERT, &row).map(|()| (id, offer))
        };
        self.engine.run(context, unit).await
    }

    pub async fn withdraw(
        &self,
        context: Context,
        caller: Caller,
        place_id: PlaceId,
        id: InvitationId,
    ) -> CommandResult<()> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            staff::require(work, caller, place_id, StaffRole::Owner)?;
            if work.read::<Invitation>(id)?.offer()?.place_id != place_id {
                return Err(Refusal::NotFound("invitation").into());
            }
            if work.execute::<Invitation>(id, InvitationCommand::Withdraw)? {
                work.write(invitations::DELETE, &json!({ "id": id }))?;
            }
            Ok(())
        };
        self.engine.run(context, unit).await
    }

    /// Gives the role, unless the person has a higher one. An invitation is void once its sender may no longer give
    /// that role, so that an owner who has left cannot come back through a link of their own.
    pub async fn accept(&self, context: Context, user_id: UserId, id: InvitationId) -> CommandResult<PlaceId> {
        let now = self.clock.now();
        let unit = move |work: &mut UnitOfWork<'_>| {
            let Offer { place_id, role, inviter_id, .. } = work.read::<Invitation>(id)?.offer()?;
            if !work.execute::<Invitation>(id, InvitationCommand::Accept { user_id, now })? {
                let works_there = staff::role_of(work, user_id, place_id)?.is_some();
                return if works_there { Ok(place_id) } else { Err(Refusal::NotFound("invitation").into()) };
            }
            let is_from_admin = work.read::<Account>(inviter_id)?.is_acting_admin();
            let is_from_owner = staff::role_of(work, inviter_id, place_id)? == Some(StaffRole::Owner)
                && !work.read::<Account>(inviter_id)?.is_suspended();
            if !(is_from_admin || (is_from_owner && role < StaffRole::Owner)) {
                return Err(Refusal::NotFound("invitation").into());
            }
            work.read::<Place>(place_id)?.open()?;
            work.require_write(invitations::DELETE, &json!({ "id": id, "user_id": user_id }))?;
            if staff::role_of(work, user_id, place_id)? < Some(role) {
                staff::set(work, SetStaff { place_id, user_id, role: Some(role) }, now)?;
            }
            Ok(place_id)
        };
        match self.engine.run(context, unit).await {
            Err(CommandError::NotWritten) => Err(Refusal::NotFound("invitation").into()),
            committed => committed,
        }
    }
}
