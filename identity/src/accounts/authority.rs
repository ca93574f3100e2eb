//! Who may act on someone else's account. The roles are read in the unit of work, because a session's cached role may be
//! a second old. The operator at the command line may do anything.

use plaza_domain::account::Account;
use plaza_domain::{Actor, Refusal, UserId};

use super::{Abort, Accounts, Context, UnitOfWork};
use crate::Result;

/// Refuses staff who have just lost their role, and anyone but an admin who acts on another of the site's staff.
pub(super) fn require_over(work: &mut UnitOfWork<'_>, context: Context, target: UserId) -> Result<(), Abort> {
    let Actor::User(actor) = context.metadata.actor else { return Ok(()) };
    let actor = work.read::<Account>(actor)?.clone();
    if actor.is_suspended() {
        return Err(Refusal::Suspended.into());
    }
    if !actor.is_acting_admin()
        && (!actor.role().is_site_staff() || work.read::<Account>(target)?.role().is_site_staff())
    {
        return Err(Refusal::Forbidden("an admin").into());
    }
    Ok(())
}

/// Some admins, any of whom can stay when another goes.
pub(super) struct Admins(Vec<UserId>);

impl Accounts {
    pub(super) async fn some_admins(&self) -> Result<Admins> {
        self.admins(10).await.map(Admins)
    }
}

impl Admins {
    /// Refuses to take away the last admin. Of two admins who remove each other at once, only one succeeds.
    pub fn require_another(&self, work: &mut UnitOfWork<'_>, context: Context, leaving: UserId) -> Result<(), Abort> {
        if context.metadata.actor == Actor::Operator || !work.read::<Account>(leaving)?.is_acting_admin() {
            return Ok(());
        }
        for &other in self.0.iter().filter(|other| **other != leaving) {
            if work.read::<Account>(other)?.is_acting_admin() {
                return Ok(());
            }
        }
        Err(crate::rule("last_admin", "this is the site's last admin; make someone else an admin first").into())
    }
}
