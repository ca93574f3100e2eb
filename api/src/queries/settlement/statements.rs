//! The monthly statements, as JSON.

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use plaza_domain::api_key::Scope;
use plaza_domain::month::Month;
use plaza_domain::time::Time;
use plaza_domain::{Caller, Invalid, PlaceId};
use plaza_projections::settlement::{self, StatementView, TransferView};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use crate::access::{Finance, SignedIn};
use crate::path::PathValues;
use crate::problem::{ApiResult, Problem};
use crate::queries::reader::calls;
use crate::queries::request::{List, PageQuery, Parameters, Seen};
use crate::queries::{Queries, QueryRoutes, QueryState};

pub(super) fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(get_statement))
        .scope(Scope::Books)
        .route(routes!(list_statement_lines))
        .scope(Scope::Books)
        .route(routes!(list_transfers))
        .scope(Scope::Books)
        .route(routes!(get_site_statement))
        .route(routes!(list_statements))
}

calls! {
    get_statement(place: Uuid, month: String) -> Statement;
    list_statement_lines(place: Uuid, month: String) -> List<StatementLine>;
    list_transfers(place: Uuid, month: String) -> List<Transfer>;
    get_site_statement(month: String) -> Statement;
    list_statements(month: String) -> List<PlaceStatement>;
}

/// A month in which nothing happened on the whole site needs no closing. No command is still under way this long after.
const QUIET_MONTH_ENDS_AFTER: TimeDelta = TimeDelta::hours(1);

/// The month's changes, in minor units. What was taken back in the month counts against it.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Amounts {
    /// All money that arrived.
    pub paid_amount: i64,
    /// All money that went back to buyers.
    pub refunded_amount: i64,
    /// What was redeemed, less what was refunded of it or taken by a dispute, plus cancellation fees.
    pub earned_amount: i64,
    pub commission_amount: i64,
    /// The provider's fees, as its bills show them.
    pub fee_amount: i64,
    /// Earned, less commission and fees.
    pub payable_amount: i64,
    /// What reached the merchant: in its own account at the provider, or by a transfer.
    pub settled_amount: i64,
    /// The change in what is paid and not yet used.
    pub unused_amount: i64,
    /// The change in money that has yet to reach buyers.
    pub owed_amount: i64,
    /// The change in money that buyers' banks have taken back.
    pub disputed_amount: i64,
}

impl From<settlement::Amounts> for Amounts {
    fn from(amounts: settlement::Amounts) -> Self {
        Self {
            paid_amount: amounts.paid,
            refunded_amount: amounts.refunded,
            earned_amount: amounts.earned,
            commission_amount: amounts.commission,
            fee_amount: amounts.fees,
            payable_amount: amounts.earned.saturating_sub(amounts.commission).saturating_sub(amounts.fees),
            settled_amount: amounts.settled,
            unused_amount: amounts.unused,
            owed_amount: amounts.owed,
            disputed_amount: amounts.disputed,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct StatementTotals {
    pub currency: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub amounts: Amounts,
    /// What the site owed the merchant at the end of the month, from all months. It is negative if the merchant owed.
    pub outstanding_balance: i64,
    /// What was paid and not yet used at the end of the month.
    pub unused_balance: i64,
}

impl From<StatementView> for StatementTotals {
    fn from(StatementView { currency, amounts, outstanding, unused_balance, .. }: StatementView) -> Self {
        Self { currency, amounts: amounts.into(), outstanding_balance: outstanding, unused_balance }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Statement {
    /// Such as `2027-03`, in the site's time zone.
    pub month: String,
    /// A closed statement never changes.
    pub closed: bool,
    /// One for each currency.
    pub items: Vec<StatementTotals>,
}

#[derive(Serialize, ToSchema)]
pub struct PlaceStatement {
    pub place_id: Uuid,
    pub place_name: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub totals: StatementTotals,
}

impl From<StatementView> for PlaceStatement {
    fn from(mut view: StatementView) -> Self {
        Self { place_id: view.place_id, place_name: view.place_name.take(), totals: view.into() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct StatementLine {
    pub order_id: Uuid,
    pub voucher_id: Uuid,
    /// As it was when the order was placed.
    pub voucher_title: Option<String>,
    /// The commission that the order was bought with, in hundredths of a percent.
    pub commission_bps: i32,
    pub currency: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub amounts: Amounts,
}

impl From<settlement::StatementLine> for StatementLine {
    fn from(line: settlement::StatementLine) -> Self {
        let settlement::StatementLine { order_id, currency, voucher_id, voucher_title, commission_bps, amounts } = line;
        Self { order_id, voucher_id, voucher_title, commission_bps, currency, amounts: amounts.into() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Transfer {
    pub id: Uuid,
    /// In minor units. It is negative if the merchant paid the site.
    pub amount: i64,
    pub currency: String,
    pub reference: String,
    #[schema(value_type = String, format = DateTime)]
    pub recorded_at: Time,
    /// Whether this entry takes back the earlier one with the same `id`. It then has the opposite amount.
    pub withdrawal: bool,
}

impl From<TransferView> for Transfer {
    fn from(TransferView { id, amount, currency, reference, recorded_at, is_withdrawal, .. }: TransferView) -> Self {
        Self { id, amount, currency, reference, recorded_at, withdrawal: is_withdrawal }
    }
}

pub(super) fn month(app: &QueryState, typed: Option<String>) -> Result<Month, Invalid> {
    let month = Month::parse(&typed.unwrap_or_default())?;
    let present = Month::of(app.clock.day(app.clock.now()));
    (month <= present).then_some(month).ok_or_else(|| Invalid::new("month", format!("must not be after {present}")))
}

pub(super) async fn place_and_month(
    app: &QueryState,
    caller: Caller,
    path: Option<(Uuid, String)>,
) -> ApiResult<(PlaceId, Month)> {
    let (place, typed) = path.ok_or_else(|| Problem::not_found("place"))?;
    super::admit(app, caller, place.into()).await?;
    Ok((place.into(), month(app, Some(typed))?))
}

/// Returns the position from which to read a month. A past month is read at the log's head, so that all parts of a
/// closed statement are final even if the read model lags.
pub(super) async fn position_for(app: &QueryState, Seen(seen): Seen, month: Month) -> ApiResult<Option<i64>> {
    let is_over = month < Month::of(app.clock.day(app.clock.now()));
    Ok(if is_over { Some(app.stores.log.head().await?.position) } else { seen })
}

async fn statement(app: &QueryState, seen: Seen, place: Option<PlaceId>, month: Month) -> ApiResult<Statement> {
    let settlements = app.read_models.settlements();
    let is_long_over = month < Month::of(app.clock.day(app.clock.now() - QUIET_MONTH_ENDS_AFTER));
    let seen = position_for(app, seen, month).await?;
    let (last_closed, first_open) = settlements.open_months(seen).await?;
    let closed = Some(month) <= last_closed || is_long_over && first_open.is_none_or(|open| open > month);
    let items = settlements.statement(seen, place, month).await?.into_iter().map(Into::into).collect();
    Ok(Statement { month: month.to_string(), closed, items })
}

/// A place's statement for a month. The present month is shown as far as it goes.
#[utoipa::path(get, path = "/v1/places/{id}/statements/{month}", tag = "Settlement",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path), ("month" = String, Path, example = "2026-03")),
    responses((status = 200, description = "Its totals.", body = Statement)))]
pub(super) async fn get_statement(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    PathValues(path): PathValues<(Uuid, String)>,
) -> ApiResult<Json<Statement>> {
    let (place, month) = place_and_month(&app, caller, path).await?;
    Ok(Json(statement(&app, seen, Some(place), month).await?))
}

/// The lines of a place's statement: one for each order that changed its figures in that month.
#[utoipa::path(get, path = "/v1/places/{id}/statements/{month}/orders", tag = "Settlement",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])),
    params(("id" = Uuid, Path), ("month" = String, Path, example = "2026-03"), PageQuery),
    responses((status = 200, description = "A page of lines, oldest order first.", body = List<StatementLine>)))]
pub(super) async fn list_statement_lines(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    PathValues(path): PathValues<(Uuid, String)>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<StatementLine>>> {
    let (place, month) = place_and_month(&app, caller, path).await?;
    let seen = position_for(&app, seen, month).await?;
    Ok(Json(app.read_models.settlements().lines(seen, place, month, query.page()?).await?.into()))
}

/// The transfers in a place's statement.
#[utoipa::path(get, path = "/v1/places/{id}/statements/{month}/transfers", tag = "Settlement",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])),
    params(("id" = Uuid, Path), ("month" = String, Path, example = "2026-03"), PageQuery),
    responses((status = 200, description = "A page of them, oldest first.", body = List<Transfer>)))]
pub(super) async fn list_transfers(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    PathValues(path): PathValues<(Uuid, String)>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Transfer>>> {
    let (place, month) = place_and_month(&app, caller, path).await?;
    let seen = position_for(&app, seen, month).await?;
    Ok(Json(app.read_models.settlements().transfers(seen, place, month, query.page()?).await?.into()))
}

/// The totals of all places' statements for a month.
#[utoipa::path(get, path = "/v1/admin/statements/{month}", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("month" = String, Path, example = "2026-03")),
    responses((status = 200, description = "The totals.", body = Statement)))]
pub(super) async fn get_site_statement(
    State(app): State<Queries>,
    _: Finance,
    seen: Seen,
    PathValues(path): PathValues<String>,
) -> ApiResult<Json<Statement>> {
    Ok(Json(statement(&app, seen, None, month(&app, path)?).await?))
}

/// List the statements of all places that had business in a month, or a balance at its end.
#[utoipa::path(get, path = "/v1/admin/statements/{month}/places", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("month" = String, Path, example = "2026-03"), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<PlaceStatement>)))]
pub(super) async fn list_statements(
    State(app): State<Queries>,
    _: Finance,
    seen: Seen,
    PathValues(path): PathValues<String>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<PlaceStatement>>> {
    let month = month(&app, path)?;
    let seen = position_for(&app, seen, month).await?;
    Ok(Json(app.read_models.settlements().statements(seen, month, query.page()?).await?.into()))
}
