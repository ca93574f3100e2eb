//! Removes uploaded pictures that nothing uses, and deletes the files of all removed pictures.

use async_trait::async_trait;
use plaza_commands::account_deletion;
use plaza_commands::images::Images;
use plaza_domain::account::{Account, AccountEvent};
use plaza_domain::image::{Image, ImageEvent, SITE_OWNER};
use plaza_domain::{ImageId, UserId};
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Reacted, Reactor, Scheduler, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, events_of};
use plaza_projections::posts::Posts;
use uuid::Uuid;

use crate::because_of_deadline;

events_of!(Subscribed: Account, Image);

pub const SPEC: Spec = Spec {
    name: account_deletion::PICTURES,
    aggregates: Subscribed::AGGREGATES,
    start: Start::Beginning,
    // A restored copy of a site may be configured with the live site's file store.
    reaches_outside: true,
    unfinished: None,
};
pub const UNUSED_NAME: &str = "unused_pictures";

pub struct Pictures {
    pub images: Images,
}

/// Returns the owner and the picture whose files an event makes needless. The picture is `None` for all of the owner's.
fn gone(event: &AnyEvent) -> Option<(UserId, Option<ImageId>)> {
    match Subscribed::of(event) {
        Subscribed::Image(id, ImageEvent::ImageRemoved { owner_id }) => Some((*owner_id, Some(id))),
        Subscribed::Image(id, ImageEvent::ImageAdopted { uploader_id, .. }) => Some((*uploader_id, Some(id))),
        Subscribed::Account(id, AccountEvent::AccountAvatarChanged { replaced_id: replaced @ Some(_), .. }) => {
            Some((id, *replaced))
        }
        Subscribed::Account(id, AccountEvent::AccountErased) => Some((id, None)),
        _ => None,
    }
}

#[async_trait]
impl Reactor for Pictures {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        gone(event).is_some()
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        match gone(&event.event) {
            Some((owner, Some(id))) => self.images.delete_files(owner, id).await?,
            Some((owner, None)) => self.images.delete_all_files_of(owner).await?,
            None => {}
        }
        // A command that was refused may have left a copy in the site's folder.
        if let Some((id, ImageEvent::ImageRemoved { .. })) = event.event.of::<Image>() {
            self.images.delete_files(SITE_OWNER, id).await?;
        }
        Ok(Reacted::Done)
    }
}

pub struct Unused {
    pub images: Images,
    pub posts: Posts,
}

#[async_trait]
impl Scheduler for Unused {
    fn name(&self) -> &'static str {
        UNUSED_NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        self.posts.unused_images(request).await
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(UNUSED_NAME, set_at);
        Ok(self.images.expire(context, id.into()).await?.position)
    }
}
