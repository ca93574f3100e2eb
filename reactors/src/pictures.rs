//! Removes pictures that no post has taken, and deletes the files of all that are gone.

use async_trait::async_trait;
use plaza_commands::images::Images;
use plaza_commands::{CommandError, Context, leaving};
use plaza_domain::account::AccountEvent;
use plaza_domain::image::ImageEvent;
use plaza_domain::{AnyEvent, ImageId, UserId};
use plaza_infra::Result;
use plaza_infra::reactor::{Reacted, Reactor, Spec, Start};
use plaza_projections::posts::Posts;
use plaza_projections::{Deadline, DeadlinesRequest, Event};
use uuid::Uuid;

use crate::deadlines::{self, Timetable};

pub(crate) const SPEC: Spec = Spec {
    name: leaving::PICTURES,
    follows: &["image", "account"],
    start: Start::Beginning,
    // A restored copy of a site may have been given the live one's store.
    reaches_outside: true,
    unfinished: None,
};
pub(crate) const UNUSED_SPEC: Spec = deadlines::spec("unused_pictures");

pub(crate) struct Pictures(pub Images);

/// Their owner, and the one picture unless it is all of them.
fn gone(event: &AnyEvent) -> Option<(UserId, Option<ImageId>)> {
    match *event {
        AnyEvent::Image(id, ImageEvent::ImageRemoved { owner_id }) => Some((owner_id, Some(id))),
        AnyEvent::Account(id, AccountEvent::AccountAvatarChanged { replaced_id: replaced @ Some(_), .. }) => {
            Some((id, replaced))
        }
        AnyEvent::Account(id, AccountEvent::AccountErased) => Some((id, None)),
        _ => None,
    }
}

#[async_trait]
impl Reactor<AnyEvent> for Pictures {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        gone(event).is_some()
    }

    async fn react(&self, event: &Event) -> Result<Reacted> {
        match gone(&event.event) {
            Some((owner, Some(id))) => self.0.delete_files(owner, id).await?,
            Some((owner, None)) => self.0.delete_all_files_of(owner).await?,
            None => {}
        }
        Ok(Reacted::Done)
    }
}

pub(crate) struct Unused(pub Images, pub Posts);

#[async_trait]
impl Timetable for Unused {
    fn spec(&self) -> Spec {
        UNUSED_SPEC
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        self.1.unused_images(request).await
    }

    async fn decide(&self, context: Context, id: Uuid) -> Result<i64, CommandError> {
        Ok(self.0.expire(context, id.into()).await?.position)
    }
}
