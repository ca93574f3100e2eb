//! Reading people's entries, the public data of draws, and the sales whose entries are due to be served.

use plaza_domain::time::Time;
use plaza_domain::{UserId, VoucherId};
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::{CURRENT, PLACE_IS_OPEN, VoucherView, Vouchers};
use crate::buyers::Buyer;
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen};

/// Counting further would make a page of a long list slow.
const MOST_COUNTED_AHEAD: i64 = 10_000;
const DRAWN_PER_PAGE: u32 = 10_000;

/// The vouchers for which a person is in the draw or on the waiting list.
pub const OWN_ENTRIES: PersonalData = PersonalData {
    model: |models| &models.vouchers().stores.fallback,
    select: "SELECT voucher_id FROM entries WHERE user_id = $1 AND outcome = 'waiting'",
};

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum EntryStatus {
    /// The draw has not been held yet.
    Entered,
    Waiting,
    Won,
    Lost,
}

#[derive(sqlx::FromRow)]
pub struct EntryView {
    #[sqlx(flatten)]
    pub voucher: VoucherView,
    entered: i64,
    pub entered_at: Time,
    pub ticket: Option<i64>,
    outcome: String,
    pub order_id: Option<Uuid>,
    /// How many people are before this one on a waiting list.
    pub ahead: Option<i64>,
    place_is_open: bool,
}

impl EntryView {
    pub fn status(&self, now: Time) -> EntryStatus {
        let is_over = !self.place_is_open || self.voucher.terms.has_ended(now) || self.voucher.is_of_past_round(now);
        match self.outcome.as_str() {
            "won" => EntryStatus::Won,
            outcome if outcome == "lost" || is_over => EntryStatus::Lost,
            _ if self.ticket.is_some() && !self.voucher.is_drawn => EntryStatus::Entered,
            _ => EntryStatus::Waiting,
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct DrawView {
    pub commitment: String,
    #[sqlx(try_from = "i64")]
    pub tickets: u32,
    pub seed: Option<String>,
}

#[derive(sqlx::FromRow)]
pub struct DrawnTicket {
    attempt: i64,
    #[sqlx(try_from = "i64")]
    pub ticket: u32,
    pub has_won: bool,
}

impl ReadModels {
    pub async fn entry(&self, seen: Seen, user: UserId, voucher: VoucherId) -> Result<Option<EntryView>> {
        if !self.vouchers().entrants.find(seen, Buyer { user, voucher }).await?.is_some_and(|has_entry| *has_entry) {
            return Ok(None);
        }
        Ok(self.entries(seen, user, Some(voucher), PageRequest { limit: 1, after: None }).await?.items.pop())
    }

    /// Lists a person's entries, newest first, or only the one for a voucher.
    pub async fn entries(
        &self,
        seen: Seen,
        user: UserId,
        voucher: Option<VoucherId>,
        page: PageRequest,
    ) -> Result<Page<EntryView>> {
        let of_voucher = if voucher.is_some() { "voucher_id = $2" } else { "$2::uuid IS NULL" };
        let select = format!(
            "SELECT vouchers.*, own.position AS entered, own.created_at AS entered_at, ticket, outcome, order_id,
                    {PLACE_IS_OPEN} AS place_is_open,
                    CASE WHEN ticket IS NULL AND outcome = 'waiting' THEN (SELECT count(*) FROM (
                        SELECT FROM entries WHERE voucher_id = own.voucher_id AND outcome = 'waiting' AND position < own.position
                        LIMIT {MOST_COUNTED_AHEAD}
                    ) earlier) END AS ahead
             FROM entries own JOIN vouchers ON id = voucher_id
             WHERE user_id = $1 AND {of_voucher} AND own.position < $3 ORDER BY own.position DESC LIMIT $4"
        );
        self.places().model.read(seen, async || Ok(())).await?;
        let query =
            || sqlx::query_as(&select).bind(user.0).bind(voucher.map(Uuid::from)).bind(page.after.unwrap_or(i64::MAX));
        let rows =
            self.vouchers().stores.fallback.select(seen, |pool| query().bind(page.rows()).fetch_all(pool).timed());
        Ok(page.page(rows.await?, |entry: &EntryView| entry.entered))
    }
}

impl Vouchers {
    /// Returns a sale's draw, with a page of the tickets that have been drawn, in their order.
    pub async fn draw(
        &self,
        seen: Seen,
        id: VoucherId,
        after: Option<i64>,
    ) -> Result<Option<(DrawView, Page<DrawnTicket>)>> {
        let model = &self.stores.fallback;
        let find =
            |pool| sqlx::query_as("SELECT * FROM draws WHERE voucher_id = $1").bind(id.0).fetch_optional(pool).timed();
        let Some(draw): Option<DrawView> = model.find(seen, find).await? else { return Ok(None) };
        let page = PageRequest { limit: DRAWN_PER_PAGE, after };
        let select = "SELECT * FROM drawn_tickets WHERE voucher_id = $1 AND attempt > $2 ORDER BY attempt LIMIT $3";
        let query = |pool| {
            sqlx::query_as(select).bind(id.0).bind(after.unwrap_or(-1)).bind(page.rows()).fetch_all(pool).timed()
        };
        let drawn = if draw.seed.is_some() { model.select(seen, query).await? } else { Vec::new() };
        Ok(Some((draw, page.page(drawn, |ticket: &DrawnTicket| ticket.attempt))))
    }

    /// The sales whose draw is due, or that have a free unit while someone waits.
    pub async fn due_to_serve(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = format!(
            "SELECT * FROM vouchers WHERE (waiting > 0 OR terms ? 'draw_closes_at' AND NOT is_drawn) AND position > $1
             AND {CURRENT} AND terms->>'paused' = 'false' AND {PLACE_IS_OPEN} AND CASE
                 WHEN terms ? 'draw_closes_at' AND NOT is_drawn THEN (terms->>'draw_closes_at')::timestamptz <= $2
                 ELSE coalesce((quota->>'stock')::bigint > taken, true)
             END ORDER BY position"
        );
        let after = request.after.map_or(0, |after| after.position);
        let query = |pool| sqlx::query_as(&select).bind(after).bind(request.now).fetch_all(pool).timed();
        let found: Vec<VoucherView> = self.stores.fallback.select(request.seen, query).await?;
        let is_due = |sale: &&VoucherView| sale.terms.open_round(request.now).is_ok();
        let due = found.iter().filter(is_due).take(request.limit);
        Ok(due.map(|sale| Deadline { id: sale.id.0, due_at: request.now, position: sale.position }).collect())
    }
}
