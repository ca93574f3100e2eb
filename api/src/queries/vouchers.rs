//! Reading vouchers.

use axum::Json;
use axum::extract::State;
use futures_util::future::join_all;
use plaza_domain::time::Time;
use plaza_domain::{Invalid, PlaceId, VoucherId, voucher};
use plaza_projections::Page;
use plaza_projections::vouchers::{VoucherFilter, VoucherSort, VoucherView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, Parameters, Seen, cursor, page};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::Viewer;
use crate::parameters::{around, choice, crs, flag, is_second, text};
use crate::path::Id;
use crate::picture::Image;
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
    /// Plain text.
    pub description: Option<String>,
    pub rules: Vec<String>,
    /// The ids of `images`, of which the first is the cover.
    pub image_ids: Vec<Uuid>,
    pub images: Vec<Image>,
    /// In minor units.
    pub price: i64,
    pub list_price: Option<i64>,
    /// `list_price` less `price`.
    pub saving: Option<i64>,
    pub currency: String,
    /// `null` unless it is a flash sale.
    pub stock: Option<u32>,
    /// The units that no pending or paid order holds. For a recurring sale, they are those of `round`.
    pub remaining: Option<u32>,
    /// How many people are in its draw or on its waiting list.
    pub waiting: u32,
    pub per_user_limit: Option<u32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Time>,
    pub repeat: Option<Repeat>,
    /// The round of a recurring sale that is open, or else its next.
    pub round: Option<Round>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_round_at: Option<Time>,
    pub draw: Option<DrawTerms>,
    pub phone_required: bool,
    pub min_account_age_days: Option<u32>,
    pub pay_within_secs: u32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_from: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_until: Option<Time>,
    /// The other places of its chain at which it is valid.
    pub branch_ids: Vec<Uuid>,
    pub refundable: bool,
    pub refund_on_lapse: bool,
    pub paused: bool,
    /// Its place has closed, so it is no longer sold.
    pub place_closed: bool,
    /// In a list around a point, the metres to the nearest place at which it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    /// Rises when the title, price, description, rules, validity, refund rights or branches change. Send it with a purchase.
    pub terms_version: u32,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

#[derive(Serialize, ToSchema)]
pub struct Repeat {
    /// From `mon` to `sun`.
    pub days: Vec<String>,
    /// When a round opens, such as `10:00`.
    pub at: String,
    /// When it closes, unless it lasts until the next.
    pub until: Option<String>,
    pub time_zone: String,
}

#[derive(Serialize, ToSchema)]
pub struct Round {
    #[schema(value_type = String, format = DateTime)]
    pub opens_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub closes_at: Time,
}

#[derive(Serialize, ToSchema)]
pub struct DrawTerms {
    #[schema(value_type = String, format = DateTime)]
    pub closes_at: Time,
    /// Whether the draw has been held.
    pub drawn: bool,
}

impl From<&voucher::Repeat> for Repeat {
    fn from(repeat: &voucher::Repeat) -> Self {
        Self {
            days: repeat.days.iter().map(|day| day.to_string().to_lowercase()).collect(),
            at: repeat.at.format("%R").to_string(),
            until: repeat.until.map(|until| until.format("%R").to_string()),
            time_zone: repeat.time_zone.name().to_owned(),
        }
    }
}

impl QueryState {
    async fn voucher(&self, seen: Option<i64>, view: &VoucherView, place_closed: bool) -> Voucher {
        let now = self.clock.now();
        let terms = &view.terms;
        // While the places cannot be read, a voucher is still served, with the branches that its terms name.
        let branches = self.read_models.present_branches(seen, view).await.unwrap_or_else(|_| terms.branch_ids.clone());
        Voucher {
            id: view.id.0,
            place_id: view.place_id.0,
            title: terms.title.clone(),
            description: terms.description.clone(),
            rules: terms.rules.clone(),
            image_ids: terms.images.iter().map(|picture| picture.id.0).collect(),
            images: terms.images.iter().map(|picture| (*picture).into()).collect(),
            price: terms.price.amount,
            list_price: terms.list_price,
            saving: terms.list_price.map(|listed| listed - terms.price.amount),
            currency: terms.price.currency.into(),
            stock: view.quota.and_then(|quota| quota.stock),
            remaining: view.remaining(now),
            waiting: view.waiting(now),
            per_user_limit: view.quota.map(|quota| quota.per_user_limit),
            starts_at: terms.starts_at,
            ends_at: terms.ends_at,
            repeat: terms.repeat.as_ref().map(Into::into),
            round: terms.rounds(now).next().map(|round| Round { opens_at: round.opens_at, closes_at: round.closes_at }),
            next_round_at: terms.rounds(now).map(|round| round.opens_at).find(|at| *at > now),
            draw: terms.draw_closes_at.map(|closes_at| DrawTerms { closes_at, drawn: view.is_drawn }),
            phone_required: terms.phone_required,
            min_account_age_days: terms.min_account_age_days,
            pay_within_secs: terms.pay_within_secs,
            valid_from: terms.rights.valid_from,
            valid_until: terms.rights.valid_until,
            branch_ids: branches.into_iter().map(Uuid::from).collect(),
            refundable: terms.rights.refundable,
            refund_on_lapse: terms.rights.refund_on_lapse,
            paused: terms.paused,
            place_closed,
            distance: view.distance_m,
            terms_version: terms.version,
            version: terms.edit_version(view.quota),
            created_at: view.created_at,
        }
    }

    async fn vouchers(
        &self,
        seen: Option<i64>,
        page: Page<VoucherView, impl Serialize>,
        place_closed: bool,
    ) -> List<Voucher> {
        let items = join_all(page.items.iter().map(|view| self.voucher(seen, view, place_closed))).await;
        List { items, next: cursor(page.next) }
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
    Ok(Json(app.voucher(seen, &voucher, place_closed).await))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PlaceVouchersQuery {
    /// Leaves out those whose sale has ended, and adds those of its chain that are valid here.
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
    let found = found.ok_or_else(|| Problem::not_found("place"))?;
    let place_closed = app.read_models.places().has_closed(seen, place).await;
    Ok(Json(app.vouchers(seen, found, place_closed).await))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct OnSaleQuery {
    /// `open` (the default) or `upcoming`.
    status: Option<String>,
    /// Of the place that sells it.
    category: Option<String>,
    #[param(value_type = Option<f64>, minimum = -90, maximum = 90)]
    lat: Option<String>,
    #[param(value_type = Option<f64>, minimum = -180, maximum = 180)]
    lon: Option<String>,
    /// In metres. Without it, there is no limit.
    #[param(value_type = Option<f64>, minimum = 0)]
    radius: Option<String>,
    /// The system of `lat` and `lon`: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    /// In minor units.
    #[param(value_type = Option<i64>)]
    min_price: Option<String>,
    #[param(value_type = Option<i64>)]
    max_price: Option<String>,
    /// `new`, `price` or `distance`. The default is `distance` if a point is given, and otherwise `new`.
    sort: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List the city's vouchers that can be bought now, or those whose sale or next round starts later, the soonest first.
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
    let amount = |field, typed| choice(field, typed, "a whole number of minor units");
    let filter = VoucherFilter {
        category: text("category", &query.category)?,
        around: around(crs(&query.crs)?, [&query.lat, &query.lon, &query.radius])?,
        min_price: amount("min_price", &query.min_price)?,
        max_price: amount("max_price", &query.max_price)?,
    };
    let sort = match (choice("sort", &query.sort, "new, price or distance")?, filter.around) {
        (Some(VoucherSort::Distance), None) => {
            return Err(Invalid::new("lat", "is needed, with lon, to sort by distance").into());
        }
        (None, Some(_)) => VoucherSort::Distance,
        (sort, _) => sort.unwrap_or_default(),
    };
    if filter.category.is_some() || filter.around.is_some() {
        models.places().model.read(seen, async || Ok(())).await?;
    }
    let found = match is_second("status", &query.status, ["open", "upcoming"])? {
        true => models.vouchers().upcoming(seen, now, &filter, page).await?,
        false => models.vouchers().on_sale(seen, now, &filter, sort, page).await?,
    };
    Ok(Json(app.vouchers(seen, models.at_open_places(seen, found).await?, false).await))
}
