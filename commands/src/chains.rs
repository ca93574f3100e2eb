//! Making and changing chains.

use plaza_domain::chain::{ChainCommand, Chains, MAX_PLACES};
use plaza_domain::merchant_terms::MerchantTerms;
use plaza_domain::place::Place;
use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, ChainId, Invalid, PlaceId, Refusal};
use uuid::Uuid;

use crate::{Abort, CommandResult, Context, UnitOfWork, UseCases, staff};

fn require_owner(work: &mut UnitOfWork<'_>, caller: Caller, place: PlaceId) -> Result<(), Abort> {
    staff::require(work, caller, place, StaffRole::Owner)?;
    Ok(work.read::<Place>(place)?.open().map(drop)?)
}

/// A branch is paid into its head's account. So joining a chain must not undo an account that an admin has set.
fn require_same_accounts(work: &mut UnitOfWork<'_>, head: PlaceId, branch: PlaceId) -> Result<(), Abort> {
    if work.read::<MerchantTerms>(MerchantTerms::ID)?.has_other_account_than(branch, head) {
        let detail =
            format!("the place {branch} has its own account at a payment provider; an admin must remove it first");
        return Err(Refusal::Rule { code: "has_own_account", detail }.into());
    }
    Ok(())
}

impl UseCases {
    /// Makes a chain of places that the caller owns. The first is its head.
    pub async fn create_chain(
        &self,
        context: Context,
        caller: Caller,
        name: String,
        place_ids: Vec<PlaceId>,
    ) -> CommandResult<ChainId> {
        let id = ChainId(Uuid::now_v7());
        let unit = move |work: &mut UnitOfWork<'_>| {
            let checked = &place_ids[..place_ids.len().min(MAX_PLACES)];
            staff::load_roles(work, caller, checked)?;
            work.load::<Place>(checked.iter().copied())?;
            checked.iter().try_for_each(|place| require_owner(work, caller, *place))?;
            checked.iter().try_for_each(|place| require_same_accounts(work, checked[0], *place))?;
            let create = ChainCommand::Create { name: name.clone(), place_ids: place_ids.clone() };
            work.execute::<Chains>(Chains::ID, (id, create)).map(|_| id)
        };
        self.resources().engine.run(context, unit).await
    }

    /// Changes a chain, for an owner of its head. A branch's owner must agree to its joining, and may take it out.
    pub async fn change_chain(
        &self,
        context: Context,
        caller: Caller,
        id: ChainId,
        command: ChainCommand,
    ) -> CommandResult<ChainId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let head = work.read::<Chains>(Chains::ID)?.head_of(id)?;
            match command {
                ChainCommand::Remove(place) if staff::is_owner(work, caller, place)? => {}
                _ => staff::require(work, caller, head, StaffRole::Owner)?,
            }
            if let ChainCommand::Add(place) = command {
                require_owner(work, caller, place)?;
                require_same_accounts(work, head, place)?;
            }
            work.execute::<Chains>(Chains::ID, (id, command.clone())).map(|_| id)
        };
        self.resources().engine.run(context, unit).await
    }
}

/// Checks that the caller may make a voucher of `seller` valid at these branches. A branch must honour the voucher, so
/// that takes someone who is staff there, or at the chain's head.
pub(crate) fn require_branches(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    seller: PlaceId,
    branches: &[PlaceId],
) -> Result<(), Abort> {
    if branches.is_empty() {
        return Ok(());
    }
    let chains = work.read::<Chains>(Chains::ID)?;
    if let Some(other) = branches.iter().find(|branch| !chains.are_together(seller, **branch)) {
        return Err(Invalid::new("branch_ids", format!("has {other}, which is not in this place's chain")).into());
    }
    let head = chains.head_over(seller)?;
    if staff::is_staff(work, caller, head)? {
        return Ok(());
    }
    staff::load_roles(work, caller, branches)?;
    branches.iter().try_for_each(|branch| staff::require(work, caller, *branch, StaffRole::Staff))
}
