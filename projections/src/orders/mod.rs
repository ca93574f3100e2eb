//! Orders and their books, in Postgres.

mod books;
mod history;
mod projection;

use std::sync::Arc;

use plaza_domain::order::{OrderStatus, RedemptionCode};
use plaza_domain::time::Time;
use plaza_domain::voucher::Rights;
use plaza_domain::{AnyEvent, OrderId, PlaceId, UserId, VoucherId};
use plaza_infra::projection::Freshness;
use plaza_infra::{Result, Site, Timed};
use sqlx::types::Json;
use uuid::Uuid;

pub use books::{BooksCursor, BooksRequest, BooksRow, HEADINGS};
pub use history::{RedemptionView, RefundView};

use crate::{Deadline, DeadlinesRequest, Page, PageRequest, Seen, Stores, column};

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
    /// Derived when it is read, and stored nowhere.
    #[sqlx(skip)]
    pub redemption_code: Option<String>,
}

/// Whose orders to list.
#[derive(Clone, Copy, Debug)]
pub enum OrdersOf {
    User(UserId),
    Voucher(VoucherId),
}

#[derive(Clone)]
pub struct Orders {
    site: Site,
    vouchers: Arc<Freshness<AnyEvent>>,
    pub(crate) fresh: Arc<Freshness<AnyEvent>>,
}

impl Orders {
    pub(crate) fn new(stores: &Stores, vouchers: Arc<Freshness<AnyEvent>>) -> Self {
        Self { site: stores.site.clone(), vouchers, fresh: stores.in_postgres::<Self>() }
    }

    pub async fn get(&self, seen: Seen, id: OrderId) -> Result<Option<OrderView>> {
        let query = |pool| sqlx::query_as("SELECT * FROM orders WHERE id = $1").bind(id.0).fetch_optional(pool).timed();
        let order: Option<OrderView> = self.fresh.find(seen, query).await?;
        Ok(self.completed(seen, Vec::from_iter(order)).await?.pop())
    }

    /// Newest first.
    pub async fn list(
        &self,
        seen: Seen,
        of: OrdersOf,
        status: Option<OrderStatus>,
        page: PageRequest,
    ) -> Result<Page<OrderView>> {
        let (column, id) = match of {
            OrdersOf::User(id) => ("user_id", id.0),
            OrdersOf::Voucher(id) => ("voucher_id", id.0),
        };
        let select = format!(
            "SELECT * FROM orders WHERE {column} = $1 AND position < $2 AND ($3::text IS NULL OR status = $3)
             ORDER BY position DESC LIMIT $4"
        );
        let query = |pool| {
            let query = sqlx::query_as(&select).bind(id).bind(page.after.unwrap_or(i64::MAX));
            query.bind(status.map(<&str>::from)).bind(page.rows()).fetch_all(pool).timed()
        };
        let orders = self.completed(seen, self.fresh.select(seen, query).await?).await?;
        Ok(page.page(orders, |order| order.position))
    }

    /// Pending orders whose deadline has passed, the longest overdue first.
    pub async fn overdue(&self, request: DeadlinesRequest, placed_after: i64) -> Result<Vec<Deadline>> {
        let select = "SELECT id, pay_by AS due_at, position FROM orders
                      WHERE status = 'pending' AND pay_by <= $1 AND (pay_by, position) > ($2, $3) AND position > $5
                      ORDER BY pay_by, position LIMIT $4";
        self.fresh.select(request.seen, |pool| request.query(select).bind(placed_after).fetch_all(pool).timed()).await
    }

    /// With their codes, and the validity that a scan would find.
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
        Ok(orders.into_iter().map(|order| self.with_code(order)).collect())
    }

    fn with_code(&self, order: OrderView) -> OrderView {
        let has_code = matches!(order.status.parse(), Ok(OrderStatus::Paid | OrderStatus::Redeemed));
        let code =
            || RedemptionCode::new(order.id, order.position, self.site.digests(RedemptionCode::PURPOSE)).to_string();
        OrderView { redemption_code: has_code.then(code), ..order }
    }
}
