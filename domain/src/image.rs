//! A picture that a user uploaded for a post, a place, a voucher or a claim. Its files are stored outside the log.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use uuid::Uuid;

use crate::time::Time;
use crate::{ImageId, Invalid, PostId, ProposalId, Refusal, UserId};

/// A picture that nothing uses after this long is removed.
pub const KEPT_UNUSED_FOR: chrono::TimeDelta = chrono::TimeDelta::hours(24);

/// The owner of the pictures of places and vouchers, which must outlast the account that uploaded them.
pub const SITE_OWNER: UserId = UserId(Uuid::nil());

/// Checks a list of pictures as it was sent.
pub fn check_list(ids: &[ImageId], most: usize) -> Result<(), Invalid> {
    if ids.len() > most {
        return Err(Invalid::new("image_ids", format!("must have at most {most} entries")));
    }
    if (1..ids.len()).any(|index| ids[..index].contains(&ids[index])) {
        return Err(Invalid::new("image_ids", "must not have a picture twice"));
    }
    Ok(())
}

/// With its size in pixels, as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub id: ImageId,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Full,
    Thumbnail,
}

impl Size {
    /// Returns the path of a picture's or an avatar's file. Each user has a folder, which is deleted with their
    /// account.
    pub fn path(self, owner: UserId, id: ImageId) -> String {
        format!("{owner}/{id}{}", if self == Self::Full { "" } else { "-thumbnail" })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    /// The picture's owner, width and height. `None` once the picture is removed.
    stored: Option<(UserId, u32, u32)>,
    attached: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ImageCommand {
    Upload {
        owner_id: UserId,
        width: u32,
        height: u32,
        expires_at: Time,
    },
    Attach(PostId),
    /// Gives it to the place or voucher with this id.
    Adopt(Uuid),
    Submit(ProposalId),
    Expire,
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ImageEvent {
    /// A user uploaded a picture. It is removed at `expires_at`, unless it is used by then.
    ImageUploaded { owner_id: UserId, width: u32, height: u32, expires_at: Time },
    /// A post has it.
    ImageAttached { post_id: PostId },
    /// A place or a voucher shows it. It now belongs to the site, whose `owner_id` is the nil UUID.
    ImageAdopted { uploader_id: UserId, holder_id: Uuid },
    /// The picture is evidence for a proposal, and only its owner and admins see it.
    ImageSubmitted { proposal_id: ProposalId },
    /// The picture was deleted, because nothing uses it or its owner left.
    ImageRemoved { owner_id: UserId },
}

domain_event!(ImageEvent);

impl Image {
    pub fn owner(&self) -> Option<UserId> {
        self.stored.map(|(owner, ..)| owner)
    }

    /// Returns the picture if this user may use it.
    pub fn offered_to(&self, user: UserId, id: ImageId) -> Result<Picture, Invalid> {
        let refused = |reason: &str| Err(Invalid::new("image_ids", format!("has {id}, which {reason}")));
        match self.stored.filter(|(owner, ..)| *owner == user) {
            None if self.stored.is_some_and(|(owner, ..)| owner == SITE_OWNER) => {
                refused("is used elsewhere; upload it again")
            }
            None => refused("is not a picture that you have uploaded in the last 24 hours"),
            Some(_) if self.attached => refused("is used elsewhere; upload it again"),
            Some((_, width, height)) => Ok(Picture { id, width, height }),
        }
    }
}

impl Decide for Image {
    type Id = ImageId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: ImageCommand) -> Result<Vec<ImageEvent>, Refusal> {
        Ok(match (self.stored, command) {
            (None, ImageCommand::Upload { owner_id, width, height, expires_at }) => {
                vec![ImageEvent::ImageUploaded { owner_id, width, height, expires_at }]
            }
            (Some((owner_id, ..)), ImageCommand::Remove) => vec![ImageEvent::ImageRemoved { owner_id }],
            _ if self.attached => Vec::new(),
            (Some((uploader_id, ..)), ImageCommand::Adopt(holder_id)) => {
                vec![ImageEvent::ImageAdopted { uploader_id, holder_id }]
            }
            (Some(_), ImageCommand::Submit(proposal_id)) => vec![ImageEvent::ImageSubmitted { proposal_id }],
            (Some(_), ImageCommand::Attach(post_id)) => vec![ImageEvent::ImageAttached { post_id }],
            (Some((owner_id, ..)), ImageCommand::Expire) => {
                vec![ImageEvent::ImageRemoved { owner_id }]
            }
            _ => Vec::new(),
        })
    }
}

impl Aggregate for Image {
    const TYPE: &'static str = "image";
    type Command = ImageCommand;
    type Event = ImageEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ImageEvent) {
        match event {
            ImageEvent::ImageUploaded { owner_id, width, height, .. } => self.stored = Some((owner_id, width, height)),
            ImageEvent::ImageAttached { .. } | ImageEvent::ImageSubmitted { .. } => self.attached = true,
            ImageEvent::ImageAdopted { .. } => {
                self.stored = self.stored.map(|(_, width, height)| (SITE_OWNER, width, height));
                self.attached = true;
            }
            ImageEvent::ImageRemoved { .. } => self.stored = None,
        }
    }
}
