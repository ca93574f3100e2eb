//! Reading vouchers.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_domain::voucher::Terms;
use plaza_domain::{PlaceId, VoucherId};
use plaza_projections::vouchers::VoucherView;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::Viewer;
use crate::parameters::{flag, is_second};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_voucher)).route(routes!(list_vouchers)).route(routes!(list_on_sale))
}

calls! {
    get_voucher(id: Uuid) -> Voucher;
    list_vouchers(place: Uuid) -> List<Voucher>;
    list_on_sale() -> List<Voucher>;
}

#[derive(Serialize, ToSchema)]
pub struct Voucher {
    pub id: Uuid,
    pub place_id: Uuid,
    pub title: String,
    /// In minor units.
    pub price: i64,
    pub currency: String,
    /// `null` unless it is a flash sale.
    pub stock: Option<u32>,
    /// The units that no pending or paid order holds.
    pub remaining: Option<u32>,
    pub per_user_limit: Option<u32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Time>,
    pub pay_within_secs: u32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_from: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_until: Option<Time>,
    pub refundable: bool,
    pub paused: bool,
    /// Its place has closed, so it is no longer sold.
    pub place_closed: bool,
    /// Rises when the title, the price, the validity or the refund right changes. Send it with a purchase.
    pub terms_version: u32,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<VoucherView> for Voucher {
    fn from(view: VoucherView) -> Self {
        let remaining = view.remaining();
        let edit_version = view.terms.edit_version(view.quota);
        let Terms { title, price, starts_at, ends_at, pay_within_secs, rights, paused, version } = view.terms;
        Self {
            id: view.id.0,
            place_id: view.place_id.0,
            title,
            price: price.amount,
            currency: price.currency.into(),
            stock: view.quota.and_then(|quota| quota.stock),
            remaining,
            per_user_limit: view.quota.map(|quota| quota.per_user_limit),
            starts_at,
            ends_at,
            pay_within_secs,
            valid_from: rights.valid_from,
            valid_until: rights.valid_until,
            refundable: rights.refundable,
            paused,
            place_closed: false,
            terms_version: version,
            version: edit_version,
            created_at: view.created_at,
        }
    }
}

/// One voucher, with what remains of its stock.
#[utoipa::path(get, path = "/v1/vouchers/{id}", tag = "Vouchers", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The voucher.", body = Voucher)))]
pub(super) async fn get_voucher(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<VoucherId>,
) -> ApiResult<Json<Voucher>> {
    let voucher = app.read_models.vouchers().get(seen, id).await?.ok_or_else(|| Problem::not_found("voucher"))?;
    let place_closed = app.read_models.places().has_closed(seen, voucher.place_id).await;
    Ok(Json(Voucher { place_closed, ..VoucherView::clone(&voucher).into() }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PlaceVouchersQuery {
    /// Leaves out those whose sale has ended.
    #[param(value_type = Option<bool>)]
    current: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List a place's vouchers, newest first.
///
/// Those of a closed place are listed only for its staff.
#[utoipa::path(get, path = "/v1/places/{id}/vouchers", tag = "Vouchers", security((), ("bearer" = [])),
    params(("id" = Uuid, Path), PlaceVouchersQuery),
    responses((status = 200, description = "A page of vouchers.", body = List<Voucher>)))]
pub(super) async fn list_vouchers(
    State(app): State<Queries>,
    Viewer(viewer): Viewer,
    Seen(seen): Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<PlaceVouchersQuery>,
) -> ApiResult<Json<List<Voucher>>> {
    let current_at = flag("current", &query.current)?.then(|| app.clock.now());
    let found =
        app.read_models.vouchers_for(seen, viewer, place, current_at, page(&query.limit, &query.cursor)?).await?;
    let vouchers: List<Voucher> = found.ok_or_else(|| Problem::not_found("place"))?.into();
    let place_closed = app.read_models.places().has_closed(seen, place).await;
    Ok(Json(vouchers.map(|voucher| Voucher { place_closed, ..voucher })))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct OnSaleQuery {
    /// `open` (the default) or `upcoming`.
    status: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List the city's vouchers that can be bought now, newest first, or those whose sale starts later, the soonest first.
///
/// Those of closed places are left out.
#[utoipa::path(get, path = "/v1/vouchers", tag = "Vouchers", security(()), params(OnSaleQuery),
    responses((status = 200, description = "A page of vouchers.", body = List<Voucher>)))]
pub(super) async fn list_on_sale(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<OnSaleQuery>,
) -> ApiResult<Json<List<Voucher>>> {
    let models = &app.read_models;
    let now = app.clock.now();
    let page = page(&query.limit, &query.cursor)?;
    let found = match is_second("status", &query.status, ["open", "upcoming"])? {
        true => models.vouchers().upcoming(seen, now, page).await?,
        false => models.vouchers().on_sale(seen, now, page).await?,
    };
    Ok(Json(models.at_open_places(seen, found).await?.into()))
}
