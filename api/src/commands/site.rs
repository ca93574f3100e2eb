//! Editing the operator's details, the logo, the terms and the privacy policy.

use axum::extract::State;
use plaza_domain::site::{Details, SiteCommand};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::upload::{Upload, Uploaded};
use super::{CommandRoutes, Commands};
use crate::access::Admin;
use crate::body::Empty;
use crate::path::PathValues;
use crate::problem::ApiResult;
use crate::problem::Problem;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(set_site_details))
        .route(routes!(set_logo, remove_logo))
        .route(routes!(publish_policy))
}

/// What is left out is removed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SiteDetails {
    operator: Option<String>,
    address: Option<String>,
    contact: Option<String>,
    icp_number: Option<String>,
    police_number: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPolicy {
    /// In Markdown.
    #[schema(max_length = 50_000)]
    body: String,
    /// The version that I have edited, or 0 for the first. If there is a later one, the answer is `policy_changed`.
    replaces: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct PublishedPolicy {
    version: u32,
}

/// Set the operator's details, which the footer of every page shows.
#[utoipa::path(put, path = "/v1/admin/site", tag = "Site", security(("bearer" = ["admin"])),
    request_body = SiteDetails, responses((status = 204, description = "They are set.")))]
pub(super) async fn set_site_details(
    State(app): State<Commands>,
    command: Command<Admin, SiteDetails>,
) -> ApiResult<Answer<()>> {
    let context = command.context();
    let SiteDetails { operator, address, contact, icp_number, police_number } = command.body;
    let details = Details { operator, address, contact, icp_number, police_number };
    Ok(Answer::no_content(app.use_cases.site_editor().change(context, SiteCommand::SetDetails(details)).await?))
}

/// Set the site's logo.
///
/// The body is a JPEG, PNG or WebP file. It is scaled down to 192 pixels.
#[utoipa::path(put, path = "/v1/admin/site/logo", tag = "Site", security(("bearer" = ["admin"])),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is set.")))]
pub(super) async fn set_logo(
    State(app): State<Commands>,
    Uploaded(command): Uploaded<Admin, 1>,
) -> ApiResult<Answer<()>> {
    let context = command.context();
    let Upload { file, turn: _turn } = command.body;
    Ok(Answer::no_content(app.use_cases.site_editor().set_logo(context, command.who.0.id, file).await?))
}

/// Remove the site's logo.
#[utoipa::path(delete, path = "/v1/admin/site/logo", tag = "Site", security(("bearer" = ["admin"])),
    responses((status = 204, description = "The pages show Plaza's.")))]
pub(super) async fn remove_logo(State(app): State<Commands>, command: Command<Admin, Empty>) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.site_editor().change(command.context(), SiteCommand::SetLogo(None)).await?))
}

/// Publish a new version of a policy.
///
/// `name` is `terms` or `privacy`. The pages then ask everyone to accept it. The same text again changes nothing.
#[utoipa::path(put, path = "/v1/admin/site/policies/{name}", tag = "Site", security(("bearer" = ["admin"])),
    params(("name" = String, Path)), request_body = NewPolicy,
    responses((status = 200, description = "It is published.", body = PublishedPolicy)))]
pub(super) async fn publish_policy(
    State(app): State<Commands>,
    PathValues(name): PathValues<String>,
    command: Command<Admin, NewPolicy>,
) -> ApiResult<Answer<PublishedPolicy>> {
    let policy = name.and_then(|name| name.parse().ok()).ok_or_else(|| Problem::not_found("policy"))?;
    let context = command.context();
    let NewPolicy { body, replaces } = command.body;
    let published = app.use_cases.site_editor().publish(context, policy, body, replaces).await?;
    Ok(Answer::ok(published.map(|version| PublishedPolicy { version })))
}
