//! Something that a user published. It is never edited.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::image::Picture;
use crate::text::{optional_line, optional_prose};
use crate::time::Time;
use crate::{Encrypted, ImageId, Invalid, PlaceId, PostId, Refusal, UserId};

const MAX_TITLE_CHARS: usize = 255;
const MAX_BODY_CHARS: usize = 10_000;
const MAX_IMAGES: usize = 20;

/// The part of a post that is stored as encrypted JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PostText {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub body: String,
}

/// A post as its author sent it, after validation.
#[derive(Clone, Debug)]
pub struct Draft {
    pub text: PostText,
    pub place_id: Option<PlaceId>,
    pub rating: Option<u8>,
    pub image_ids: Vec<ImageId>,
}

impl Draft {
    pub fn new(
        title: Option<&str>,
        body: &str,
        place_id: Option<PlaceId>,
        rating: Option<f64>,
        image_ids: Vec<ImageId>,
    ) -> Result<Self, Invalid> {
        let title = optional_line("title", title, MAX_TITLE_CHARS)?;
        let body = optional_prose("body", Some(body), MAX_BODY_CHARS)?;
        if body.is_none() && image_ids.is_empty() {
            return Err(Invalid::new("body", "must not be empty, unless the post has pictures"));
        }
        if image_ids.len() > MAX_IMAGES {
            return Err(Invalid::new("image_ids", format!("must have at most {MAX_IMAGES} entries")));
        }
        if (1..image_ids.len()).any(|index| image_ids[..index].contains(&image_ids[index])) {
            return Err(Invalid::new("image_ids", "must not have a picture twice"));
        }
        let whole = |typed| (1..=5).find(|stars| f64::from(*stars) == typed);
        let rating = rating.map(|typed| whole(typed).ok_or_else(|| Invalid::new("rating", "must be 1, 2, 3, 4 or 5")));
        let rating = rating.transpose()?;
        if rating.is_some() && place_id.is_none() {
            return Err(Invalid::new("place_id", "is needed when rating is given"));
        }
        Ok(Self { text: PostText { title, body: body.unwrap_or_default() }, place_id, rating, image_ids })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    pub author_id: UserId,
    pub at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place_id: Option<PlaceId>,
    /// From 1 to 5. It makes the post a review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rating: Option<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Picture>,
    /// Its title and its body.
    pub text: Encrypted,
}

/// Why a post is hidden. Several may hold at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    Moderation,
    Suspension,
    /// It waits for a moderator.
    Screening,
}

/// The parts of a published post that later commands need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub author_id: UserId,
    pub review: Option<(PlaceId, u8)>,
    pub image_ids: Vec<ImageId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Post {
    outline: Option<Outline>,
    hidden_for: Vec<Ground>,
    deleted: bool,
}

#[derive(Clone, Debug)]
pub enum PostCommand {
    Publish(Box<Published>),
    /// Stores a post, and hides it until a moderator has judged it.
    Hold(Box<Published>),
    /// Ends that wait. A post that is not approved stays hidden, as if a moderator had hidden it.
    Judge {
        approved: bool,
    },
    SetHidden(Ground, bool),
    Delete {
        author_left: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum PostEvent {
    /// A user published a post.
    PostPublished(Box<Published>),
    /// It is hidden from all but its author and admins.
    PostHidden { author_id: UserId, ground: Ground },
    /// One ground for hiding it is gone. It is `shown` again unless another holds.
    PostRestored { author_id: UserId, ground: Ground, shown: bool },
    /// It was deleted, by its author or an admin, or because its author left.
    PostDeleted { author_id: UserId, author_left: bool },
}

domain_event!(PostEvent);

impl Post {
    /// Returns the post's outline, even if the post was deleted.
    pub fn outline(&self) -> Result<&Outline, Refusal> {
        self.outline.as_ref().ok_or(Refusal::NotFound("post"))
    }

    /// Returns the post as it would be after this command.
    pub fn after(&self, command: PostCommand) -> Result<Self, Refusal> {
        let mut after = self.clone();
        self.decide(command)?.into_iter().for_each(|event| after.apply(event));
        Ok(after)
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted
    }

    pub fn is_held(&self) -> bool {
        self.hidden_for.contains(&Ground::Screening)
    }

    pub fn is_shown(&self) -> bool {
        self.outline.is_some() && !self.deleted && self.hidden_for.is_empty()
    }
}

impl Decide for Post {
    type Id = PostId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: PostCommand) -> Result<Vec<PostEvent>, Refusal> {
        let author = self.outline().map(|outline| outline.author_id);
        Ok(match command {
            PostCommand::Publish(post) if author.is_err() => vec![PostEvent::PostPublished(post)],
            PostCommand::Hold(post) if author.is_err() => {
                let hidden = PostEvent::PostHidden { author_id: post.author_id, ground: Ground::Screening };
                vec![PostEvent::PostPublished(post), hidden]
            }
            PostCommand::Publish(_) | PostCommand::Hold(_) => Vec::new(),
            _ if self.deleted => Vec::new(),
            PostCommand::Judge { approved: true } => self.decide(PostCommand::SetHidden(Ground::Screening, false))?,
            PostCommand::Judge { approved: false } => {
                let hide = PostCommand::SetHidden(Ground::Moderation, true);
                [self.decide(hide.clone())?, self.after(hide)?.decide(PostCommand::Judge { approved: true })?].concat()
            }
            PostCommand::SetHidden(ground, hidden) if hidden == self.hidden_for.contains(&ground) => {
                author.map(|_| Vec::new())?
            }
            PostCommand::SetHidden(ground, true) => vec![PostEvent::PostHidden { author_id: author?, ground }],
            PostCommand::SetHidden(ground, false) => {
                vec![PostEvent::PostRestored { author_id: author?, ground, shown: self.hidden_for == [ground] }]
            }
            PostCommand::Delete { author_left } => vec![PostEvent::PostDeleted { author_id: author?, author_left }],
        })
    }
}

impl Aggregate for Post {
    const TYPE: &'static str = "post";
    type Command = PostCommand;
    type Event = PostEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: PostEvent) {
        match event {
            PostEvent::PostPublished(post) => {
                let image_ids = post.images.iter().map(|image| image.id).collect();
                self.outline =
                    Some(Outline { author_id: post.author_id, review: post.place_id.zip(post.rating), image_ids });
            }
            PostEvent::PostHidden { ground, .. } => self.hidden_for.push(ground),
            PostEvent::PostRestored { ground, .. } => self.hidden_for.retain(|other| *other != ground),
            PostEvent::PostDeleted { .. } => self.deleted = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{execute, id};

    #[test]
    fn a_post_is_shown_again_only_when_no_ground_for_hiding_it_is_left() {
        let outline = Outline { author_id: id(1), review: None, image_ids: Vec::new() };
        let mut post = Post { outline: Some(outline), ..Post::default() };
        let mut set = |ground, hidden| execute(&mut post, PostCommand::SetHidden(ground, hidden)).unwrap();
        let restored = |ground, shown| [PostEvent::PostRestored { author_id: id(1), ground, shown }];

        assert_eq!(
            [Ground::Moderation, Ground::Suspension, Ground::Suspension].map(|it| set(it, true).len()),
            [1, 1, 0]
        );
        assert_eq!(set(Ground::Suspension, false), restored(Ground::Suspension, false));
        assert_eq!(set(Ground::Moderation, false), restored(Ground::Moderation, true));
    }
}
