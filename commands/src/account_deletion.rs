//! Deleting an account.
//!
//! One commit deletes the account and its key. A reactor then undoes, by ordinary events, all that the person had a part
//! in. So no read model, cache or outside consumer needs a rule of its own for erasure.

use plaza_domain::UserId;
use plaza_domain::account::Account;
use plaza_domain::time::Moment;
use plaza_identity::{Accounts, Sessions};
use uuid::Uuid;

use crate::{Abort, CommandResult, Committed, Context, Engine, UnitOfWork, UseCases, followed_up};

/// The names of the reactors that follow up a change to an account.
pub const PEOPLE: &str = "people";
pub const PICTURES: &str = "pictures";

/// One thing that a deleted account had a part in.
#[derive(Clone, Copy)]
pub struct Erasure {
    pub user_id: UserId,
    /// The id of the thing, as the feature's read model gives it.
    pub id: Uuid,
    pub now: Moment,
}

/// A feature's way to undo one such thing.
pub type Erase = fn(&mut UnitOfWork<'_>, Erasure) -> Result<(), Abort>;

#[derive(Clone)]
pub struct AccountDeletion {
    engine: Engine,
    accounts: Accounts,
}

impl UseCases {
    pub fn account_deletion(&self) -> &AccountDeletion {
        self.shared(|with| AccountDeletion { engine: with.engine.clone(), accounts: with.accounts.clone() })
    }
}

impl AccountDeletion {
    pub async fn delete(&self, context: Context, user: UserId, sessions: &Sessions) -> CommandResult<()> {
        let erased = sessions.changing(user, self.accounts.erase(context, user)).await?;
        let position = followed_up(&self.accounts.pool, &[PEOPLE, PICTURES], user.0, erased.position).await;
        Ok(Committed { value: (), position })
    }

    /// Undoes one thing that a person had a part in. It does nothing unless their account is deleted.
    pub async fn erase(&self, context: Context, user_id: UserId, id: Uuid, erase: Erase) -> CommandResult<()> {
        let erasure = Erasure { user_id, id, now: crate::now(&self.accounts.clock) };
        let unit = move |work: &mut UnitOfWork<'_>| {
            if work.read::<Account>(user_id)?.is_erased() { erase(work, erasure) } else { Ok(()) }
        };
        self.engine.run(context, unit).await
    }
}
