//! Refunding and voiding orders, and handling money that is still owed. A reactor sends each refund request to the
//! payment provider.

use plaza_clock::Clock;
use plaza_domain::order::{
    Order, OrderAction, OrderChange, OrderError, PaymentMode, RefundOrigin, RefundRequest, RefundStatus, VoidRequest,
};
use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, Duty, Money, OrderId, PaymentId, RefundId};
use plaza_eventsourcing::reactor::DeadLetters;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::orders::{execute, foreign_holder, is_for_duty, is_for_staff, sale_state, seller_of};
use crate::{Abort, CommandResult, Context, Engine, UnitOfWork, UseCases, staff};

/// The name of the reactor that takes refunds to the provider.
pub const REACTOR: &str = "refunds";

#[derive(Clone)]
pub struct Refunds {
    pub(crate) engine: Engine,
    pub(crate) clock: Clock,
    pub(crate) dead_letters: DeadLetters,
    pub(crate) providers: &'static [&'static str],
    pub(crate) mode: PaymentMode,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NewRefund {
    pub amount: Option<i64>,
    pub units: Option<u32>,
    pub payment_id: Option<PaymentId>,
    pub even_if_redeemed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BegunRefund {
    pub id: RefundId,
    pub money: Money,
    pub status: RefundStatus,
}

impl BegunRefund {
    fn among(changes: &[OrderChange]) -> Option<Self> {
        changes.iter().find_map(|change| match change {
            OrderChange::OrderRefundRequested { refund, .. } | OrderChange::OrderRefundResubmitted { refund } => {
                Some(Self { id: refund.id, money: refund.money, status: RefundStatus::Requested })
            }
            _ => None,
        })
    }
}

impl UseCases {
    pub fn refunds(&self) -> &Refunds {
        self.shared(|with| Refunds {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            dead_letters: DeadLetters(with.log.pool().clone()),
            providers: with.providers.names(),
            mode: with.providers.mode(),
        })
    }
}

impl Refunds {
    pub async fn request(
        &self,
        context: Context,
        caller: Caller,
        id: OrderId,
        asked: NewRefund,
    ) -> CommandResult<BegunRefund> {
        let refund_id = RefundId(Uuid::now_v7());
        let now = crate::now(&self.clock);
        let Self { providers, mode, .. } = *self;
        let NewRefund { amount, units, payment_id, even_if_redeemed } = asked;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let origin = if is_for_staff(work, caller, id)? { RefundOrigin::Staff } else { RefundOrigin::Buyer };
            let order = work.read::<Order>(id)?.placed()?;
            order.require_real(mode).map_err(|_| OrderError::RefundOfTest)?;
            let of_free_order = BegunRefund {
                id: refund_id,
                money: Money { amount: 0, ..order.purchase.price },
                status: RefundStatus::Confirmed,
            };
            let request =
                RefundRequest { id: refund_id, origin, amount, units, payment_id, even_if_redeemed, providers };
            let action = OrderAction::Refund { request, sale: sale_state(work, id, now)? };
            Ok(BegunRefund::among(&execute(work, id, action, now)?).unwrap_or(of_free_order))
        };
        self.engine.run(context, unit).await
    }

    /// Voids an order's unused units. The place keeps `fee`. Returns the refund of the rest of the price, if any is left.
    pub async fn void(
        &self,
        context: Context,
        caller: Caller,
        id: OrderId,
        fee: i64,
    ) -> CommandResult<Option<BegunRefund>> {
        let refund_id = RefundId(Uuid::now_v7());
        let now = crate::now(&self.clock);
        let Self { providers, mode, .. } = *self;
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_role(work, caller, id, StaffRole::Staff, Duty::Operate, mode)?;
            // The fee stays in the statement of the place that sold the order, also after a merge.
            let sold_by = work.read::<Order>(id)?.purchase()?.place_id;
            let held_by = foreign_holder(work, id, sold_by)?;
            let request = VoidRequest { by: caller.id, fee, held_by, refund_id, providers };
            let action = OrderAction::Void { request, sale: sale_state(work, id, now)? };
            Ok(BegunRefund::among(&execute(work, id, action, now)?))
        };
        self.engine.run(context, unit).await
    }

    /// Asks the provider again for all that is owed on an order.
    pub async fn retry(&self, context: Context, caller: Caller, id: OrderId) -> CommandResult<OrderId> {
        let action = OrderAction::RetryRefunds { id: RefundId(Uuid::now_v7()), providers: self.providers };
        let now = crate::now(&self.clock);
        let mode = self.mode;
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_role(work, caller, id, StaffRole::Staff, Duty::Orders, mode)?;
            execute(work, id, action.clone(), now).map(|_| id)
        };
        let retried = self.engine.run(context, unit).await?;
        self.dead_letters.retry_of(REACTOR, id.0).await?;
        Ok(retried)
    }

    pub async fn retry_if_due(&self, context: Context, id: OrderId) -> CommandResult<()> {
        let action = OrderAction::RetryRefundsIfDue { id: RefundId(Uuid::now_v7()) };
        let now = crate::now(&self.clock);
        self.engine.run(context, move |work| execute(work, id, action.clone(), now).map(drop)).await
    }

    /// Records that the money owed after failed refunds was returned without the provider. This needs the owner's role.
    pub async fn settle(&self, context: Context, caller: Caller, id: OrderId) -> CommandResult<OrderId> {
        let refund_id = RefundId(Uuid::now_v7());
        let now = crate::now(&self.clock);
        let mode = self.mode;
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_role(work, caller, id, StaffRole::Owner, Duty::Books, mode)?;
            let action = OrderAction::SettleRefunds { id: refund_id, sale: sale_state(work, id, now)? };
            execute(work, id, action, now).map(|_| id)
        };
        self.engine.run(context, unit).await
    }
}

/// Records that an operator has discarded a refund's dead letter. The money is then shown as owed.
pub async fn discard(
    engine: &Engine,
    clock: &Clock,
    context: Context,
    id: OrderId,
    refund_id: RefundId,
) -> CommandResult<()> {
    let now = crate::now(clock);
    engine.run(context, move |work| execute(work, id, OrderAction::DiscardRefund(refund_id), now).map(drop)).await
}

/// Admits someone who has a role at the order's place, or a duty on the site.
fn require_role(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    id: OrderId,
    needed: StaffRole,
    duty: Duty,
    mode: PaymentMode,
) -> Result<(), Abort> {
    let place_id = seller_of(work, id)?;
    if !is_for_duty(work, caller, id, duty)? {
        staff::require(work, caller, place_id, needed)?;
    }
    Ok(work.read::<Order>(id)?.placed()?.require_real(mode)?)
}
