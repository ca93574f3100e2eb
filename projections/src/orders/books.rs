//! The books: what each voucher did on each of the site's days. What is taken back is booked on the day of that, so a
//! day that is over never changes.

use std::collections::BTreeMap;

use plaza_domain::order::{OrderChange, OrderEvent};
use plaza_domain::time::Day;
use plaza_domain::{AnyEvent, Money, PlaceId};
use plaza_infra::{Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Orders;
use crate::{Event, Page, PageRequest, Seen, column};

/// In the order of the table's columns.
#[derive(Clone, Copy)]
enum Heading {
    Ordered,
    Sold,
    Paid,
    Refunded,
    Redeemed,
}

pub const HEADINGS: [&str; 5] = ["ordered", "sold", "paid", "refunded", "redeemed"];

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct BooksRow {
    pub day: Day,
    pub place_id: Uuid,
    /// `None` once the place has closed.
    pub place_name: Option<String>,
    pub currency: String,
    pub voucher_id: Option<Uuid>,
    pub voucher_title: Option<String>,
    /// For each of [`HEADINGS`].
    pub counts: [i64; 5],
    pub amounts: [i64; 5],
}

#[derive(Clone, Copy, Debug)]
pub struct BooksRequest {
    pub place: Option<PlaceId>,
    /// The first and the last.
    pub days: (Day, Day),
    pub by_voucher: bool,
}

pub type BooksCursor = (Day, Uuid, String, Uuid);

impl Orders {
    /// Oldest first.
    pub async fn books(
        &self,
        seen: Seen,
        request: BooksRequest,
        page: PageRequest<BooksCursor>,
    ) -> Result<Page<BooksRow, BooksCursor>> {
        let BooksRequest { place, days: (first, last), by_voucher } = request;
        let sums = |of: &str| HEADINGS.map(|heading| format!("least(sum({heading}_{of}), 9e18)::bigint")).join(", ");
        let select = format!(
            "SELECT found.*, (SELECT details->>'name' FROM places WHERE id = found.place_id) AS place_name,
                    (SELECT terms->>'title' FROM vouchers WHERE id = voucher_id) AS voucher_title
             FROM (SELECT day, place_id, currency, CASE WHEN $8 THEN voucher_id END AS voucher_id,
                          ARRAY[{}] AS counts, ARRAY[{}] AS amounts
                   FROM books WHERE {} AND day BETWEEN $2 AND $3 AND (day, place_id, currency, voucher_id) > ($4, $5, $6, $7)
                   GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 LIMIT $9) found
             ORDER BY day, place_id, currency, voucher_id",
            sums("count"),
            sums("amount"),
            if place.is_some() { "place_id = $1" } else { "true" },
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
        Ok(page.page(self.fresh.select(seen, query).await?, cursor))
    }
}

/// Each with 1, or with -1 for what is taken back.
fn bookings(event: &OrderEvent) -> Vec<(Heading, i64, Money)> {
    let price = event.purchase.price;
    match event.change {
        OrderChange::OrderPlaced { .. } => vec![(Heading::Ordered, 1, price)],
        OrderChange::OrderPaid { payment_id: None } => vec![(Heading::Sold, 1, price)],
        OrderChange::OrderPaid { .. } => vec![(Heading::Sold, 1, price), (Heading::Paid, 1, price)],
        OrderChange::OrderSurplusReceived { received, .. } => vec![(Heading::Paid, 1, received)],
        OrderChange::OrderRefundConfirmed { refund } => vec![(Heading::Refunded, 1, refund.money)],
        OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => {
            vec![(Heading::Refunded, -1, refund.money)]
        }
        OrderChange::OrderRedeemed { value, .. } => vec![(Heading::Redeemed, 1, Money { amount: value, ..price })],
        OrderChange::OrderRedemptionUndone { value, .. } => {
            vec![(Heading::Redeemed, -1, Money { amount: value, ..price })]
        }
        _ => Vec::new(),
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Event]) -> Result<()> {
    let mut rows = BTreeMap::<_, [[i64; 2]; HEADINGS.len()]>::new();
    for recorded in events {
        let AnyEvent::Order(_, event) = &recorded.event else { continue };
        for (heading, sign, money) in bookings(event) {
            let key = (event.purchase.place_id.0, event.day, money.currency, event.purchase.voucher_id.0);
            let [count, amount] = &mut rows.entry(key).or_default()[heading as usize];
            (*count, *amount) = (*count + sign, *amount + sign * money.amount);
        }
    }
    if !rows.is_empty() {
        let mut add = sqlx::query(include_str!("books.sql"))
            .bind(column(rows.keys(), |key| key.0))
            .bind(column(rows.keys(), |key| key.1))
            .bind(column(rows.keys(), |key| key.2.as_str()))
            .bind(column(rows.keys(), |key| key.3));
        for figure in 0..2 * HEADINGS.len() {
            add = add.bind(column(rows.values(), |sums| sums.as_flattened()[figure]));
        }
        add.execute(connection).await?;
    }
    Ok(())
}
