//! Reading commissions, and the merchants' accounts at the payment providers.

use axum::Json;
use axum::extract::State;
use plaza_domain::PlaceId;
use plaza_domain::api_key::Scope;
use plaza_projections::settlement::{AccountView, TermsView};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use crate::access::{Finance, SignedIn};
use crate::path::Id;
use crate::problem::ApiResult;
use crate::queries::reader::calls;
use crate::queries::request::Seen;
use crate::queries::{Queries, QueryRoutes};

pub(super) fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_merchant_terms)).scope(Scope::Books).route(routes!(get_site_commission))
}

calls! {
    get_merchant_terms(place: Uuid) -> MerchantTerms;
    get_site_commission() -> SiteCommission;
}

#[derive(Serialize, ToSchema)]
pub struct SiteCommission {
    /// In hundredths of a percent.
    pub bps: i32,
}

#[derive(Serialize, ToSchema)]
pub struct MerchantTerms {
    /// The commission on the place's next order, in hundredths of a percent.
    pub bps: i32,
    /// Whether that is the place's own commission, and not the site's.
    pub is_own: bool,
    pub accounts: Vec<MerchantAccount>,
}

#[derive(Serialize, ToSchema)]
pub struct MerchantAccount {
    pub provider: String,
    pub account: String,
    /// The place that the account was set for. For a branch, that is the head of its chain.
    pub place_id: Uuid,
}

/// A place's commission, and the accounts that take its payments.
#[utoipa::path(get, path = "/v1/places/{id}/commission", tag = "Settlement",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "Its terms.", body = MerchantTerms)))]
pub(super) async fn get_merchant_terms(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(place): Id<PlaceId>,
) -> ApiResult<Json<MerchantTerms>> {
    super::admit(&app, caller, place).await?;
    let TermsView { bps, is_own } = app.read_models.settlements().commission(seen, Some(place)).await?;
    let accounts = app.read_models.merchant_accounts(seen, place).await?.into_iter();
    let accounts =
        accounts.map(|AccountView { place_id, provider, account }| MerchantAccount { provider, account, place_id });
    Ok(Json(MerchantTerms { bps, is_own, accounts: accounts.collect() }))
}

/// The site's commission. It is 0 until it is set.
#[utoipa::path(get, path = "/v1/admin/commission", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    responses((status = 200, description = "The rate.", body = SiteCommission)))]
pub(super) async fn get_site_commission(
    State(app): State<Queries>,
    _: Finance,
    Seen(seen): Seen,
) -> ApiResult<Json<SiteCommission>> {
    Ok(Json(SiteCommission { bps: app.read_models.settlements().commission(seen, None).await?.bps }))
}
