//! Who may see an order, and who its redemption code.

use plaza_domain::order::{Order, RedemptionCode};
use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, Duty, OrderId, PaymentId};
use plaza_eventsourcing::{Result, Timed};

use super::{OrderFilter, OrderView, OrdersOf};
use crate::{Page, PageRequest, ReadModels, Seen};

impl OrderView {
    /// Removes the code unless the caller is the buyer or an admin. Staff who knew a code could redeem it without its
    /// buyer.
    fn shown_to(mut self, caller: Caller) -> Self {
        self.redemption_code.take_if(|_| !caller.may_act_for(self.user_id));
        self
    }
}

impl ReadModels {
    /// Returns an order to its buyer, its place's staff, or those of the site's staff who handle orders. For anyone else there is no such order.
    pub async fn order_for(&self, seen: Seen, caller: Caller, id: OrderId) -> Result<Option<OrderView>> {
        let Some(order) = self.orders().get(seen, id).await? else { return Ok(None) };
        let may_see = caller.id == order.user_id
            || caller.has(Duty::Orders)
            || self.places().role_of(caller, order.seller_id()).await? >= Some(StaffRole::Staff);
        Ok(may_see.then(|| order.shown_to(caller)))
    }

    /// Like [`Self::order_for`], but finds the order by its redemption code.
    pub async fn order_with_code(&self, seen: Seen, caller: Caller, code: RedemptionCode) -> Result<Option<OrderView>> {
        match self.orders().id_of(code).await? {
            Some(id) => self.order_for(seen, caller, id).await,
            None => Ok(None),
        }
    }

    /// Like [`Self::order_for`], but finds the order by one of its payments.
    pub async fn order_with_payment(&self, seen: Seen, caller: Caller, id: PaymentId) -> Result<Option<OrderView>> {
        let claim = Order::payment_claim(id);
        let select = sqlx::query_scalar("SELECT aggregate_id FROM claims WHERE namespace = $1 AND key = $2");
        match select.bind(claim.namespace).bind(claim.key).fetch_optional(&self.stores().pool).timed().await? {
            Some(id) => self.order_for(seen, caller, OrderId(id)).await,
            None => Ok(None),
        }
    }

    /// Returns an order's redemption code to its buyer or an admin.
    pub async fn code_for(&self, seen: Seen, caller: Caller, id: OrderId) -> Result<Option<String>> {
        Ok(self.orders().get(seen, id).await?.and_then(|order| order.shown_to(caller).redemption_code))
    }

    /// Lists orders, newest first, with only those codes that the caller may see.
    pub async fn orders_for(
        &self,
        seen: Seen,
        caller: Caller,
        of: OrdersOf,
        filter: OrderFilter,
        page: PageRequest,
    ) -> Result<Page<OrderView>> {
        let Page { items, next } = self.orders().list(seen, of, filter, page).await?;
        Ok(Page { items: items.into_iter().map(|order| order.shown_to(caller)).collect(), next })
    }
}
