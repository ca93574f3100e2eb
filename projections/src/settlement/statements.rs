//! Reading the monthly statements.

use plaza_domain::PlaceId;
use plaza_domain::month::Month;
use plaza_domain::time::{Day, Time};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::Settlements;
use super::rows::AMOUNTS;
use crate::{Page, PageRequest, Seen};

/// A month's changes, in minor units.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Amounts {
    pub paid: i64,
    pub refunded: i64,
    pub earned: i64,
    pub commission: i64,
    pub fees: i64,
    pub settled: i64,
    pub unused: i64,
    pub owed: i64,
    pub disputed: i64,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StatementView {
    /// The nil id, in the totals of all places.
    pub place_id: Uuid,
    pub place_name: Option<String>,
    pub currency: String,
    #[sqlx(flatten)]
    pub amounts: Amounts,
    /// What was payable and not settled at the end of the month, from all months up to then.
    pub outstanding: i64,
    /// What was paid and not yet used at the end of the month.
    pub unused_balance: i64,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StatementLine {
    pub order_id: Uuid,
    pub currency: String,
    pub voucher_id: Uuid,
    pub voucher_title: Option<String>,
    pub commission_bps: i32,
    #[sqlx(flatten)]
    pub amounts: Amounts,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct TransferView {
    position: i64,
    pub id: Uuid,
    pub amount: i64,
    pub currency: String,
    pub reference: String,
    pub recorded_at: Time,
    pub is_withdrawal: bool,
}

/// The id of a place or an order, and a currency.
pub type StatementCursor = (Uuid, String);

fn after(page: &PageRequest<StatementCursor>) -> StatementCursor {
    page.after.clone().map(|(id, currency)| (id, currency.replace('\0', ""))).unwrap_or_default()
}

/// Returns the query for the statements of the month `$1`, from the rows that match `filter`. A place that did nothing
/// in that month has a statement if it has a balance.
fn statements(place_id: &str, filter: &str) -> String {
    let bounded = |sum: &str| format!("greatest(least(coalesce({sum}, 0), 9e18), -9e18)::bigint");
    let amounts = AMOUNTS.map(|it| format!("{} AS {it}", bounded(&format!("sum({it}) FILTER (WHERE month = $1)"))));
    format!(
        "SELECT {place_id} AS place_id, currency, {}, {} AS outstanding, {} AS unused_balance
         FROM statements WHERE month <= $1 AND {filter} GROUP BY 1, 2
         HAVING max(month) = $1 OR sum(earned - commission - fees - settled) <> 0 OR sum(unused) <> 0",
        amounts.join(", "),
        bounded("sum(earned - commission - fees - settled)"),
        bounded("sum(unused)"),
    )
}

impl Settlements {
    /// Returns the statement of one place, or the totals of all places, for each currency.
    pub async fn statement(&self, seen: Seen, place: Option<PlaceId>, month: Month) -> Result<Vec<StatementView>> {
        let rows = statements("$2::uuid", if place.is_some() { "place_id = $2" } else { "true" });
        let select = format!("SELECT *, NULL::text AS place_name FROM ({rows}) found ORDER BY currency");
        let place = place.map_or(Uuid::nil(), Uuid::from);
        let query = |pool| sqlx::query_as(&select).bind(month.first_day()).bind(place).fetch_all(pool).timed();
        self.model.select(seen, query).await
    }

    /// Lists the statements of all places.
    pub async fn statements(
        &self,
        seen: Seen,
        month: Month,
        page: PageRequest<StatementCursor>,
    ) -> Result<Page<StatementView, StatementCursor>> {
        let select = format!(
            "SELECT *, (SELECT coalesce(details, last_details)->>'name' FROM places WHERE id = place_id) AS place_name
             FROM ({} ORDER BY 1, 2 LIMIT $4) found ORDER BY place_id, currency",
            statements("place_id", "place_id >= $2 AND (place_id, currency) > ($2, $3)")
        );
        let (place, currency) = after(&page);
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(month.first_day()).bind(place).bind(&currency);
            query.bind(page.rows()).fetch_all(pool).timed()
        };
        Ok(page.page(self.model.select(seen, query).await?, |it: &StatementView| (it.place_id, it.currency.clone())))
    }

    /// Lists the lines of a place's statement, oldest order first. Each has the title that its voucher was bought with.
    pub async fn lines(
        &self,
        seen: Seen,
        place: PlaceId,
        month: Month,
        page: PageRequest<StatementCursor>,
    ) -> Result<Page<StatementLine, StatementCursor>> {
        let select = "
            SELECT *, (SELECT terms->>'title' FROM orders JOIN order_terms USING (voucher_id)
                       WHERE orders.id = order_id AND order_terms.position < orders.position
                       ORDER BY order_terms.position DESC LIMIT 1) AS voucher_title
            FROM statement_lines WHERE place_id = $1 AND month = $2 AND (order_id, currency) > ($3, $4)
            ORDER BY order_id, currency LIMIT $5";
        let (order, currency) = after(&page);
        let query = |pool| {
            let query = sqlx::query_as(select).bind(place.0).bind(month.first_day()).bind(order).bind(&currency);
            query.bind(page.rows()).fetch_all(pool).timed()
        };
        Ok(page.page(self.model.select(seen, query).await?, |it: &StatementLine| (it.order_id, it.currency.clone())))
    }

    /// Lists the transfers in a place's statement, oldest first.
    pub async fn transfers(
        &self,
        seen: Seen,
        place: PlaceId,
        month: Month,
        page: PageRequest,
    ) -> Result<Page<TransferView>> {
        let select =
            "SELECT * FROM transfers WHERE place_id = $1 AND month = $2 AND position > $3 ORDER BY position LIMIT $4";
        let query = |pool| {
            let query = sqlx::query_as(select).bind(place.0).bind(month.first_day()).bind(page.after.unwrap_or(0));
            query.bind(page.rows()).fetch_all(pool).timed()
        };
        Ok(page.page(self.model.select(seen, query).await?, |transfer: &TransferView| transfer.position))
    }

    /// Returns the last month that was closed, and the first later month that has any statement.
    pub async fn open_months(&self, seen: Seen) -> Result<(Option<Month>, Option<Month>)> {
        let select = "SELECT closed, (SELECT min(month) FROM statements WHERE month > coalesce(closed, '-infinity'))
                      FROM (SELECT max(month) AS closed FROM closed_months) last";
        let (closed, open): (Option<Day>, Option<Day>) =
            self.model.select(seen, |pool| sqlx::query_as(select).fetch_one(pool).timed()).await?;
        Ok((closed.map(Month::of), open.map(Month::of)))
    }
}
