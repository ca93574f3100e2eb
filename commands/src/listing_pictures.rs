//! The pictures of places and vouchers. They move from their uploader to the site, so that they stay when a member of
//! staff deletes their account.

use futures_util::{StreamExt, TryStreamExt, stream};
use plaza_domain::image::{Image, ImageCommand, Picture, SITE_OWNER, Size};
use plaza_domain::{Actor, ImageId, UserId};
use uuid::Uuid;

use crate::images::Images;
use crate::screening::refuse_if_held;
use crate::{Abort, CommandError, UnitOfWork, started_by};

const COPIES_AT_ONCE: usize = 8;

impl Images {
    /// Screens those of the pictures that are new uploads, and copies their files to the site's folder. Call this before
    /// the unit of work that calls [`adopt`]. If that is refused, the copies are deleted when the uploads expire.
    pub(crate) async fn prepare_for_listing(
        &self,
        kind: &str,
        uploader: UserId,
        ids: &[ImageId],
    ) -> Result<(), CommandError> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids = ids.to_vec();
        let find_new = move |work: &mut UnitOfWork<'_>| {
            let mut new = Vec::new();
            for &id in &ids {
                new.extend(work.read::<Image>(id)?.offered_to(uploader, id).map(|picture| picture.id));
            }
            Ok(new)
        };
        let new = self.engine.run(started_by(Actor::User(uploader)), find_new).await?.value;
        refuse_if_held("image_ids", self.screening.pictures(kind, uploader, "image_ids", &new).await?)?;
        let files = Vec::from_iter(new.into_iter().flat_map(|id| [(id, Size::Full), (id, Size::Thumbnail)]));
        let copy = async |(id, size): (ImageId, Size)| match self.files.get(&size.path(uploader, id)).await? {
            Some(file) => self.files.put(&size.path(SITE_OWNER, id), file).await,
            None => Ok(()),
        };
        Ok(stream::iter(files).map(Ok).try_for_each_concurrent(COPIES_AT_ONCE, copy).await?)
    }
}

/// Gives a place or a voucher exactly these pictures in place of its `old` ones, and returns them in the same order.
pub(crate) fn adopt(
    work: &mut UnitOfWork<'_>,
    uploader: UserId,
    holder_id: Uuid,
    old: &[Picture],
    ids: &[ImageId],
) -> Result<Vec<Picture>, Abort> {
    let mut pictures = Vec::<Picture>::new();
    for &id in ids {
        let picture = match old.iter().chain(&pictures).find(|picture| picture.id == id) {
            Some(known) => *known,
            None => {
                let picture = work.read::<Image>(id)?.offered_to(uploader, id)?;
                work.execute::<Image>(id, ImageCommand::Adopt(holder_id))?;
                picture
            }
        };
        pictures.push(picture);
    }
    let dropped = old.iter().map(|picture| picture.id).filter(|id| !ids.contains(id));
    for id in std::collections::BTreeSet::from_iter(dropped) {
        work.execute::<Image>(id, ImageCommand::Remove)?;
    }
    Ok(pictures)
}
