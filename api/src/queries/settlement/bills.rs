//! Reading the providers' bills, their differences from the log, and the splits that have failed.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::{Day, Time};
use plaza_projections::settlement::{self, BillView, DifferenceView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use crate::access::Finance;
use crate::parameters::{flag, is_second};
use crate::problem::ApiResult;
use crate::queries::reader::calls;
use crate::queries::request::{List, PageQuery, Parameters, Seen, page};
use crate::queries::{Queries, QueryRoutes};

pub(super) fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_bills)).route(routes!(list_differences)).route(routes!(list_failed_splits))
}

calls! {
    list_bills() -> List<Bill>;
    list_differences() -> List<BillDifference>;
    list_failed_splits() -> List<FailedSplit>;
}

/// The amounts are in fen, and count only the lines that can be this site's.
#[derive(Serialize, ToSchema)]
pub struct Bill {
    pub provider: String,
    /// A merchant's own account, if the provider has a bill for each.
    pub account: Option<String>,
    /// In Beijing time.
    #[schema(value_type = String, format = Date)]
    pub day: Day,
    /// `waiting`, `failing`, `matched` or `given_up`.
    pub status: &'static str,
    /// When it is fetched next.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub due_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub matched_at: Option<Time>,
    /// Why the last try failed.
    pub error: Option<String>,
    pub line_count: i64,
    pub paid_amount: i64,
    pub refunded_amount: i64,
    pub fee_amount: i64,
}

impl From<BillView> for Bill {
    fn from(view: BillView) -> Self {
        let BillView {
            provider, day, due_at, matched_at, line_count, paid_amount, refunded_amount, fee_amount, ..
        } = view;
        let status = match due_at {
            Some(_) if view.error.is_some() => "failing",
            Some(_) => "waiting",
            None if matched_at.is_some() => "matched",
            None => "given_up",
        };
        let account = Some(view.account).filter(|account| !account.is_empty());
        let error = view.error;
        Self {
            provider,
            account,
            day,
            status,
            due_at,
            matched_at,
            error,
            line_count,
            paid_amount,
            refunded_amount,
            fee_amount,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct BillDifference {
    pub id: Uuid,
    /// `unknown`, `unrecorded`, `amount_differs`, `status_differs`, `account_differs` or `not_in_bill`.
    pub kind: &'static str,
    pub provider: String,
    pub account: Option<String>,
    #[schema(value_type = String, format = Date)]
    pub bill_day: Day,
    pub order_id: Option<Uuid>,
    /// Without its hyphens, this is the trade number that Plaza gave the provider.
    pub payment_id: Uuid,
    /// Set if the difference is about a refund of that payment.
    pub refund_id: Option<Uuid>,
    /// The provider's own number for the payment.
    pub transaction: Option<String>,
    pub currency: Option<String>,
    /// In minor units, as the bill has it.
    pub billed_amount: Option<i64>,
    /// In minor units, as the log had it.
    pub logged_amount: Option<i64>,
    #[schema(value_type = String, format = DateTime)]
    pub found_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resolved_at: Option<Time>,
    /// `null` for a difference that a later bill has resolved.
    pub resolved_by: Option<Uuid>,
}

impl From<DifferenceView> for BillDifference {
    fn from(DifferenceView { id, finding, found_at, resolved_at, resolved_by, .. }: DifferenceView) -> Self {
        Self {
            id,
            kind: finding.kind.into(),
            provider: finding.provider,
            account: finding.account,
            bill_day: finding.bill_day,
            order_id: finding.order_id.map(Into::into),
            payment_id: finding.payment_id.0,
            refund_id: finding.refund_id.map(Into::into),
            transaction: finding.transaction,
            currency: finding.billed.or(finding.logged).map(|money| money.currency.into()),
            billed_amount: finding.billed.map(|money| money.amount),
            logged_amount: finding.logged.map(|money| money.amount),
            found_at,
            resolved_at,
            resolved_by,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct FailedSplit {
    pub order_id: Uuid,
    pub place_id: Uuid,
    /// The provider's code.
    pub reason: String,
    /// When Plaza tries again. If it has given up, the amount stays in the place's `outstanding_balance`.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub retry_at: Option<Time>,
}

impl From<settlement::FailedSplit> for FailedSplit {
    fn from(split: settlement::FailedSplit) -> Self {
        Self { order_id: split.id, place_id: split.place_id, reason: split.failure, retry_at: split.due_at }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DifferencesQuery {
    /// `open` (the default) or `resolved`.
    status: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FailedSplitsQuery {
    /// Lists only the splits that Plaza will try again.
    #[param(value_type = Option<bool>)]
    retrying: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List the providers' daily bills, newest first.
#[utoipa::path(get, path = "/v1/admin/bills", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<Bill>)))]
pub(super) async fn list_bills(
    State(app): State<Queries>,
    _: Finance,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Bill>>> {
    Ok(Json(app.read_models.settlements().bills(query.page()?).await?.into()))
}

/// List the differences between the providers' bills and the log, newest first.
#[utoipa::path(get, path = "/v1/admin/differences", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    params(DifferencesQuery), responses((status = 200, description = "A page of them.", body = List<BillDifference>)))]
pub(super) async fn list_differences(
    State(app): State<Queries>,
    _: Finance,
    Seen(seen): Seen,
    Parameters(query): Parameters<DifferencesQuery>,
) -> ApiResult<Json<List<BillDifference>>> {
    let are_open = !is_second("status", &query.status, ["open", "resolved"])?;
    let page = page(&query.limit, &query.cursor)?;
    Ok(Json(app.read_models.settlements().differences(seen, are_open, page).await?.into()))
}

/// List the orders whose last split at the provider has failed, newest first.
#[utoipa::path(get, path = "/v1/admin/splits/failed", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    params(FailedSplitsQuery), responses((status = 200, description = "A page of them.", body = List<FailedSplit>)))]
pub(super) async fn list_failed_splits(
    State(app): State<Queries>,
    _: Finance,
    Seen(seen): Seen,
    Parameters(query): Parameters<FailedSplitsQuery>,
) -> ApiResult<Json<List<FailedSplit>>> {
    let (only_retrying, page) = (flag("retrying", &query.retrying)?, page(&query.limit, &query.cursor)?);
    Ok(Json(app.read_models.settlements().failed_splits(seen, only_retrying, page).await?.into()))
}
