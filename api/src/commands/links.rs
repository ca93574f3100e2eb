//! Making, editing and blocking short links.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use plaza_commands::Committed;
use plaza_commands::links::{Destination, Draft};
use plaza_domain::blocklist::Blocklist;
use plaza_domain::link::{Code, Limits, LinkEdit, LinkText, Target};
use plaza_domain::{Invalid, LinkId, time};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, CommandState, Commands};
use crate::access::{Moderator, SignedIn};
use crate::body::{Empty, nullable};
use crate::parameters::given;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::version::IfMatch;

const LINK: Limit = Limit::new("link", 2000, 600);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_link))
        .limit(LINK)
        .route(routes!(change_link, delete_link))
        .route(routes!(add_favorite_link, remove_favorite_link))
        .route(routes!(block_link, unblock_link))
        .route(routes!(block_domain, unblock_domain))
}

/// It has one of `url`, `place_id`, `voucher_id` and `post_id`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"url": "https://example.com/spring", "alias": "Spring"}))]
pub(super) struct NewLink {
    /// An http or https address, in any script, or a shared text with one address in it.
    url: Option<String>,
    place_id: Option<Uuid>,
    voucher_id: Option<Uuid>,
    post_id: Option<Uuid>,
    /// Letters, digits, `-` and `_`. Without it, the link gets a code of six characters.
    #[schema(max_length = 100)]
    alias: Option<String>,
    title: Option<String>,
    tags: Option<Vec<String>>,
    /// Pass the short link's own query, such as `?utm_source=poster`, on to the target.
    forward_query: Option<bool>,
    /// It must be in the future.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
    /// Of people. It may be passed by the clicks of 5 s.
    #[schema(minimum = 1)]
    max_clicks: Option<u32>,
}

impl NewLink {
    fn read(self) -> Result<(Destination, Draft), Invalid> {
        let to = match (self.url, self.place_id, self.voucher_id, self.post_id) {
            (Some(url), None, None, None) => Destination::Url(Target::from_input(&url)?),
            (None, Some(id), None, None) => Destination::Place(id.into()),
            (None, None, Some(id), None) => Destination::Voucher(id.into()),
            (None, None, None, Some(id)) => Destination::Post(id.into()),
            _ => {
                return Err(Invalid::new(
                    "url",
                    "is required, or else exactly one of place_id, voucher_id and post_id",
                ));
            }
        };
        let expires_at = time::optional("expires_at", self.expires_at)?;
        let max_clicks = Limits::max_clicks(self.max_clicks)?;
        let title = LinkText::title(self.title.as_deref())?;
        let tags = LinkText::tags(self.tags.unwrap_or_default())?;
        let alias = given(&self.alias).map(Code::alias).transpose()?;
        let forward_query = self.forward_query.unwrap_or_default();
        let limits = Limits { expires_at, max_clicks };
        Ok((to, Draft { alias, title, tags, forward_query, limits, ..Draft::default() }))
    }
}

/// What is left out stays, and `null` removes.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LinkChange {
    #[serde(default, deserialize_with = "nullable")]
    url: Option<String>,
    /// Its earlier codes keep working.
    #[serde(default, deserialize_with = "nullable")]
    alias: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    title: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    tags: Option<Option<Vec<String>>>,
    #[serde(default, deserialize_with = "nullable")]
    forward_query: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    expires_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    max_clicks: Option<Option<u32>>,
}

impl LinkChange {
    fn read(self) -> Result<LinkEdit, Invalid> {
        Ok(LinkEdit {
            alias: self.alias.as_deref().map(Code::alias).transpose()?,
            target: self.url.as_deref().map(Target::from_input).transpose()?,
            title: self.title.map(|title| LinkText::title(title.as_deref())).transpose()?,
            tags: self.tags.map(|tags| LinkText::tags(tags.unwrap_or_default())).transpose()?,
            forward_query: self.forward_query,
            expires_at: time::change("expires_at", self.expires_at)?,
            max_clicks: self.max_clicks.map(Limits::max_clicks).transpose()?,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ShortLink {
    id: Uuid,
    code: String,
    short_url: String,
}

fn short(app: &CommandState, link: Committed<(LinkId, Code)>) -> Committed<ShortLink> {
    link.map(|(id, code)| ShortLink {
        id: id.0,
        short_url: app.use_cases.links().addresses.short_url(&code),
        code: code.as_str().to_owned(),
    })
}

/// Shorten an address, or share a place, a voucher or a post.
///
/// Refusals: `alias_taken`, `domain_blocked`, `phone_required`.
#[utoipa::path(post, path = "/v1/links", tag = "Links", security(("bearer" = [])), request_body = NewLink,
    responses((status = 201, description = "It redirects.", body = ShortLink)))]
pub(super) async fn create_link(
    State(app): State<Commands>,
    command: Command<SignedIn, NewLink>,
) -> ApiResult<Answer<ShortLink>> {
    let context = command.context();
    let owner = command.who.0.id;
    let (to, draft) = command.body.read()?;
    if let Destination::Url(target) = &to {
        app.use_cases.links().admit(command.who.0, target)?;
    }
    Ok(Answer::created(short(&app, app.use_cases.links().create(context, owner, to, draft).await?)))
}

/// Edit or rename my link.
#[utoipa::path(patch, path = "/v1/links/{id}", tag = "Links", security(("bearer" = [])), params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")),
    request_body = LinkChange, responses((status = 200, description = "It is changed.", body = ShortLink)))]
pub(super) async fn change_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, LinkChange>,
) -> ApiResult<Answer<ShortLink>> {
    let context = command.context();
    let caller = command.who.0;
    let edit = command.body.read()?;
    edit.target.iter().try_for_each(|target| app.use_cases.links().admit(caller, target))?;
    Ok(Answer::ok(short(&app, app.use_cases.links().change(context, caller, id, only_if, edit).await?)))
}

/// Delete a link, with its statistics.
///
/// For its owner or an admin. Its codes answer 410 from then on, and are never given out again.
#[utoipa::path(delete, path = "/v1/links/{id}", tag = "Links", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn delete_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.links().delete(command.context(), command.who.0, id).await?))
}

/// Mark my link as a favourite.
#[utoipa::path(put, path = "/v1/links/{id}/favorite", tag = "Links", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is one.", body = Identified)))]
pub(super) async fn add_favorite_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.links().set_favorite(command.context(), command.who.0, id, true).await?))
}

/// Take that mark away.
#[utoipa::path(delete, path = "/v1/links/{id}/favorite", tag = "Links", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is none.")))]
pub(super) async fn remove_favorite_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.links().set_favorite(command.context(), command.who.0, id, false).await?))
}

/// Stop a link from redirecting.
#[utoipa::path(put, path = "/v1/admin/links/{id}/block", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is blocked.", body = Identified)))]
pub(super) async fn block_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.links().set_blocked(command.context(), id, true).await?))
}

/// Let a link redirect again.
#[utoipa::path(delete, path = "/v1/admin/links/{id}/block", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is not blocked.")))]
pub(super) async fn unblock_link(
    State(app): State<Commands>,
    Id(id): Id<LinkId>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.links().set_blocked(command.context(), id, false).await?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct BlockedDomain {
    /// In small letters and Punycode.
    domain: String,
}

fn domain(path: Result<Path<String>, PathRejection>) -> Result<String, Invalid> {
    Blocklist::domain(&path.map(|Path(typed)| typed).unwrap_or_default())
}

/// Stop all links to a domain, and to those below it.
#[utoipa::path(put, path = "/v1/admin/blocked-domains/{domain}", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("domain" = String, Path)), responses((status = 200, description = "It is blocked.", body = BlockedDomain)))]
pub(super) async fn block_domain(
    State(app): State<Commands>,
    path: Result<Path<String>, PathRejection>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<BlockedDomain>> {
    let done = app.use_cases.links().set_domain_blocked(command.context(), domain(path)?, true).await?;
    Ok(Answer::ok(done.map(|domain| BlockedDomain { domain })))
}

/// Let links to a domain redirect again.
#[utoipa::path(delete, path = "/v1/admin/blocked-domains/{domain}", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("domain" = String, Path)), responses((status = 204, description = "It is not blocked.")))]
pub(super) async fn unblock_domain(
    State(app): State<Commands>,
    path: Result<Path<String>, PathRejection>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.links().set_domain_blocked(command.context(), domain(path)?, false).await?))
}
