//! Reading the books: the daily totals of sales, payments and refunds.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use chrono::Days;
use plaza_domain::api_key::Scope;
use plaza_domain::staff::StaffRole;
use plaza_domain::time::{Day, parse_day};
use plaza_domain::{Currency, Invalid, Money, PlaceId};
use plaza_projections::PageRequest;
use plaza_projections::orders::{self, BooksRequest, BooksRow, Figures, Heading};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::{self, calls};
use super::request::{List, Parameters, Seen, given, page};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::{Finance, SignedIn};
use crate::parameters::is_second;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::spreadsheet;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_books)).scope(Scope::Books).route(routes!(get_all_books))
}

calls! {
    get_books(place: Uuid) -> Books;
    get_all_books() -> Books;
}

const USUAL_DAYS: Days = Days::new(30);
const MAX_CSV_ROWS: u32 = 100_000;

#[derive(Serialize, ToSchema)]
pub struct Sum {
    pub count: i64,
    /// In minor units.
    pub amount: i64,
}

impl Sum {
    fn of(figures: &Figures, heading: Heading) -> Self {
        Self { count: figures.count(heading), amount: figures.amount(heading) }
    }
}

/// What was taken back on this day counts against it.
#[derive(Serialize, ToSchema)]
pub struct BooksLine {
    /// In the site's time zone.
    #[schema(value_type = String, format = Date)]
    pub day: Day,
    pub place_id: Uuid,
    pub place_name: Option<String>,
    /// With `by=voucher`.
    pub voucher_id: Option<Uuid>,
    pub voucher_title: Option<String>,
    pub currency: String,
    /// Orders that were placed, whatever became of them.
    pub ordered: Sum,
    /// Orders that became paid, free ones too.
    pub sold: Sum,
    /// All money that arrived, also what no order could take.
    pub paid: Sum,
    /// All money that went back.
    pub refunded: Sum,
    /// At their price, without the refunds that were made or under way.
    pub redeemed: Sum,
    /// Paid less refunded. It is the sum of the next four.
    pub net_amount: i64,
    /// What was redeemed, less what was refunded of it or taken by a dispute, plus cancellation fees.
    pub earned_amount: i64,
    /// The day's change in vouchers that are paid and not yet used.
    pub unused: Sum,
    /// The day's change in money that has yet to reach buyers.
    pub owed: Sum,
    /// The day's change in money that buyers' banks have taken back.
    pub disputed: Sum,
}

impl From<BooksRow> for BooksLine {
    fn from(BooksRow { day, place_id, place_name, currency, voucher_id, voucher_title, figures }: BooksRow) -> Self {
        Self {
            day,
            place_id,
            place_name,
            voucher_id,
            voucher_title,
            currency,
            ordered: Sum::of(&figures, Heading::Ordered),
            sold: Sum::of(&figures, Heading::Sold),
            paid: Sum::of(&figures, Heading::Paid),
            refunded: Sum::of(&figures, Heading::Refunded),
            redeemed: Sum::of(&figures, Heading::Redeemed),
            net_amount: figures.amount(Heading::Paid).saturating_sub(figures.amount(Heading::Refunded)),
            earned_amount: figures.amount(Heading::Earned),
            unused: Sum::of(&figures, Heading::Unused),
            owed: Sum::of(&figures, Heading::Owed),
            disputed: Sum::of(&figures, Heading::Disputed),
        }
    }
}

/// The sum of all days up to the last one that was asked for, in one currency.
#[derive(Serialize, ToSchema)]
pub struct Balance {
    pub currency: String,
    pub earned_amount: i64,
    /// Vouchers that are paid and not yet used.
    pub unused: Sum,
    /// Money that has yet to reach buyers.
    pub owed: Sum,
    /// Money that buyers' banks have taken back.
    pub disputed: Sum,
}

impl From<orders::Balance> for Balance {
    fn from(orders::Balance { currency, figures }: orders::Balance) -> Self {
        Self {
            currency,
            earned_amount: figures.amount(Heading::Earned),
            unused: Sum::of(&figures, Heading::Unused),
            owed: Sum::of(&figures, Heading::Owed),
            disputed: Sum::of(&figures, Heading::Disputed),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Books {
    #[serde(flatten)]
    #[schema(inline)]
    pub page: List<BooksLine>,
    /// The same on all pages.
    pub balances: Vec<Balance>,
}

impl From<Books> for List<BooksLine> {
    fn from(books: Books) -> Self {
        books.page
    }
}

pub(super) enum BooksAnswer {
    Json(Books),
    Csv(Response),
}

impl IntoResponse for BooksAnswer {
    fn into_response(self) -> Response {
        match self {
            Self::Json(books) => Json(books).into_response(),
            Self::Csv(file) => file,
        }
    }
}

impl reader::Answer for BooksAnswer {
    type Value = Books;

    fn value(self) -> ApiResult<Books> {
        match self {
            Self::Json(books) => Ok(books),
            Self::Csv(_) => Err(Invalid::new("format", "must be json for a page").into()),
        }
    }
}

impl BooksLine {
    fn header(by_voucher: bool) -> Vec<String> {
        let names = ["day", "place_id", "place_name"]
            .iter()
            .chain(["voucher_id", "voucher_title"].iter().filter(|_| by_voucher));
        let sums = |headings: &[&str]| {
            Vec::from_iter(
                headings.iter().flat_map(|heading| [format!("{heading}_count"), format!("{heading}_amount")]),
            )
        };
        let mut header = Vec::from_iter(names.chain(&["currency"]).map(|name| name.to_string()));
        header.extend(sums(&["ordered", "sold", "paid", "refunded", "redeemed"]));
        header.extend(["net_amount".to_owned(), "earned_amount".to_owned()]);
        header.extend(sums(&["unused", "owed", "disputed"]));
        header
    }

    /// Returns the line's CSV cells. The file is for people, so amounts are in major units, such as `4.50` for 450
    /// cents.
    fn cells(self) -> Vec<String> {
        let currency = Currency::try_from(self.currency.clone());
        let text = |typed: Option<String>| spreadsheet::text(&typed.unwrap_or_default());
        let decimal = |amount| currency.map(|currency| Money { amount, currency }.decimal()).unwrap_or_default();
        let mut cells = vec![self.day.to_string(), self.place_id.to_string(), text(self.place_name)];
        cells.extend(self.voucher_id.map(|id| [id.to_string(), text(self.voucher_title)]).into_iter().flatten());
        cells.push(self.currency);
        let sum = |sum: Sum| [sum.count.to_string(), decimal(sum.amount)];
        cells.extend([self.ordered, self.sold, self.paid, self.refunded, self.redeemed].into_iter().flat_map(sum));
        cells.extend([self.net_amount, self.earned_amount].map(decimal));
        cells.extend([self.unused, self.owed, self.disputed].into_iter().flat_map(sum));
        cells
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct BooksQuery {
    /// The first day. Without it, 30 days before the last.
    #[param(format = Date)]
    from: Option<String>,
    /// The last day. Without it, today.
    #[param(format = Date)]
    to: Option<String>,
    /// `place` (the default) or `voucher`.
    by: Option<String>,
    /// `json` (the default), or `csv` for all lines in one file.
    format: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl BooksQuery {
    async fn run(&self, app: &QueryState, Seen(seen): Seen, place: Option<PlaceId>) -> ApiResult<BooksAnswer> {
        let last = given(&self.to).map_or(Ok(app.clock.day(app.clock.now())), |typed| parse_day("to", typed))?;
        let first = given(&self.from).map_or(Ok(last - USUAL_DAYS), |typed| parse_day("from", typed))?;
        if first > last {
            return Err(Invalid::new("from", format!("must not be later than the last day, {last}")).into());
        }
        let by_voucher = is_second("by", &self.by, ["place", "voucher"])?;
        let page = page(&self.limit, &self.cursor)?;
        let orders = app.read_models.orders();
        let request = BooksRequest { place, days: (first, last), by_voucher };
        if !is_second("format", &self.format, ["json", "csv"])? {
            let page = orders.books(seen, request, page).await?.into();
            let balances = orders.balances(seen, place, Some(last)).await?.into_iter().map(Into::into).collect();
            return Ok(BooksAnswer::Json(Books { page, balances }));
        }
        let all = orders.books(seen, request, PageRequest { limit: MAX_CSV_ROWS, after: None }).await?;
        if all.next.is_some() {
            return Err(Invalid::new("from", format!("gives over {MAX_CSV_ROWS} lines; ask for fewer days")).into());
        }
        let lines = all.items.into_iter().map(|row| BooksLine::from(row).cells());
        spreadsheet::download(
            &format!("books-{first}-{last}"),
            [BooksLine::header(by_voucher)].into_iter().chain(lines),
        )
        .map(BooksAnswer::Csv)
    }
}

/// A place's books: a line for each day and currency, oldest first.
#[utoipa::path(get, path = "/v1/places/{id}/books", tag = "Books", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), BooksQuery),
    responses((status = 200, description = "A page of lines, or a file.", content((Books = "application/json"), (String = "text/csv")))))]
pub(super) async fn get_books(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<BooksQuery>,
) -> ApiResult<BooksAnswer> {
    let places = app.read_models.places();
    StaffRole::Owner.admit(places.role_of(caller, place).await?)?;
    places.has_ever_had(place).await?.then_some(()).ok_or_else(|| Problem::not_found("place"))?;
    query.run(&app, seen, Some(place)).await
}

/// The books of all places.
#[utoipa::path(get, path = "/v1/admin/books", tag = "Books", security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(BooksQuery),
    responses((status = 200, description = "A page of lines, or a file.", content((Books = "application/json"), (String = "text/csv")))))]
pub(super) async fn get_all_books(
    State(app): State<Queries>,
    _: Finance,
    seen: Seen,
    Parameters(query): Parameters<BooksQuery>,
) -> ApiResult<BooksAnswer> {
    query.run(&app, seen, None).await
}
