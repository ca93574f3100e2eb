//! The monthly statements, as files for a spreadsheet. Amounts are in major units, such as `4.50`.

use axum::extract::State;
use axum::response::Response;
use futures_util::{Stream, StreamExt, stream};
use plaza_domain::api_key::Scope;
use plaza_domain::{Currency, Money};
use plaza_projections::{Page, PageRequest};
use utoipa_axum::routes;
use uuid::Uuid;

use super::statements::{Amounts, PlaceStatement, StatementLine, Transfer, month, place_and_month, position_for};
use crate::access::{Finance, SignedIn};
use crate::path::PathValues;
use crate::problem::ApiResult;
use crate::queries::request::Seen;
use crate::queries::{Queries, QueryRoutes};
use crate::spreadsheet;

const ROWS_AT_ONCE: u32 = 2000;
const AMOUNTS: [&str; 10] = [
    "paid_amount",
    "refunded_amount",
    "earned_amount",
    "commission_amount",
    "fee_amount",
    "payable_amount",
    "settled_amount",
    "unused_amount",
    "owed_amount",
    "disputed_amount",
];

pub(super) fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(download_statement)).scope(Scope::Books).route(routes!(download_statements))
}

type Row = Vec<String>;

fn decimal(currency: &str, amount: i64) -> String {
    Currency::try_from(currency.to_owned()).map(|currency| Money { amount, currency }.decimal()).unwrap_or_default()
}

impl Amounts {
    fn cells(self, currency: &str) -> [String; AMOUNTS.len()] {
        let amounts = [
            self.paid_amount,
            self.refunded_amount,
            self.earned_amount,
            self.commission_amount,
            self.fee_amount,
            self.payable_amount,
            self.settled_amount,
            self.unused_amount,
            self.owed_amount,
            self.disputed_amount,
        ];
        amounts.map(|amount| decimal(currency, amount))
    }
}

fn order_row(StatementLine { order_id, voucher_title, commission_bps, currency, amounts, .. }: StatementLine) -> Row {
    let title = spreadsheet::text(&voucher_title.unwrap_or_default());
    let start = ["order".to_owned(), order_id.to_string(), title, commission_bps.to_string(), currency.clone()];
    start.into_iter().chain(amounts.cells(&currency)).collect()
}

fn transfer_row(Transfer { id, amount, currency, reference, withdrawal, .. }: Transfer) -> Row {
    let kind = if withdrawal { "withdrawn_transfer" } else { "transfer" };
    let start = [kind.to_owned(), id.to_string(), spreadsheet::text(&reference), String::new(), currency.clone()];
    let amounts = Amounts { settled_amount: amount, ..Amounts::default() };
    start.into_iter().chain(amounts.cells(&currency)).collect()
}

fn place_row(PlaceStatement { place_id, place_name, totals }: PlaceStatement) -> Row {
    let currency = &totals.currency;
    let start = [place_id.to_string(), spreadsheet::text(&place_name.unwrap_or_default()), currency.clone()];
    let balances = [totals.outstanding_balance, totals.unused_balance].map(|amount| decimal(currency, amount));
    start.into_iter().chain(totals.amounts.cells(currency)).chain(balances).collect()
}

/// Reads a list page by page, so that a file of any length takes little memory.
fn pages<Item, Shown: From<Item>, Cursor, Read>(
    read: impl Fn(PageRequest<Cursor>) -> Read,
    row: fn(Shown) -> Row,
) -> impl Stream<Item = Result<Vec<Row>, axum::Error>>
where
    Read: Future<Output = plaza_eventsourcing::Result<Page<Item, Cursor>>>,
{
    let request = |after| PageRequest { limit: ROWS_AT_ONCE, after };
    stream::try_unfold(Some(request(None)), move |next| {
        let reading = next.map(&read);
        async move {
            let Some(reading) = reading else { return Ok(None) };
            let Page { items, next } = reading.await.map_err(axum::Error::new)?;
            let rows = items.into_iter().map(|item| row(item.into())).collect();
            Ok(Some((rows, next.map(|cursor| request(Some(cursor))))))
        }
    })
}

/// A place's statement as a file, with a row for each order and each transfer.
///
/// The sums of its columns are the statement's totals.
#[utoipa::path(get, path = "/v1/places/{id}/statements/{month}/csv", tag = "Settlement",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path), ("month" = String, Path, example = "2026-03")),
    responses((status = 200, description = "The file.", body = String, content_type = "text/csv")))]
pub(super) async fn download_statement(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    PathValues(path): PathValues<(Uuid, String)>,
) -> ApiResult<Response> {
    let (place, month) = place_and_month(&app, caller, path).await?;
    let seen = position_for(&app, seen, month).await?;
    let settlements = app.read_models.settlements().clone();
    settlements.model.reach(seen.unwrap_or(0)).await?;
    let shared = settlements.clone();
    let lines = move |page| {
        let settlements = shared.clone();
        async move { settlements.lines(seen, place, month, page).await }
    };
    let transfers = move |page| {
        let settlements = settlements.clone();
        async move { settlements.transfers(seen, place, month, page).await }
    };
    let columns = [&["kind", "id", "description", "commission_bps", "currency"][..], &AMOUNTS].concat();
    let rows = pages(lines, order_row).chain(pages(transfers, transfer_row));
    Ok(spreadsheet::stream(&format!("statement-{month}-{place}"), &columns, rows))
}

/// The statements of all places as a file, with a row for each place and currency.
#[utoipa::path(get, path = "/v1/admin/statements/{month}/csv", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("month" = String, Path, example = "2026-03")),
    responses((status = 200, description = "The file.", body = String, content_type = "text/csv")))]
pub(super) async fn download_statements(
    State(app): State<Queries>,
    _: Finance,
    seen: Seen,
    PathValues(path): PathValues<String>,
) -> ApiResult<Response> {
    let month = month(&app, path)?;
    let seen = position_for(&app, seen, month).await?;
    let settlements = app.read_models.settlements().clone();
    settlements.model.reach(seen.unwrap_or(0)).await?;
    let statements = move |page| {
        let settlements = settlements.clone();
        async move { settlements.statements(seen, month, page).await }
    };
    let columns =
        [&["place_id", "place_name", "currency"][..], &AMOUNTS, &["outstanding_balance", "unused_balance"]].concat();
    Ok(spreadsheet::stream(&format!("statements-{month}"), &columns, pages(statements, place_row)))
}
