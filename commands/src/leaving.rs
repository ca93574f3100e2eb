//! Leaving for good.
//!
//! One commit deletes the account and its key. Reactors then undo, by ordinary events, all that the person had a part
//! in, so that no read model, cache or outside consumer needs a rule of its own.

use plaza_domain::UserId;
use plaza_domain::account::{Account, Trace};
use plaza_domain::chat::{Chat, ChatCommand};
use plaza_domain::favorite::{Favorite, SetFavorite};
use plaza_domain::follow::{FollowAction, FollowCommand};
use plaza_domain::image::{Image, ImageCommand};
use plaza_domain::link::{Link, LinkCommand};
use plaza_domain::post::{Ground, PostCommand};
use plaza_domain::preferences::{Preferences, PreferencesCommand};
use plaza_domain::staff::{SetStaff, Staff};
use plaza_domain::time::Moment;
use plaza_identity::{Accounts, Sessions};

use uuid::Uuid;

use crate::engine::Work;
use crate::{CommandResult, Committed, Context, Engine, challenges, followed_up, follows, pair, posts};

/// The reactors that follow a change to an account up.
pub const PEOPLE: &str = "people";
pub const PICTURES: &str = "pictures";

#[derive(Clone)]
pub struct Leaving {
    pub(crate) engine: Engine,
    pub(crate) accounts: Accounts,
}

impl Leaving {
    pub async fn leave(&self, context: Context, user: UserId, sessions: &Sessions) -> CommandResult<()> {
        let position = self.accounts.erase(context.cause, context.idempotency, user, Some(sessions)).await?;
        Ok(Committed {
            value: (),
            position: followed_up(&self.accounts.pool, &[PEOPLE, PICTURES], user.0, position).await,
        })
    }

    /// Brings a trace in line with its person's account as it is now. All go with an erased one, and posts are hidden
    /// for as long as it is suspended.
    pub async fn align(&self, context: Context, user_id: UserId, (trace, id): (Trace, Uuid)) -> CommandResult<()> {
        let now @ Moment { day, .. } = crate::now(&self.accounts.clock);
        let unit = move |work: &mut Work<'_>| {
            let account = work.read::<Account>(user_id)?.clone();
            let (place_id, other_id) = (id.into(), id.into());
            match trace {
                Trace::Post if !account.is_erased() => {
                    posts::change(work, id.into(), PostCommand::SetHidden(Ground::Suspension, account.is_suspended()))
                }
                _ if !account.is_erased() => Ok(()),
                Trace::Post => posts::change(work, id.into(), PostCommand::Delete { author_left: true }),
                Trace::Link => work.execute::<Link>(id.into(), LinkCommand::Delete).map(drop),
                Trace::Chat => work.execute::<Chat>(id.into(), ChatCommand::Delete).map(drop),
                Trace::Preference => {
                    work.execute::<Preferences>(user_id, PreferencesCommand::Forget(id.into())).map(drop)
                }
                Trace::Like => posts::set_like(work, user_id, id.into(), false),
                Trace::Image => work.execute::<Image>(id.into(), ImageCommand::Remove).map(drop),
                Trace::Tie => follows::execute(work, FollowCommand { user_id, other_id, action: FollowAction::Sever }),
                Trace::Favorite => {
                    let remove = SetFavorite { user_id, place_id, kept: false, day };
                    work.execute::<Favorite>(pair::id(user_id, id), remove).map(drop)
                }
                Trace::Role => {
                    work.execute::<Staff>(pair::id(user_id, id), SetStaff { place_id, user_id, role: None }).map(drop)
                }
                Trace::Slot => challenges::leave(work, user_id, id.into(), now),
            }
        };
        self.engine.run(context, unit).await
    }
}
