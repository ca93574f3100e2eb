//! A picture, as it appears in the answers of both routers.

use plaza_domain::image::Picture;
use plaza_domain::{ImageId, UserId};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, ToSchema)]
pub struct Image {
    pub id: Uuid,
    /// A path on this site, as is `thumbnail_url`.
    pub url: String,
    pub thumbnail_url: String,
    /// In pixels, of the file at `url`.
    pub width: u32,
    pub height: u32,
}

impl From<Picture> for Image {
    fn from(Picture { id, width, height }: Picture) -> Self {
        Self {
            id: id.0,
            url: format!("/v1/images/{id}"),
            thumbnail_url: format!("/v1/images/{id}?thumbnail"),
            width,
            height,
        }
    }
}

/// Returns the URL of an avatar. The URL changes with the avatar, so that no cache shows the old picture.
pub(crate) fn avatar_url(user: UserId, avatar: Option<ImageId>) -> Option<String> {
    avatar.map(|id| format!("/v1/users/{user}/avatar?v={id}"))
}
