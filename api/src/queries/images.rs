//! Serving pictures and avatars.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use plaza_domain::image::{Picture, Size};
use plaza_domain::{ImageId, UserId};
use plaza_media::picture::media_type;
use plaza_projections::posts::ImageUse;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::request::{List, PageQuery, Seen};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::{SignedIn, Viewer};
use crate::parameters::{Parameters, flag};
use crate::path::Id;
use crate::picture::Image;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_image)).route(routes!(get_avatar)).route(routes!(list_my_images)).exported()
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FileQuery {
    /// The small form: 480 pixels on its longer side, or 128 for an avatar.
    #[param(value_type = Option<bool>)]
    thumbnail: Option<String>,
    /// It has no effect here, and tells an avatar from the last one in caches.
    #[serde(rename = "v")]
    _version: Option<String>,
}

impl QueryState {
    async fn file(&self, (owner, id): (UserId, ImageId), query: FileQuery, is_public: bool) -> ApiResult<Response> {
        let size = if flag("thumbnail", &query.thumbnail)? { Size::Thumbnail } else { Size::Full };
        let file = self.files.get(&size.path(owner, id)).await?.ok_or_else(|| Problem::not_found("picture"))?;
        // A picture never changes, but it may be deleted. So caches may keep a public picture for only an hour.
        let kept = if is_public { "public, max-age=3600" } else { "no-store" };
        let headers = [
            (header::CONTENT_TYPE, media_type(&file)),
            (header::CACHE_CONTROL, kept),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        Ok((headers, file).into_response())
    }
}

/// A picture, as JPEG or PNG.
///
/// It is for all who may see its post, place or voucher. A claim's evidence is for its owner and admins. An unused
/// picture is for all who know its id, or on a site with a screening service only for its owner.
#[utoipa::path(get, path = "/v1/images/{id}", tag = "Pictures", security((), ("bearer" = [])),
    params(("id" = Uuid, Path), FileQuery),
    responses((status = 200, description = "The file.", content_type = "image/*", body = String)))]
pub(super) async fn get_image(
    State(app): State<Queries>,
    Viewer(viewer): Viewer,
    Seen(seen): Seen,
    Id(id): Id<ImageId>,
    Parameters(query): Parameters<FileQuery>,
) -> ApiResult<Response> {
    let posts = app.read_models.posts();
    let missing = || Problem::not_found("picture");
    let image = posts.image(seen, id).await?.ok_or_else(missing)?;
    let is_public = match image.used_as() {
        ImageUse::Post(post) => !posts.get(seen, viewer, post).await?.ok_or_else(missing)?.is_hidden(),
        ImageUse::Listing => true,
        ImageUse::Evidence if viewer.is_none_or(|viewer| !viewer.may_act_for(image.owner_id)) => return Err(missing()),
        ImageUse::Unused if app.screens_pictures && viewer.is_none_or(|viewer| viewer.id != image.owner_id) => {
            return Err(missing());
        }
        ImageUse::Evidence | ImageUse::Unused => {
            app.read_models.people().get(seen, image.owner_id).await?.ok_or_else(missing).map(|_| false)?
        }
    };
    app.file((image.owner_id, id), query, is_public).await
}

/// A user's avatar, as JPEG or PNG.
#[utoipa::path(get, path = "/v1/users/{id}/avatar", tag = "Pictures", security((), ("bearer" = [])),
    params(("id" = Uuid, Path), FileQuery),
    responses((status = 200, description = "The file.", content_type = "image/*", body = String)))]
pub(super) async fn get_avatar(
    State(app): State<Queries>,
    Viewer(viewer): Viewer,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<FileQuery>,
) -> ApiResult<Response> {
    let person = app.read_models.follows().person_for(seen, viewer, id).await?;
    let avatar = person.and_then(|person| Some((person.avatar_id?, person.suspended)));
    let (avatar, suspended) = avatar.ok_or_else(|| Problem::not_found("picture"))?;
    app.file((id, avatar), query, !suspended).await
}

/// List the pictures that I have uploaded, newest first.
#[utoipa::path(get, path = "/v1/me/images", tag = "Pictures", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Image>)))]
pub(super) async fn list_my_images(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Image>>> {
    let images = app.read_models.posts().images_of(seen, me.id, query.page()?).await?;
    Ok(Json(List::of(&images, |image| Picture { id: image.id, width: image.width, height: image.height }.into())))
}
