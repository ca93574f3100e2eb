//! Following and blocking.

use plaza_domain::account::Account;
use plaza_domain::follow::{Follow, FollowAction, FollowCommand};
use plaza_domain::{FollowId, Refusal, UserId};

use crate::engine::{Halt, Work};
use crate::{CommandResult, Context, Engine, pair};

#[derive(Clone)]
pub struct Follows {
    pub(crate) engine: Engine,
}

fn id(one: UserId, other: UserId) -> FollowId {
    pair::id(one.min(other), one.max(other))
}

/// Whether `other` is there for `user` to see.
pub(crate) fn sees(work: &mut Work<'_>, user: UserId, other: UserId) -> Result<bool, Halt> {
    Ok(work.read::<Account>(other)?.require_voice().is_ok() && !work.read::<Follow>(id(user, other))?.is_blocked())
}

pub(crate) fn execute(work: &mut Work<'_>, command: FollowCommand) -> Result<(), Halt> {
    work.execute::<Follow>(id(command.user_id, command.other_id), command).map(drop)
}

impl Follows {
    /// Doing so again changes nothing. Gives the other user.
    pub async fn act(&self, context: Context, command: FollowCommand) -> CommandResult<UserId> {
        let FollowCommand { user_id, other_id, action } = command;
        let unit = move |work: &mut Work<'_>| {
            let (own, other) = (work.read::<Account>(user_id)?.clone(), work.read::<Account>(other_id)?);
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
