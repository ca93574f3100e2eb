//! Publishing, deleting and liking posts.

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::hold::{Cause, Held, Subject};
use plaza_domain::image::{Image, ImageCommand};
use plaza_domain::like::{Like, SetLike};
use plaza_domain::notice::Topic;
use plaza_domain::place::Place;
use plaza_domain::post::{Draft, Outline, Post, PostCommand, Published};
use plaza_domain::report::Outcome;
use plaza_domain::reviews::{Reviews, ReviewsCommand};
use plaza_domain::{Caller, PlaceId, PostId, Refusal, UserId, pair};
use plaza_eventsourcing::Committed;
use plaza_eventsourcing::postgres::Pool;
use plaza_identity::Keys;
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::screening::{Screening, holds};
use crate::{
    Abort, CommandResult, Context, Engine, UnitOfWork, UseCases, earlier_answer, follows, moderation, notices, staff,
};

#[derive(Clone)]
pub struct Posts {
    pub(crate) engine: Engine,
    pub(crate) keys: Keys,
    pub(crate) clock: Clock,
    pub(crate) screening: Screening,
    pool: Pool,
}

impl UseCases {
    pub fn posts(&self) -> &Posts {
        self.shared(|with| Posts {
            engine: with.engine.clone(),
            keys: with.keys.clone(),
            clock: with.clock.clone(),
            screening: self.screening().clone(),
            pool: with.log.pool().clone(),
        })
    }
}

impl Posts {
    /// Publishes a post, or holds it for a moderator. Returns its id, and whether it is held.
    pub async fn publish(&self, context: Context, author_id: UserId, draft: Draft) -> CommandResult<(PostId, bool)> {
        let Draft { text, place_id, rating, image_ids } = draft;
        let texts = [("title", text.title.as_deref()), ("body", Some(&*text.body))];
        let screened = tokio::try_join!(
            self.screening.texts("post", author_id, &texts),
            self.screening.pictures("post", author_id, "image_ids", &image_ids),
        );
        let held = match screened {
            Ok((of_texts, of_pictures)) => of_texts.or(of_pictures),
            Err(refusal) => {
                return self.repeated(context, earlier_answer(&self.engine, context).await?.ok_or(refusal)?).await;
            }
        };
        let id = PostId(Uuid::now_v7());
        let at = self.clock.now();
        let text = self.keys.of(author_id).await?.encrypt(id, &text)?;
        let past_owners = match place_id.zip(rating) {
            Some((place_id, _)) => staff::past_owners(&self.pool, place_id).await?,
            None => Vec::new(),
        };
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Account>(author_id)?.require_voice()?;
            let mut from_place = false;
            if let Some(place_id) = place_id {
                work.read::<Place>(place_id)?.open()?;
                from_place = staff::role_of(work, author_id, place_id)?.is_some();
            }
            let mut images = Vec::new();
            for &image_id in &image_ids {
                images.push(work.read::<Image>(image_id)?.offered_to(author_id, image_id)?);
                work.execute::<Image>(image_id, ImageCommand::Attach(id))?;
            }
            let post = Published { author_id, at, place_id, rating, images, from_place, text: text.clone() };
            work.create::<Post>(id, PostCommand::Publish { post: post.into(), is_held: held.is_some() })?;
            match (held, place_id.zip(rating)) {
                (Some(cause), _) => hold(work, id, author_id, cause)?,
                (None, Some((place_id, rating))) => {
                    set_review(work, place_id, author_id, id, Some(rating))?;
                    announce_review(work, id, author_id, (place_id, rating), &past_owners)?;
                }
                (None, None) => {}
            }
            Ok(id)
        };
        match self.engine.run(context, unit).await? {
            published if published.value == id => Ok(published.map(|id| (id, held.is_some()))),
            earlier => self.repeated(context, earlier).await,
        }
    }

    /// Answers a repeated request by the post as it is, since screening may judge the same text differently by now.
    pub(crate) async fn repeated(&self, context: Context, earlier: Committed<PostId>) -> CommandResult<(PostId, bool)> {
        let id = earlier.value;
        let read = move |work: &mut UnitOfWork<'_>| Ok(work.read::<Post>(id)?.is_held());
        let is_held = self.engine.run(context.metadata.into(), read).await?.value;
        Ok(earlier.map(|id| (id, is_held)))
    }

    /// Deletes a post. Deleting it again changes nothing.
    pub async fn delete(&self, context: Context, caller: Caller, id: PostId) -> CommandResult<()> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let author_id = work.read::<Post>(id)?.outline()?.author_id;
            if !caller.may_act_for(author_id) {
                shown_to(work, caller.id, id)?;
                return Err(Refusal::Forbidden("its author or an admin").into());
            }
            let author_left = work.read::<Account>(author_id)?.is_erased();
            if caller.id != author_id && !author_left && !work.read::<Post>(id)?.is_deleted() {
                notices::give(work, &[author_id], Topic::PostRemoved { post_id: id })?;
                moderation::close_reports(work, id.0, Outcome::Deleted)?;
            }
            change(work, id, PostCommand::Delete { author_left })
        };
        self.engine.run(context, unit).await
    }

    /// Likes a post, or takes the like back. A like can be taken back even if the post is hidden or deleted.
    pub async fn set_like(
        &self,
        context: Context,
        user_id: UserId,
        post_id: PostId,
        liked: bool,
    ) -> CommandResult<PostId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            if liked {
                work.read::<Account>(user_id)?.require_voice()?;
                shown_to(work, user_id, post_id)?;
            }
            set_like(work, user_id, post_id, liked).map(|()| post_id)
        };
        self.engine.run(context, unit).await
    }
}

pub(crate) fn hold(work: &mut UnitOfWork<'_>, id: PostId, user_id: UserId, cause: Cause) -> Result<(), Abort> {
    holds::open(work, id.0, Held { user_id, subject: Subject::Post, cause, text: None })
}

/// Tells a place's owners of a new review.
pub(crate) fn announce_review(
    work: &mut UnitOfWork<'_>,
    post_id: PostId,
    author_id: UserId,
    (place_id, rating): (PlaceId, u8),
    past_owners: &[UserId],
) -> Result<(), Abort> {
    let owners = staff::other_owners(work, place_id, past_owners, author_id)?;
    let place_name = work.read::<Place>(place_id)?.existing()?.name.clone();
    notices::give(work, &owners, Topic::Reviewed { post_id, place_id, place_name, rating })
}

pub(crate) fn set_review(
    work: &mut UnitOfWork<'_>,
    place_id: PlaceId,
    user_id: UserId,
    post_id: PostId,
    rating: Option<u8>,
) -> Result<(), Abort> {
    let by_staff = staff::role_of(work, user_id, place_id)?.is_some();
    work.execute::<Reviews>(place_id, ReviewsCommand::Set { user_id, post_id, rating, by_staff }).map(drop)
}

pub(crate) fn set_like(work: &mut UnitOfWork<'_>, user_id: UserId, post_id: PostId, liked: bool) -> Result<(), Abort> {
    let author_id = work.read::<Post>(post_id)?.outline()?.author_id;
    work.execute::<Like>(pair::id(user_id, post_id), SetLike { user_id, post_id, author_id, liked }).map(drop)
}

pub(crate) fn shown_to(work: &mut UnitOfWork<'_>, user: UserId, id: PostId) -> Result<(), Abort> {
    let post = work.read::<Post>(id)?;
    let is_shown = post.is_shown();
    let author = post.outline()?.author_id;
    if !is_shown || !follows::sees(work, user, author)? {
        return Err(Refusal::NotFound("post").into());
    }
    Ok(())
}

/// Hides, restores or deletes a post. The place's rating and the post's pictures are updated in the same commit.
pub(crate) fn change(work: &mut UnitOfWork<'_>, id: PostId, command: PostCommand) -> Result<(), Abort> {
    let after = work.read::<Post>(id)?.after(command.clone())?;
    let review = after.outline()?.review();
    let Outline { author_id, image_ids, .. } = after.outline()?.clone();
    work.execute::<Post>(id, command)?;
    if let Some((place_id, rating)) = review {
        let rating = after.is_shown().then_some(rating);
        set_review(work, place_id, author_id, id, rating)?;
    }
    if after.is_held() && after.is_deleted() {
        holds::withdraw(work, id.0)?;
    }
    for image_id in image_ids.into_iter().filter(|_| after.is_deleted()) {
        work.execute::<Image>(image_id, ImageCommand::Remove)?;
    }
    Ok(())
}

/// Deletes a post of a deleted account.
pub fn erase_post(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    change(work, erasure.id.into(), PostCommand::Delete { author_left: true })
}

/// Takes back a like of a deleted account.
pub fn erase_like(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    set_like(work, erasure.user_id, erasure.id.into(), false)
}
