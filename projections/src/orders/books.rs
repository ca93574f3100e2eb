//! Reading the books: what each voucher did on each of the site's days.

use plaza_domain::PlaceId;
use plaza_domain::time::Day;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::Orders;
use super::bookings::{HEADINGS, Heading};
use crate::{Page, PageRequest, Seen};

/// A count and an amount for each [`Heading`].
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Figures {
    counts: [i64; HEADINGS.len()],
    amounts: [i64; HEADINGS.len()],
}

impl Figures {
    pub fn count(&self, heading: Heading) -> i64 {
        self.counts[heading as usize]
    }

    pub fn amount(&self, heading: Heading) -> i64 {
        self.amounts[heading as usize]
    }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct BooksRow {
    pub day: Day,
    pub place_id: Uuid,
    pub place_name: Option<String>,
    pub currency: String,
    pub voucher_id: Option<Uuid>,
    pub voucher_title: Option<String>,
    #[sqlx(flatten)]
    pub figures: Figures,
}

/// The totals of all days up to a given day, in one currency.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Balance {
    pub currency: String,
    #[sqlx(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Copy, Debug)]
pub struct BooksRequest {
    pub place: Option<PlaceId>,
    /// The first and the last day to include.
    pub days: (Day, Day),
    pub by_voucher: bool,
}

pub type BooksCursor = (Day, Uuid, String, Uuid);

/// The columns of [`Figures`], summed over a group of rows.
fn figures() -> String {
    let sums = |of: &str| HEADINGS.map(|heading| format!("least(sum({heading}_{of}), 9e18)::bigint")).join(", ");
    format!("ARRAY[{}] AS counts, ARRAY[{}] AS amounts", sums("count"), sums("amount"))
}

/// Returns the SQL for the rows of the place `$1`, or of all places. A row that held only test orders is all zeros, and
/// is skipped.
fn rows_of(place: Option<PlaceId>) -> String {
    let has_figures = HEADINGS.map(|heading| format!("{heading}_count <> 0 OR {heading}_amount <> 0")).join(" OR ");
    format!("books WHERE {} AND ({has_figures})", if place.is_some() { "place_id = $1" } else { "true" })
}

impl Orders {
    /// Returns a page of the books, oldest day first.
    pub async fn books(
        &self,
        seen: Seen,
        request: BooksRequest,
        page: PageRequest<BooksCursor>,
    ) -> Result<Page<BooksRow, BooksCursor>> {
        let BooksRequest { place, days: (first, last), by_voucher } = request;
        let select = format!(
            "SELECT found.*,
                    (SELECT coalesce(details, last_details)->>'name' FROM places WHERE id = found.place_id) AS place_name,
                    (SELECT terms->>'title' FROM vouchers WHERE id = voucher_id) AS voucher_title
             FROM (SELECT day, place_id, currency, CASE WHEN $8 THEN voucher_id END AS voucher_id, {}
                   FROM {} AND day BETWEEN $2 AND $3 AND (day, place_id, currency, voucher_id) > ($4, $5, $6, $7)
                   GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 LIMIT $9) found
             ORDER BY day, place_id, currency, voucher_id",
            figures(),
            rows_of(place),
        );
        let (day, after_place, currency, voucher) =
            page.after.clone().unwrap_or((first, Uuid::nil(), String::new(), Uuid::nil()));
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(place.map(Uuid::from)).bind(first).bind(last).bind(day.max(first));
            let query = query.bind(after_place).bind(currency.replace('\0', "")).bind(voucher).bind(by_voucher);
            query.bind(page.rows()).fetch_all(pool).timed()
        };
        let cursor =
            |row: &BooksRow| (row.day, row.place_id, row.currency.clone(), row.voucher_id.unwrap_or(Uuid::max()));
        Ok(page.page(self.model.select(seen, query).await?, cursor))
    }

    /// Returns the balances of one place, or of all places, at the end of a day. Without a day, returns the current
    /// balances.
    pub async fn balances(&self, seen: Seen, place: Option<PlaceId>, day: Option<Day>) -> Result<Vec<Balance>> {
        let select = format!(
            "SELECT currency, {} FROM {} AND ($2::date IS NULL OR day <= $2) GROUP BY currency ORDER BY currency",
            figures(),
            rows_of(place)
        );
        let query = |pool| sqlx::query_as(&select).bind(place.map(Uuid::from)).bind(day).fetch_all(pool).timed();
        self.model.select(seen, query).await
    }
}
