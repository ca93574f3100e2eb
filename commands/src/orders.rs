//! Buying, cancelling and refunding. An order and its unit of stock always move together.

use plaza_domain::order::{
    Order, OrderAction, OrderChange, OrderCommand, OrderError, OrderStatus, Purchase, RefundOrigin, RefundRequest,
    RefundStatus,
};
use plaza_domain::place::Place;
use plaza_domain::stock::{Stock, StockCommand};
use plaza_domain::time::{Moment, Time};
use plaza_domain::voucher::{Voucher, VoucherError};
use plaza_domain::{Caller, Decide, Money, OrderId, PaymentId, RefundId, UserId, VoucherId};
use plaza_infra::Clock;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::engine::{Halt, Work};
use crate::{CommandResult, Context, Engine, staff};

#[derive(Clone)]
pub struct Orders {
    engine: Engine,
    clock: Clock,
    provider: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacedOrder {
    pub id: OrderId,
    pub status: OrderStatus,
    pub pay_by: Time,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NewRefund {
    pub amount: Option<i64>,
    pub payment_id: Option<PaymentId>,
    pub even_if_redeemed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BegunRefund {
    pub id: RefundId,
    pub money: Money,
    pub status: RefundStatus,
}

impl Orders {
    pub fn new(engine: Engine, clock: Clock, provider: &'static str) -> Self {
        Self { engine, clock, provider }
    }

    pub async fn place(&self, context: Context, user_id: UserId, voucher_id: VoucherId) -> CommandResult<PlacedOrder> {
        let (id, now) = (OrderId(Uuid::now_v7()), crate::now(&self.clock));
        self.engine
            .run(context, move |work| {
                let offer = work.read::<Voucher>(voucher_id)?.offer(now.at)?;
                if work.read::<Place>(offer.place_id)?.is_closed() {
                    return Err(VoucherError::Ended.into());
                }
                if offer.counted {
                    work.execute::<Stock>(voucher_id, StockCommand::Reserve { user_id, order_id: id })?;
                }
                work.create::<Order>(
                    id,
                    OrderCommand { action: OrderAction::Place { user_id, voucher_id, offer }, now },
                )?;
                Ok(PlacedOrder { id, status: OrderStatus::on_placing(offer), pay_by: offer.pay_by })
            })
            .await
    }

    /// Cancelling again changes nothing.
    pub async fn cancel(&self, context: Context, caller: Caller, id: OrderId) -> CommandResult<OrderId> {
        let now = crate::now(&self.clock);
        self.engine
            .run(context, move |work| {
                is_for_staff(work, caller, id)?;
                execute(work, id, OrderAction::Cancel, now).map(|_| id)
            })
            .await
    }

    /// Records the request. A reactor takes it to the provider.
    pub async fn refund(
        &self,
        context: Context,
        caller: Caller,
        id: OrderId,
        asked: NewRefund,
    ) -> CommandResult<BegunRefund> {
        let (refund_id, now) = (RefundId(Uuid::now_v7()), crate::now(&self.clock));
        let (NewRefund { amount, payment_id, even_if_redeemed }, provider) = (asked, self.provider);
        self.engine
            .run(context, move |work| {
                let origin = if is_for_staff(work, caller, id)? { RefundOrigin::Staff } else { RefundOrigin::Buyer };
                let request = RefundRequest { id: refund_id, origin, amount, payment_id, even_if_redeemed, provider };
                let (sale_is_on, price) = (sale_is_on(work, id, now)?, work.read::<Order>(id)?.purchase()?.price);
                Ok(match execute(work, id, OrderAction::Refund { request, sale_is_on }, now)?[..] {
                    [OrderChange::OrderRefundRequested { refund, .. }] => {
                        BegunRefund { id: refund_id, money: refund.money, status: RefundStatus::Requested }
                    }
                    _ => BegunRefund { id: refund_id, money: price, status: RefundStatus::Confirmed },
                })
            })
            .await
    }
}

/// Tells staff from the buyer. For anyone else the order is not found, so that its id reveals nothing.
pub(crate) fn is_for_staff(work: &mut Work<'_>, caller: Caller, id: OrderId) -> Result<bool, Halt> {
    let Purchase { user_id, place_id, .. } = work.read::<Order>(id)?.purchase()?;
    match staff::is_staff(work, caller, place_id)? {
        false if user_id != caller.id => Err(OrderError::NotFound("order").into()),
        is_staff => Ok(is_staff),
    }
}

/// A pause does not end it.
pub(crate) fn sale_is_on(work: &mut Work<'_>, id: OrderId, now: Moment) -> Result<bool, Halt> {
    let Purchase { voucher_id, place_id, .. } = work.read::<Order>(id)?.purchase()?;
    Ok(!work.read::<Voucher>(voucher_id)?.terms()?.has_ended(now.at) && !work.read::<Place>(place_id)?.is_closed())
}

/// Gives what happened to the order, and releases its unit if that goes with it.
pub(crate) fn execute(
    work: &mut Work<'_>,
    id: OrderId,
    action: OrderAction,
    now: Moment,
) -> Result<Vec<OrderChange>, Halt> {
    let order = work.read::<Order>(id)?;
    let events = order.decide(OrderCommand { action, now })?;
    let changes: Vec<OrderChange> = events.iter().map(|event| event.change.clone()).collect();
    let order = order.placed()?;
    let Purchase { user_id, voucher_id, .. } = order.purchase;
    let gives_unit_back = changes.iter().any(|change| order.gives_unit_back(change));
    work.record::<Order>(id, events)?;
    if gives_unit_back {
        work.execute::<Stock>(voucher_id, StockCommand::Release { user_id, order_id: id })?;
    }
    Ok(changes)
}
