//! Following and blocking.

use plaza_domain::account::Account;
use plaza_domain::follow::{Follow, FollowAction, FollowCommand};
use plaza_domain::{FollowId, Refusal, UserId, pair};

use crate::account_deletion::Erasure;
use crate::{Abort, CommandResult, Context, Engine, UnitOfWork, UseCases};

#[derive(Clone)]
pub struct Follows {
    pub(crate) engine: Engine,
}

fn id(one: UserId, other: UserId) -> FollowId {
    pair::id(one.min(other), one.max(other))
}

/// Whether `user` may see `other`: the other account is open and not suspended, and neither has blocked the other.
pub(crate) fn sees(work: &mut UnitOfWork<'_>, user: UserId, other: UserId) -> Result<bool, Abort> {
    Ok(work.read::<Account>(other)?.require_voice().is_ok() && !work.read::<Follow>(id(user, other))?.is_blocked())
}

pub(crate) fn execute(work: &mut UnitOfWork<'_>, command: FollowCommand) -> Result<(), Abort> {
    work.execute::<Follow>(id(command.user_id, command.other_id), command).map(drop)
}

impl UseCases {
    pub fn follows(&self) -> &Follows {
        self.shared(|with| Follows { engine: with.engine.clone() })
    }
}

impl Follows {
    /// Follows, unfollows, blocks or unblocks a user, and returns that user's id. Repeating an action changes nothing.
    pub async fn act(&self, context: Context, command: FollowCommand) -> CommandResult<UserId> {
        let FollowCommand { user_id, other_id, action } = command;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let own = work.read::<Account>(user_id)?.clone();
            let other = work.read::<Account>(other_id)?;
            let is_there = match action {
                FollowAction::Follow => own.require_voice().map(|()| other.require_voice().is_ok())?,
                FollowAction::Block => own.is_open() && other.is_open(),
                _ => other.is_open() || other.is_erased(),
            };
            if !is_there {
                return Err(Refusal::NotFound("user").into());
            }
            execute(work, command).map(|()| other_id)
        };
        self.engine.run(context, unit).await
    }
}

/// Ends the follows and blocks between a deleted account and one other, in both directions.
pub fn erase_relationship(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    execute(work, FollowCommand { user_id: erasure.user_id, other_id: erasure.id.into(), action: FollowAction::Sever })
}
