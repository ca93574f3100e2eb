//! Reading what the site says about itself.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plaza_domain::site::Details;
use plaza_domain::time::Time;
use plaza_media::picture::media_type;
use plaza_projections::site::PolicyView;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Cost;
use super::reader::calls;
use super::request::{Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::parameters::choice;
use crate::path::PathValues;
use crate::problem::ApiResult;
use crate::problem::Problem;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_site)).route(routes!(get_logo)).route(routes!(get_policy)).costly(Cost::List)
}

calls! {
    get_site() -> SiteInfo;
    get_policy(name: String) -> Policy;
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct SiteInfo {
    pub name: String,
    pub operator: Option<String>,
    pub address: Option<String>,
    pub contact: Option<String>,
    pub icp_number: Option<String>,
    pub police_number: Option<String>,
    /// A path on this site.
    pub logo_url: Option<String>,
    /// The present version, if the site has terms.
    pub terms_version: Option<u32>,
    pub privacy_version: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Policy {
    pub version: u32,
    /// In Markdown.
    pub body: String,
    #[schema(value_type = String, format = DateTime)]
    pub published_at: Time,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PolicyQuery {
    /// The default is the present one.
    #[param(value_type = Option<u32>)]
    version: Option<String>,
}

/// Who runs the site, its logo, and the versions of its policies.
#[utoipa::path(get, path = "/v1/site", tag = "Site", security(()),
    responses((status = 200, description = "The site.", body = SiteInfo)))]
pub(super) async fn get_site(State(app): State<Queries>, Seen(seen): Seen) -> ApiResult<Json<SiteInfo>> {
    let profile = app.read_models.site().profile(seen).await?;
    let Details { operator, address, contact, icp_number, police_number } = profile.details.clone();
    Ok(Json(SiteInfo {
        name: app.site_name.clone(),
        operator,
        address,
        contact,
        icp_number,
        police_number,
        logo_url: profile.logo.as_ref().map(|_| format!("/v1/site/logo?v={}", profile.logo_version)),
        terms_version: profile.versions.terms_version,
        privacy_version: profile.versions.privacy_version,
    }))
}

/// The site's logo, as JPEG or PNG.
#[utoipa::path(get, path = "/v1/site/logo", tag = "Site", security(()),
    responses((status = 200, description = "The file.", content_type = "image/*", body = String)))]
pub(super) async fn get_logo(State(app): State<Queries>, Seen(seen): Seen) -> ApiResult<Response> {
    let profile = app.read_models.site().profile(seen).await?;
    let file = profile
        .logo
        .as_ref()
        .and_then(|logo| BASE64_STANDARD.decode(logo).ok())
        .ok_or_else(|| Problem::not_found("logo"))?;
    let headers = [
        (header::CONTENT_TYPE, media_type(&file)),
        (header::CACHE_CONTROL, "public, max-age=3600"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, file).into_response())
}

/// The site's terms or privacy policy.
///
/// `name` is `terms` or `privacy`.
#[utoipa::path(get, path = "/v1/site/policies/{name}", tag = "Site", security(()),
    params(("name" = String, Path), PolicyQuery),
    responses((status = 200, description = "The policy.", body = Policy)))]
pub(super) async fn get_policy(
    State(app): State<Queries>,
    PathValues(name): PathValues<String>,
    Parameters(query): Parameters<PolicyQuery>,
) -> ApiResult<Json<Policy>> {
    let missing = || Problem::not_found("policy");
    let policy = name.and_then(|name| name.parse().ok()).ok_or_else(missing)?;
    let found = app.read_models.site().policy(policy, choice("version", &query.version, "a whole number")?).await?;
    let PolicyView { version, body, published_at } = found.ok_or_else(missing)?;
    Ok(Json(Policy { version, body, published_at }))
}
