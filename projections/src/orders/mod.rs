//! Orders and their books, in Postgres.

mod access;
mod bookings;
mod books;
mod buyers;
mod history;
mod ledgers;
mod projection;
mod state;

use std::collections::BTreeMap;
use std::sync::Arc;

use plaza_cache::Cache;
use plaza_domain::order::{OrderStatus, PaymentMode, REMIND_WITHIN, RedemptionCode};
use plaza_domain::time::{Day, Time};
use plaza_domain::voucher::{Rights, Terms};
use plaza_domain::{OrderId, PlaceId, UserId, VoucherId};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest};
use plaza_eventsourcing::{Result, Site, Timed};
use sqlx::types::Json;
use uuid::Uuid;

pub use bookings::Heading;
pub use books::{Balance, BooksCursor, BooksRequest, BooksRow, Figures};
pub use history::RefundView;
pub use ledgers::{Debt, Standing};
pub use state::OrderState;

use self::buyers::Buyers;
use crate::buyers::Buyer;
use crate::{Page, PageRequest, ReadModels, Seen, Stores, column};

const SELECT: &str =
    "SELECT *, (SELECT terms FROM order_terms WHERE voucher_id = orders.voucher_id AND position < orders.position
                                 ORDER BY position DESC LIMIT 1)
                      FROM orders";

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct OrderView {
    #[sqlx(try_from = "Uuid")]
    pub id: OrderId,
    position: i64,
    #[sqlx(try_from = "Uuid")]
    pub user_id: UserId,
    #[sqlx(try_from = "Uuid")]
    pub voucher_id: VoucherId,
    #[sqlx(try_from = "Uuid")]
    pub place_id: PlaceId,
    moved_to: Option<Uuid>,
    #[sqlx(try_from = "i32")]
    pub quantity: u32,
    /// `draw` or `waiting_list`, if the order was placed for someone who waited.
    pub awarded: Option<String>,
    pub amount: i64,
    pub currency: String,
    pub created_at: Time,
    pub pay_by: Time,
    pub status: String,
    pub paid_at: Option<Time>,
    pub refunded_amount: i64,
    #[sqlx(json(nullable))]
    pub rights: Option<Rights>,
    #[sqlx(json(nullable))]
    history: Option<Vec<history::Entry>>,
    created_on: Day,
    paid_on: Option<Day>,
    payment_id: Option<Uuid>,
    #[sqlx(json(nullable))]
    delayed: Option<BTreeMap<Uuid, bool>>,
    pub is_test: bool,
    /// The voucher's terms at the time of the purchase.
    #[sqlx(default)]
    pub terms: Option<Json<Terms>>,
    /// This field and the next are derived when the order is read, and are not stored.
    #[sqlx(skip)]
    pub standing: Standing,
    #[sqlx(skip)]
    pub redemption_code: Option<String>,
}

impl OrderView {
    /// Returns the place that answers for the order. It differs from the one that sold it after a merge.
    pub fn seller_id(&self) -> PlaceId {
        self.moved_to.map_or(self.place_id, PlaceId)
    }
}

/// Which orders to list.
#[derive(Clone, Copy, Debug)]
pub enum OrdersOf {
    User(UserId),
    Voucher(VoucherId),
    /// A place's orders that are paid and not yet used.
    Unused(PlaceId),
    /// The orders on which money has not yet reached the buyer, at one place or at all places.
    Owed(Option<PlaceId>),
}

/// Narrows a list of orders.
#[derive(Clone, Copy, Debug, Default)]
pub struct OrderFilter {
    pub status: Option<OrderStatus>,
    pub voucher: Option<VoucherId>,
    /// Keeps only the orders that are not over: those that are to be paid, are unused, or have money owing.
    pub is_held: bool,
}

#[derive(Clone)]
pub struct Orders {
    log: Log,
    site: Site,
    vouchers: Arc<ReadModel>,
    pub model: Arc<ReadModel>,
    pub buyers: Arc<Cache<Buyers>>,
}

impl ReadModels {
    pub fn orders(&self) -> &Orders {
        self.shared(|stores| Orders::new(stores, self.vouchers().stores.fallback.clone()))
    }
}

impl Orders {
    pub(crate) fn new(stores: &Stores, vouchers: Arc<ReadModel>) -> Self {
        let model = stores.in_postgres::<Self>();
        let buyers = Cache::new(Buyers { pool: stores.pool.clone(), model: model.clone() }, stores.log.clone()).into();
        Self { log: stores.log.clone(), site: stores.site.clone(), vouchers, model, buyers }
    }

    /// Tells whether a user has an order of a voucher, in any state.
    pub async fn has_ordered(&self, seen: Seen, user: UserId, voucher: VoucherId) -> Result<bool> {
        Ok(self.buyers.find(seen, Buyer { user, voucher }).await?.is_some_and(|has_ordered| *has_ordered))
    }

    async fn get(&self, seen: Seen, id: OrderId) -> Result<Option<OrderView>> {
        let select = format!("{SELECT} WHERE id = $1");
        let query = |pool| sqlx::query_as(&select).bind(id.0).fetch_optional(pool).timed();
        let order: Option<OrderView> = self.model.find(seen, query).await?;
        Ok(self.completed(seen, Vec::from_iter(order)).await?.pop())
    }

    /// Returns the id of the order that has this redemption code.
    async fn id_of(&self, code: RedemptionCode) -> Result<Option<OrderId>> {
        let digest = self.site.digests(RedemptionCode::PURPOSE);
        let first = self.log.events_at(&[code.position(digest)]).await?.pop();
        let found = first.map(|event| (OrderId(event.aggregate_id), event.position));
        Ok(found.filter(|(id, position)| RedemptionCode::new(*id, *position, digest) == code).map(|(id, _)| id))
    }

    /// Lists orders, newest first.
    pub async fn list(
        &self,
        seen: Seen,
        of: OrdersOf,
        filter: OrderFilter,
        page: PageRequest,
    ) -> Result<Page<OrderView>> {
        let (scope, id) = match of {
            OrdersOf::User(id) => ("user_id = $1", id.0),
            OrdersOf::Voucher(id) => ("voucher_id = $1", id.0),
            OrdersOf::Unused(id) => ("is_unused AND coalesce(moved_to, place_id) = $1", id.0),
            OrdersOf::Owed(Some(id)) => ("is_owed AND coalesce(moved_to, place_id) = $1", id.0),
            OrdersOf::Owed(None) => ("is_owed", Uuid::nil()),
        };
        let select = format!(
            "{SELECT} WHERE {scope} AND position < $2 AND ($3::text IS NULL OR status = $3)
             AND ($5::uuid IS NULL OR voucher_id = $5)
             AND (NOT $6 OR NOT is_test AND (status = 'pending' OR is_unused OR is_owed))
             ORDER BY position DESC LIMIT $4"
        );
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(id).bind(page.after.unwrap_or(i64::MAX));
            let query = query.bind(filter.status.map(<&str>::from)).bind(page.rows());
            query.bind(filter.voucher.map(Uuid::from)).bind(filter.is_held).fetch_all(pool).timed()
        };
        let orders = self.completed(seen, self.model.select(seen, query).await?).await?;
        Ok(page.page(orders, |order| order.position))
    }

    /// Pending orders whose deadline has passed, the longest overdue first.
    pub async fn overdue(&self, request: DeadlinesRequest, placed_after: i64) -> Result<Vec<Deadline>> {
        let select = "SELECT id, pay_by AS due_at, position FROM orders
                      WHERE status = 'pending' AND pay_by <= $1 AND (pay_by, position) > ($2, $3) AND position > $5
                      ORDER BY pay_by, position LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).bind(placed_after).fetch_all(pool).timed()).await
    }

    /// Orders whose failed refunds are due to be tried again.
    pub async fn due_for_retry(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT id, retry_at AS due_at, position FROM orders
                      WHERE retry_at <= $1 AND (retry_at, position) > ($2, $3) ORDER BY retry_at, position LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }

    /// Unused orders whose buyers are due to be reminded, and that have not lapsed yet.
    pub async fn lapsing_soon(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        // `$5` keeps the scan away from the orders that lapsed long ago without a reminder.
        let select = "SELECT id, remind_at AS due_at, position FROM orders
                      WHERE remind_at BETWEEN $5 AND $1 AND lapses_at > $1 AND (remind_at, position) > ($2, $3)
                      ORDER BY remind_at, position LIMIT $4";
        let earliest = request.now - REMIND_WITHIN;
        self.model.select(request.seen, |pool| request.query(select).bind(earliest).fetch_all(pool).timed()).await
    }

    /// Orders whose unused units have lapsed and are to be refunded.
    pub async fn lapsed(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT id, lapses_at AS due_at, position FROM orders
                      WHERE is_unused AND rights ? 'refund_on_lapse' AND NOT is_disputed
                        AND lapses_at <= $1 AND (lapses_at, position) > ($2, $3)
                      ORDER BY lapses_at, position LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }

    /// Counts the orders on which money is still owed because a refund has failed.
    pub async fn count_failed_refunds(&self) -> Result<i64> {
        let select = "SELECT count(*) FROM orders WHERE is_owed AND has_failed";
        self.model.select(None, |pool| sqlx::query_scalar(select).fetch_one(pool).timed()).await
    }

    /// Sets this node's gauge of [`Self::count_failed_refunds`].
    pub async fn record_failed_refunds(&self) {
        if let Ok(count) = self.count_failed_refunds().await {
            metrics::gauge!("plaza_refunds_owed").set(count as f64);
        }
    }

    /// Some of a place's pending orders.
    pub async fn pending_at(&self, seen: Seen, place: PlaceId, limit: i64) -> Result<Vec<Uuid>> {
        let select = "SELECT id FROM orders WHERE status = 'pending' AND coalesce(moved_to, place_id) = $1 LIMIT $2";
        self.model
            .select(seen, |pool| sqlx::query_scalar(select).bind(place.0).bind(limit).fetch_all(pool).timed())
            .await
    }

    /// The positions and ids of orders that had a payment in this mode and are not marked as tests, oldest first.
    pub async fn with_play_money(&self, mode: PaymentMode, after: i64, limit: i64) -> Result<Vec<(i64, Uuid)>> {
        let select = "SELECT position, id FROM orders WHERE play_money = $1 AND NOT is_test AND position > $2
                      ORDER BY position LIMIT $3";
        let query = |pool| sqlx::query_as(select).bind(mode as i16).bind(after).bind(limit).fetch_all(pool).timed();
        self.model.latest(query).await
    }

    /// Adds to each order its standing, its redemption code, and the period of validity that a redemption would check.
    async fn completed(&self, seen: Seen, mut orders: Vec<OrderView>) -> Result<Vec<OrderView>> {
        let is_limited = |rights: Rights| rights.valid_from.or(rights.valid_until).is_some();
        let limited = column(orders.iter().filter(|it| it.rights.is_some_and(is_limited)), |it| it.voucher_id.0);
        if !limited.is_empty() {
            let select = "SELECT id, terms FROM vouchers WHERE id = ANY ($1)";
            let query = |pool| sqlx::query_as(select).bind(&limited).fetch_all(pool).timed();
            let present: Vec<(Uuid, Json<Rights>)> = self.vouchers.select(seen, query).await?;
            for (voucher, Json(present)) in present {
                for order in orders.iter_mut().filter(|order| order.voucher_id.0 == voucher) {
                    order.rights = order.rights.map(|own| own.widened(present));
                }
            }
        }
        orders
            .into_iter()
            .map(|order| Ok(OrderView { standing: order.read_standing()?, ..self.with_code(order) }))
            .collect()
    }

    fn with_code(&self, order: OrderView) -> OrderView {
        let has_code = !order.is_test && matches!(order.status.parse(), Ok(OrderStatus::Paid | OrderStatus::Redeemed));
        let code =
            || RedemptionCode::new(order.id, order.position, self.site.digests(RedemptionCode::PURPOSE)).to_string();
        OrderView { redemption_code: has_code.then(code), ..order }
    }
}
