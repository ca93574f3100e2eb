//! Reading short links.

use axum::Json;
use axum::extract::State;
use plaza_domain::link::Code;
use plaza_domain::time::Time;
use plaza_domain::{Caller, Invalid, LinkId};
use plaza_projections::links::{LinkFilter, LinkRow, LinkView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, given, page};
use super::{Cost, Queries, QueryRoutes, QueryState};
use crate::access::{Moderator, SignedIn};
use crate::parameters::{optional_flag, text};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::qr::{Qr, QrQuery};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_links))
        .exported()
        .route(routes!(get_link))
        .route(routes!(get_link_qr))
        .costly(Cost::List)
        .route(routes!(find_link))
        .route(routes!(list_blocked_domains))
}

calls! {
    list_links() -> List<Link>;
    get_link(id: Uuid) -> Link;
}

#[derive(Serialize, ToSchema)]
pub struct Link {
    pub id: Uuid,
    pub owner_id: Uuid,
    /// Its latest.
    pub code: String,
    pub short_url: String,
    pub url: String,
    pub title: Option<String>,
    pub tags: Vec<String>,
    /// Whether the short link's own query is passed on to the target.
    pub forward_query: bool,
    pub favorite: bool,
    /// `active`, `blocked`, `expired` or `used_up`.
    pub status: &'static str,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    pub max_clicks: Option<i64>,
    /// Of people.
    pub clicks: i64,
    pub bots: i64,
    /// Those that another service had counted. They are in no other figure.
    pub imported_clicks: Option<i64>,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl QueryState {
    pub(super) async fn link(&self, seen: Option<i64>, caller: Caller, id: LinkId) -> ApiResult<LinkView> {
        self.read_models.links().get(seen, caller, id).await?.ok_or_else(|| Problem::not_found("link"))
    }

    fn shown(&self, link: &LinkView) -> Link {
        let LinkRow { link_id, owner_id, created_at, expires_at, max_clicks, imported_clicks, favorite, .. } = link.row;
        Link {
            id: link_id.0,
            owner_id: owner_id.0,
            version: link.edit_version(),
            code: link.text.code.as_str().to_owned(),
            short_url: self.redirects.addresses.short_url(&link.text.code),
            url: link.text.url.clone(),
            title: link.text.title.clone(),
            tags: link.text.tags.clone(),
            forward_query: link.text.forward_query,
            favorite,
            status: link.gone(self.clock.now()).map_or("active", Into::into),
            expires_at,
            max_clicks,
            clicks: link.clicks,
            bots: link.bots,
            imported_clicks,
            created_at,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LinksQuery {
    /// Words that are all somewhere in its code, target, title or tags.
    q: Option<String>,
    tag: Option<String>,
    #[param(value_type = Option<bool>)]
    favorite: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List or search my links, the newest first.
///
/// A search looks at 20,000 for one page, so a page may be short. Go on until `next` is `null`.
#[utoipa::path(get, path = "/v1/links", tag = "Links", security(("bearer" = [])), params(LinksQuery),
    responses((status = 200, description = "A page of them.", body = List<Link>)))]
pub(super) async fn list_links(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<LinksQuery>,
) -> ApiResult<Json<List<Link>>> {
    let filter = LinkFilter {
        words: text("q", &query.q)?.unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        tag: text("tag", &query.tag)?.map(|tag| tag.to_lowercase()),
        favorite: optional_flag("favorite", &query.favorite)?,
    };
    let found = app.read_models.links().list(seen, me.id, &filter, page(&query.limit, &query.cursor)?).await?;
    Ok(Json(List::of(&found, |link| app.shown(link))))
}

/// A link, for its owner or an admin.
#[utoipa::path(get, path = "/v1/links/{id}", tag = "Links", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The link.", body = Link)))]
pub(super) async fn get_link(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<LinkId>,
) -> ApiResult<Json<Link>> {
    Ok(Json(app.shown(&app.link(seen, me, id).await?)))
}

/// A link's short address as a QR image.
#[utoipa::path(get, path = "/v1/links/{id}/qr", tag = "Links", security(("bearer" = [])),
    params(("id" = Uuid, Path), QrQuery),
    responses((status = 200, description = "The image.", content((String = "image/png"), (String = "image/svg+xml")))))]
pub(super) async fn get_link_qr(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<LinkId>,
    Parameters(query): Parameters<QrQuery>,
) -> ApiResult<Qr> {
    query.image(&app.redirects.addresses.short_url(&app.link(seen, me, id).await?.text.code))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct CodeQuery {
    /// A code, or a whole short address.
    #[param(required = true)]
    code: Option<String>,
}

/// Find anyone's link by a code that it has or had.
#[utoipa::path(get, path = "/v1/admin/links", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])), params(CodeQuery),
    responses((status = 200, description = "The link.", body = Link)))]
pub(super) async fn find_link(
    State(app): State<Queries>,
    Moderator(me): Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<CodeQuery>,
) -> ApiResult<Json<Link>> {
    let code =
        Code::of_url(given(&query.code).unwrap_or_default()).map_err(|wrong| Invalid::new("code", wrong.reason))?;
    let id = app.read_models.links().id_of(seen, code.id()).await?.ok_or_else(|| Problem::not_found("link"))?;
    Ok(Json(app.shown(&app.link(seen, me, id).await?)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Domain {
    domain: String,
}

/// List the blocked domains.
#[utoipa::path(get, path = "/v1/admin/blocked-domains", tag = "Links", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<Domain>)))]
pub(super) async fn list_blocked_domains(
    State(app): State<Queries>,
    _: Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Domain>>> {
    let domains = app.read_models.links().blocked_domains(seen, query.page()?).await?;
    Ok(Json(List::of(&domains, |domain| Domain { domain: domain.clone() })))
}
