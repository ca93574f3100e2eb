//! An edit of a place's details together with its pictures.

use plaza_domain::image::{self, Image};
use plaza_domain::place::{MAX_IMAGES, PlaceChange, PlaceDetails};
use plaza_domain::{ImageId, Invalid, PlaceId, Refusal, UserId};

use super::Places;
use crate::districts::located;
use crate::listing_pictures::adopt;
use crate::{Abort, CommandError, UnitOfWork};

/// `None` leaves the cover or the gallery as it is.
#[derive(Clone, Debug, Default)]
pub struct PlaceEdit {
    pub change: PlaceChange,
    pub cover_id: Option<Option<ImageId>>,
    pub image_ids: Option<Vec<ImageId>>,
}

impl PlaceEdit {
    pub(super) fn needs_screening(&self) -> bool {
        self.change.description.is_some() || self.image_ids.is_some() || self.cover_id.is_some()
    }

    pub(super) fn applied_to(
        &self,
        work: &mut UnitOfWork<'_>,
        author: UserId,
        id: PlaceId,
        old: PlaceDetails,
    ) -> Result<PlaceDetails, Abort> {
        let cover_id = self.cover_id.unwrap_or(old.cover.map(|cover| cover.id));
        if let Some(new) = cover_id.filter(|cover| old.pictures().iter().all(|picture| picture.id != *cover)) {
            let offered = work.read::<Image>(new)?.offered_to(author, new);
            offered.map_err(|invalid| Invalid::new("cover_id", invalid.reason))?;
        }
        let mut ids = self.image_ids.clone().unwrap_or_else(|| old.images.iter().map(|picture| picture.id).collect());
        ids.extend(cover_id);
        let mut images = adopt(work, author, id.0, &old.pictures(), &ids)?;
        let cover = cover_id.and_then(|_| images.pop());
        located(work, PlaceDetails { cover, images, ..self.change.clone().applied_to(old)? })
    }
}

impl Places {
    pub(super) async fn screen(&self, author: UserId, edit: &PlaceEdit) -> Result<(), CommandError> {
        let mut ids = edit.image_ids.clone().unwrap_or_default();
        image::check_list(&ids, MAX_IMAGES).map_err(Refusal::from)?;
        ids.extend(edit.cover_id.flatten().filter(|cover| !ids.contains(cover)));
        let description = edit.change.description.as_ref().and_then(Option::as_deref);
        self.images.screening.listing_texts("place", author, &[("description", description)]).await?;
        self.images.prepare_for_listing("place", author, &ids).await
    }
}
