//! Commenting on posts. Everything that happens to a comment afterwards is as for any post.

use plaza_domain::account::Account;
use plaza_domain::notice::Topic;
use plaza_domain::post::{Comment, Post, PostCommand, PostText};
use plaza_domain::staff::StaffRole;
use plaza_domain::{Invalid, PostId, UserId};
use uuid::Uuid;

use crate::posts::{self, Posts};
use crate::{Abort, CommandResult, Context, UnitOfWork, earlier_answer, notices, staff};

impl Posts {
    /// Publishes a comment, or holds it for a moderator. Returns its id, and whether it is held.
    pub async fn comment(
        &self,
        context: Context,
        author_id: UserId,
        parent_id: PostId,
        text: PostText,
    ) -> CommandResult<(PostId, bool)> {
        let held = match self.screening.texts("comment", author_id, &[("body", Some(&text.body))]).await {
            Ok(held) => held,
            Err(refusal) => {
                return self.repeated(context, earlier_answer(&self.engine, context).await?.ok_or(refusal)?).await;
            }
        };
        let id = PostId(Uuid::now_v7());
        let at = self.clock.now();
        let text = self.keys.of(author_id).await?.encrypt(id, &text)?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Account>(author_id)?.require_voice()?;
            posts::shown_to(work, author_id, parent_id)?;
            let parent = work.read::<Post>(parent_id)?.outline()?;
            if parent.parent_id.is_some() {
                return Err(Invalid::new("id", "is a comment; comment on the post that it is about").into());
            }
            let role = parent.place_id.map_or(Ok(None), |place| staff::role_of(work, author_id, place))?;
            let from_place = role >= Some(StaffRole::Staff);
            let comment = Comment { author_id, at, parent_id, from_place, text: text.clone() }.into();
            work.create::<Post>(id, PostCommand::Comment { comment, is_held: held.is_some() })?;
            match held {
                Some(cause) => posts::hold(work, id, author_id, cause)?,
                None => announce(work, parent_id, author_id, from_place)?,
            }
            Ok(id)
        };
        match self.engine.run(context, unit).await? {
            published if published.value == id => Ok(published.map(|id| (id, held.is_some()))),
            earlier => self.repeated(context, earlier).await,
        }
    }
}

/// Tells a post's author of a new comment, unless it is their own.
pub(crate) fn announce(
    work: &mut UnitOfWork<'_>,
    post_id: PostId,
    commenter: UserId,
    from_place: bool,
) -> Result<(), Abort> {
    let post = work.read::<Post>(post_id)?;
    let recipient = Some(post.outline()?.author_id).filter(|author| *author != commenter && post.is_shown());
    notices::give(work, recipient.as_slice(), Topic::Commented { post_id, from_place })
}
