//! Something that a user published. It is never edited. A comment is a post with a parent, so the same rules hide and
//! delete both.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::image::{self, Picture};
use crate::text::{optional_line, optional_prose};
use crate::time::Time;
use crate::{Encrypted, ImageId, Invalid, PlaceId, PostId, Refusal, UserId};

const MAX_TITLE_CHARS: usize = 255;
const MAX_BODY_CHARS: usize = 10_000;
const MAX_COMMENT_CHARS: usize = 2000;
const MAX_IMAGES: usize = 20;

/// The part of a post that is stored as encrypted JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PostText {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub body: String,
}

impl PostText {
    pub fn of_comment(body: &str) -> Result<Self, Invalid> {
        let body = optional_prose("body", Some(body), MAX_COMMENT_CHARS)?;
        Ok(Self { title: None, body: body.ok_or_else(|| Invalid::new("body", "must not be empty"))? })
    }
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
        image::check_list(&image_ids, MAX_IMAGES)?;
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
    /// Whether its author had a role at that place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_place: bool,
    /// Its title and its body.
    pub text: Encrypted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comment {
    pub author_id: UserId,
    pub at: Time,
    /// The post that it is about.
    pub parent_id: PostId,
    /// Whether its author was staff or an owner of that post's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_place: bool,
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
    pub place_id: Option<PlaceId>,
    pub rating: Option<u8>,
    pub parent_id: Option<PostId>,
    pub from_place: bool,
    pub image_ids: Vec<ImageId>,
}

impl Outline {
    fn by(author_id: UserId) -> Self {
        Self { author_id, place_id: None, rating: None, parent_id: None, from_place: false, image_ids: Vec::new() }
    }

    /// Returns the place and the rating, if the post is a review.
    pub fn review(&self) -> Option<(PlaceId, u8)> {
        self.place_id.zip(self.rating)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Post {
    outline: Option<Outline>,
    hidden_for: Vec<Ground>,
    deleted: bool,
}

#[derive(Clone, Debug)]
pub enum PostCommand {
    /// A post that `is_held` is hidden until a moderator has judged it.
    Publish {
        post: Box<Published>,
        is_held: bool,
    },
    Comment {
        comment: Box<Comment>,
        is_held: bool,
    },
    /// Its place was merged into this one.
    Move(PlaceId),
    /// Ends the wait of a held post. A post that is not approved stays hidden, as if a moderator had hidden it.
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
    /// A user commented on a post. The comment's later events are those of a post, with its `parent_id`.
    CommentPublished(Box<Comment>),
    /// Its place was merged into `place_id`.
    PostMoved { author_id: UserId, place_id: PlaceId },
    /// The post is hidden from all but its author and admins.
    PostHidden {
        author_id: UserId,
        ground: Ground,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_id: Option<PostId>,
    },
    /// One ground for hiding it is gone. It is `shown` again unless another holds.
    PostRestored {
        author_id: UserId,
        ground: Ground,
        shown: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_id: Option<PostId>,
    },
    /// The post was deleted, by its author or an admin, or because its author left.
    PostDeleted {
        author_id: UserId,
        author_left: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_id: Option<PostId>,
    },
}

domain_event!(PostEvent);

impl PostEvent {
    /// For an event of a comment, returns the post that the comment is about.
    pub fn parent_id(&self) -> Option<PostId> {
        match self {
            Self::CommentPublished(comment) => Some(comment.parent_id),
            Self::PostHidden { parent_id, .. }
            | Self::PostRestored { parent_id, .. }
            | Self::PostDeleted { parent_id, .. } => *parent_id,
            Self::PostPublished(_) | Self::PostMoved { .. } => None,
        }
    }
}

fn published(first: PostEvent, author_id: UserId, is_held: bool) -> Vec<PostEvent> {
    let hidden = PostEvent::PostHidden { author_id, ground: Ground::Screening, parent_id: first.parent_id() };
    [first].into_iter().chain(is_held.then_some(hidden)).collect()
}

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
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: PostCommand) -> Result<Vec<PostEvent>, Refusal> {
        let author = self.outline().map(|outline| outline.author_id);
        let parent_id = self.outline.as_ref().and_then(|outline| outline.parent_id);
        Ok(match command {
            PostCommand::Publish { .. } | PostCommand::Comment { .. } if author.is_ok() => Vec::new(),
            PostCommand::Publish { post, is_held } => {
                published(PostEvent::PostPublished(post.clone()), post.author_id, is_held)
            }
            PostCommand::Comment { comment, is_held } => {
                published(PostEvent::CommentPublished(comment.clone()), comment.author_id, is_held)
            }
            _ if self.deleted => Vec::new(),
            PostCommand::Move(place_id) if self.outline()?.place_id == Some(place_id) => Vec::new(),
            PostCommand::Move(place_id) => vec![PostEvent::PostMoved { author_id: author?, place_id }],
            PostCommand::Judge { approved: true } => self.decide(PostCommand::SetHidden(Ground::Screening, false))?,
            PostCommand::Judge { approved: false } => {
                let hide = PostCommand::SetHidden(Ground::Moderation, true);
                [self.decide(hide.clone())?, self.after(hide)?.decide(PostCommand::Judge { approved: true })?].concat()
            }
            PostCommand::SetHidden(ground, hidden) if hidden == self.hidden_for.contains(&ground) => {
                author.map(|_| Vec::new())?
            }
            PostCommand::SetHidden(ground, true) => {
                vec![PostEvent::PostHidden { author_id: author?, ground, parent_id }]
            }
            PostCommand::SetHidden(ground, false) => {
                vec![PostEvent::PostRestored {
                    author_id: author?,
                    ground,
                    shown: self.hidden_for == [ground],
                    parent_id,
                }]
            }
            PostCommand::Delete { author_left } => {
                vec![PostEvent::PostDeleted { author_id: author?, author_left, parent_id }]
            }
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
                let Published { author_id, place_id, rating, .. } = *post;
                self.outline = Some(Outline { place_id, rating, image_ids, ..Outline::by(author_id) });
            }
            PostEvent::CommentPublished(comment) => {
                let Comment { author_id, parent_id, from_place, .. } = *comment;
                self.outline = Some(Outline { parent_id: Some(parent_id), from_place, ..Outline::by(author_id) });
            }
            PostEvent::PostMoved { place_id, .. } => {
                self.outline.iter_mut().for_each(|it| it.place_id = Some(place_id))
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
        let outline = Outline::by(id(1));
        let mut post = Post { outline: Some(outline), ..Post::default() };
        let mut set = |ground, hidden| execute(&mut post, PostCommand::SetHidden(ground, hidden)).unwrap();
        let restored = |ground, shown| [PostEvent::PostRestored { author_id: id(1), ground, shown, parent_id: None }];

        assert_eq!(
            [Ground::Moderation, Ground::Suspension, Ground::Suspension].map(|it| set(it, true).len()),
            [1, 1, 0]
        );
        assert_eq!(set(Ground::Suspension, false), restored(Ground::Suspension, false));
        assert_eq!(set(Ground::Moderation, false), restored(Ground::Moderation, true));
    }
}
