//! Reading the caller's account.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use plaza_domain::site::Versions;
use plaza_domain::time::Time;
use plaza_domain::{Language, Role};
use plaza_identity::SessionView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Cost, Queries, QueryRoutes};
use crate::access::{RecentlySignedIn, SignedIn};
use crate::picture::avatar_url;
use crate::problem::{ApiResult, Problem};
use crate::qr::{Qr, QrQuery};
use crate::user::{Me, TotpSetup};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(get_me))
        .route(routes!(list_my_sessions))
        .exported()
        .route(routes!(list_my_wechat_identities))
        .exported()
        .route(routes!(get_pending_totp))
        .route(routes!(get_pending_totp_qr))
        .costly(Cost::List)
}

calls! {
    get_me() -> Me;
    get_visitor() -> Visitor;
    list_my_sessions() -> List<Session>;
    get_pending_totp() -> TotpSetup;
}

/// What every page shows of the person who is signed in.
#[derive(Clone)]
pub struct Visitor {
    pub id: Uuid,
    pub role: Role,
    pub needs_totp: bool,
    pub has_phone: bool,
    pub accepted: Versions,
    pub name: Option<String>,
    pub language: Option<Language>,
    pub avatar_url: Option<String>,
}

/// Reads the visitor from the node's caches, so that a page in a rush needs no query. It is not a route.
async fn get_visitor(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
) -> ApiResult<Json<Visitor>> {
    let person = app.read_models.people().get(seen, caller.id).await?.ok_or_else(|| Problem::not_found("user"))?;
    Ok(Json(Visitor {
        id: caller.id.0,
        role: caller.role,
        needs_totp: caller.needs_totp,
        has_phone: caller.has_phone,
        accepted: person.accepted,
        name: person.name.clone(),
        language: person.language.as_ref().and_then(|tag| tag.parse().ok()),
        avatar_url: avatar_url(caller.id, person.avatar_id),
    }))
}

/// Who I am.
#[utoipa::path(get, path = "/v1/me", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "My account.", body = Me)))]
pub(super) async fn get_me(State(app): State<Queries>, SignedIn(caller): SignedIn) -> ApiResult<Json<Me>> {
    // This reads the table that the commands write, so it does not have to wait for a read model.
    Ok(Json(app.accounts.get(caller.id).await?.into()))
}

#[derive(Serialize, ToSchema)]
pub struct Session {
    pub id: Uuid,
    /// Whether it is the one that asks.
    pub current: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Time>,
    /// To within a day.
    #[schema(value_type = String, format = DateTime)]
    pub last_used_at: Time,
    /// The browser and the system that signed in.
    pub device: Option<String>,
    /// The IP address that signed in.
    pub address: Option<String>,
}

impl From<SessionView> for Session {
    fn from(view: SessionView) -> Self {
        let last_used_at = view.last_used_at();
        let SessionView { id, is_current, started_at, device, address, .. } = view;
        Self { id, current: is_current, started_at, last_used_at, device, address }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct WechatIdentity {
    app_id: String,
    open_id: String,
    union_id: Option<String>,
}

/// List my sessions, newest first.
#[utoipa::path(get, path = "/v1/me/sessions", tag = "Accounts", security(("bearer" = [])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<Session>)))]
pub(super) async fn list_my_sessions(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    headers: HeaderMap,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Session>>> {
    let page = query.page()?;
    let sessions = app.gate.sessions.list(me.id, app.gate.token(&headers)?, page.after, page.rows()).await?;
    Ok(Json(page.page(sessions, SessionView::cursor).into()))
}

/// List the ids by which WeChat signs in to my account.
#[utoipa::path(get, path = "/v1/me/wechat", tag = "Accounts", security(("bearer" = [])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<WechatIdentity>)))]
pub(super) async fn list_my_wechat_identities(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<WechatIdentity>>> {
    let page = query.page::<usize>()?;
    let all = app.accounts.wechat_identities(me.id).await?.into_iter();
    let all = all.map(|it| WechatIdentity { app_id: it.app_id, open_id: it.open_id, union_id: it.union_id });
    let skipped = page.after.unwrap_or(0);
    Ok(Json(page.page(all.skip(skipped).collect(), |_| skipped + page.limit as usize).into()))
}

/// The secret that I have yet to confirm.
///
/// It needs a sign-in within the last 15 minutes, and is otherwise refused with `recent_sign_in_required`.
#[utoipa::path(get, path = "/v1/me/totp", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "The secret.", body = TotpSetup)))]
pub(super) async fn get_pending_totp(
    State(app): State<Queries>,
    RecentlySignedIn(me): RecentlySignedIn,
) -> ApiResult<Json<TotpSetup>> {
    let secret = app.accounts.pending_totp(me.id).await?.ok_or_else(|| Problem::not_found("secret"))?;
    Ok(Json(TotpSetup::new(&secret, &app.accounts.get(me.id).await?, &app.site_name)))
}

/// The same as a QR image.
#[utoipa::path(get, path = "/v1/me/totp/qr", tag = "Accounts", security(("bearer" = [])),
    params(QrQuery),
    responses((status = 200, description = "The image.", content((Vec<u8> = "image/png"), (String = "image/svg+xml")))))]
pub(super) async fn get_pending_totp_qr(
    State(app): State<Queries>,
    me: RecentlySignedIn,
    Parameters(query): Parameters<QrQuery>,
) -> ApiResult<Qr> {
    query.image(&get_pending_totp(State(app), me).await?.uri)
}
