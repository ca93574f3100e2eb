//! Merging a duplicate into another place.
//!
//! One commit ends the duplicate. A reactor then moves each of its vouchers, posts and favourites by an ordinary event.
//! Roles and API keys stay behind, so that nobody gains access by a merge.

use plaza_domain::account::Account;
use plaza_domain::chain::Chains;
use plaza_domain::favorite::{Favorite, SetFavorite};
use plaza_domain::image::SITE_OWNER;
use plaza_domain::notice::Topic;
use plaza_domain::place::{Place, PlaceCommand};
use plaza_domain::post::{Post, PostCommand};
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::voucher::{Voucher, VoucherCommand};
use plaza_domain::{Invalid, PlaceId, PostId, UserId, VoucherId, pair};

use super::Places;
use crate::{Abort, CommandResult, Committed, Context, UnitOfWork, followed_up, notices, posts, staff};

/// The name of the reactor that runs after a place is merged.
pub const MERGES: &str = "merges";

/// Returns the place that stands for this one: itself, or the last of those into which it has been merged.
pub(crate) fn surviving(work: &mut UnitOfWork<'_>, mut id: PlaceId) -> Result<PlaceId, Abort> {
    // This ends, because a place can only be merged into one that is open.
    while let Some(into) = work.read::<Place>(id)?.merged_into() {
        id = into;
    }
    Ok(id)
}

impl Places {
    /// Merges a place into an open one, and waits briefly for its contents to move. The owners of both are told.
    /// Merging again changes nothing.
    pub async fn merge(&self, context: Context, id: PlaceId, into: PlaceId) -> CommandResult<PlaceId> {
        let past_owners =
            [(id, staff::past_owners(&self.pool, id).await?), (into, staff::past_owners(&self.pool, into).await?)];
        let unit = move |work: &mut UnitOfWork<'_>| {
            let is_new = work.execute::<Place>(id, PlaceCommand::MergeInto(into))?;
            if id == into || work.read::<Place>(into)?.open().is_err() {
                return Err(Invalid::new("into_id", "must be another place, which is open").into());
            }
            work.read::<Chains>(Chains::ID)?.require_outside(id)?;
            let name = work.read::<Place>(id)?.existing()?.name.clone();
            for (place_id, past_owners) in past_owners.iter().filter(|_| is_new) {
                let owners = staff::other_owners(work, *place_id, past_owners, SITE_OWNER)?;
                let topic =
                    Topic::Merged { place_id: *place_id, place_name: name.clone(), is_duplicate: *place_id == id };
                notices::give(work, &owners, topic)?;
            }
            Ok(into)
        };
        let Committed { value, position } = self.engine.run(context, unit).await?;
        Ok(Committed { value, position: followed_up(&self.pool, &[MERGES], id.0, position).await })
    }

    pub async fn move_voucher(&self, context: Context, id: VoucherId) -> CommandResult<bool> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let from = work.read::<Voucher>(id)?.place_id()?;
            let to = surviving(work, from)?;
            work.execute::<Voucher>(id, VoucherCommand::Move(to))
        };
        self.engine.run(context, unit).await
    }

    /// A review that did not count at the duplicate does not count at the other place either.
    pub async fn move_post(&self, context: Context, post_id: PostId) -> CommandResult<bool> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let post = work.read::<Post>(post_id)?.clone();
            let outline = post.outline()?;
            let user_id = outline.author_id;
            let Some(from) = outline.place_id else { return Ok(false) };
            let to = surviving(work, from)?;
            if !work.execute::<Post>(post_id, PostCommand::Move(to))? {
                return Ok(false);
            }
            if work.read::<Reviews>(from)?.excludes(post_id) {
                work.execute::<Reviews>(to, ReviewsCommand::Exclude { user_id, post_id })?;
            } else if outline.rating.is_some() && post.is_shown() {
                posts::set_review(work, from, user_id, post_id, None)?;
                posts::set_review(work, to, user_id, post_id, outline.rating)?;
            }
            Ok(true)
        };
        self.engine.run(context, unit).await
    }

    pub async fn move_favorite(&self, context: Context, from: PlaceId, user_id: UserId) -> CommandResult<bool> {
        let day = crate::now(&self.clock).day;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let to = surviving(work, from)?;
            let is_erased = work.read::<Account>(user_id)?.is_erased();
            let mut set = |place_id, kept| {
                work.execute::<Favorite>(pair::id(user_id, place_id), SetFavorite { user_id, place_id, kept, day })
            };
            Ok(from != to && set(from, false)? && !is_erased && set(to, true)?)
        };
        self.engine.run(context, unit).await
    }
}
