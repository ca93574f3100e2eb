//! Buying and cancelling. An order and its units of stock always change in the same commit.

use cqrs_es::Aggregate;
use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::chain::Chains;
use plaza_domain::merchant_terms::MerchantTerms;
use plaza_domain::order::{
    Order, OrderAction, OrderChange, OrderCommand, OrderError, OrderStatus, PaymentMode, Purchase, SaleState,
};
use plaza_domain::place::Place;
use plaza_domain::stock::StockCommand;
use plaza_domain::time::{Moment, Time};
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, Duty, OrderId, PlaceId, Refusal, VoucherId, pair};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::{Decide, decode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Abort, CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, places, staff, stock};

#[derive(Clone)]
pub struct Orders {
    pub(crate) engine: Engine,
    /// The same engine, with the queue that a rush may fill.
    rush: Engine,
    pub(crate) clock: Clock,
    /// Whether the site's payment provider uses sandbox, test or real money.
    pub mode: PaymentMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacedOrder {
    pub id: OrderId,
    pub status: OrderStatus,
    pub pay_by: Time,
    /// The total. An idempotency record may lack it.
    pub amount: Option<i64>,
}

impl UseCases {
    pub fn orders(&self) -> &Orders {
        self.shared(|with| Orders {
            engine: with.engine.clone(),
            rush: with.engine.for_rushes(),
            clock: with.clock.clone(),
            mode: with.providers.mode(),
        })
    }
}

impl Orders {
    /// Places an order. If `terms_version` is given, the order is refused unless the voucher's terms still have that
    /// version, which is the one that the buyer has seen.
    pub async fn place(
        &self,
        context: Context,
        buyer: Caller,
        voucher_id: VoucherId,
        quantity: u32,
        terms_version: Option<u32>,
    ) -> CommandResult<PlacedOrder> {
        let id = OrderId(Uuid::now_v7());
        let now = crate::now(&self.clock);
        let user_id = buyer.id;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let mut offer = stock::offer(work, voucher_id, now)?;
            let voucher = work.read::<Voucher>(voucher_id)?;
            terms_version.map_or(Ok(()), |seen| voucher.require_terms(seen))?;
            voucher.admit(buyer, now.at)?;
            if offer.counted {
                offer =
                    stock::take(work, voucher_id, offer, StockCommand::Reserve { user_id, order_id: id, quantity })?;
            }
            let action = OrderAction::Place { user_id, voucher_id, offer, quantity, awarded: None };
            work.create::<Order>(id, OrderCommand { action, now })?;
            let amount = Some(offer.price.amount * i64::from(quantity));
            Ok(PlacedOrder { id, status: OrderStatus::on_placing(offer), pay_by: offer.pay_by, amount })
        };
        self.rush.run(context, unit).await
    }

    /// Cancels a pending order. Cancelling again changes nothing.
    pub async fn cancel(&self, context: Context, caller: Caller, id: OrderId) -> CommandResult<OrderId> {
        let now = crate::now(&self.clock);
        self.engine
            .run(context, move |work| {
                is_for_staff(work, caller, id)?;
                execute(work, id, OrderAction::Cancel, now).map(|_| id)
            })
            .await
    }

    /// Cancels an order if it is still pending and its place is still closed.
    pub async fn cancel_if_closed(&self, context: Context, id: OrderId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        self.engine
            .run(context, move |work| {
                let is_pending = work.read::<Order>(id)?.placed()?.status == OrderStatus::Pending;
                if is_pending && sale_state(work, id, now)? == SaleState::PlaceClosed {
                    execute(work, id, OrderAction::Cancel, now)?;
                }
                Ok(())
            })
            .await
    }

    /// Reminds a buyer if their voucher is still unused and lapses soon.
    pub async fn remind_of_lapse(&self, context: Context, id: OrderId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let voucher_id = work.read::<Order>(id)?.purchase()?.voucher_id;
            let present = work.read::<Voucher>(voucher_id)?.terms()?.rights;
            execute(work, id, OrderAction::RemindOfLapse { present }, now).map(drop)
        };
        self.engine.run(context, unit).await
    }

    /// Refunds an order's unused units if they have lapsed, and the order was bought with that promise.
    pub async fn refund_if_lapsed(&self, context: Context, id: OrderId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        let base_id = pair::of_bytes(id.0.as_bytes(), b"lapse");
        let unit = move |work: &mut UnitOfWork<'_>| {
            let voucher_id = work.read::<Order>(id)?.purchase()?.voucher_id;
            let present = work.read::<Voucher>(voucher_id)?.terms()?.rights;
            execute(work, id, OrderAction::RefundIfLapsed { base_id, present }, now).map(drop)
        };
        self.engine.run(context, unit).await
    }

    /// Marks an order as a test if it was made in a lower [`PaymentMode`] than the site uses now.
    pub async fn mark_if_test(&self, context: Context, id: OrderId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        let mode = self.mode;
        self.engine.run(context, move |work| execute(work, id, OrderAction::MarkIfTest(mode), now).map(drop)).await
    }
}

/// Returns the title that a voucher had when the given order was placed.
pub(crate) async fn title_as_bought(log: &Log, id: OrderId, voucher_id: VoucherId) -> Result<String, CommandError> {
    let missing = || CommandError::Fault(format!("the log lacks the purchase of the order {id}"));
    let placed = log.ends_of(Order::TYPE, &[id.0], false).await?.pop().ok_or_else(missing)?;
    let stored = log.last_before(Voucher::TYPE, voucher_id.0, placed.position).await?.ok_or_else(missing)?;
    let event = decode::<Voucher>(&stored.event_type, &stored.event_version, &stored.payload);
    Ok(event.map_err(|error| CommandError::Fault(error.to_string()))?.terms().title.clone())
}

/// Tells whether the caller has a duty that covers this order. The orders of the site's own staff are for admins alone.
pub(crate) fn is_for_duty(work: &mut UnitOfWork<'_>, caller: Caller, id: OrderId, duty: Duty) -> Result<bool, Abort> {
    if !caller.has(duty) {
        return Ok(false);
    }
    let buyer = work.read::<Order>(id)?.purchase()?.user_id;
    let own = work.read::<Account>(caller.id)?;
    Ok(own.role().has(duty) && !own.is_suspended() && !work.read::<Account>(buyer)?.role().is_site_staff())
}

/// Returns true if the caller may act for the order's place, and false if the caller is only its buyer. Anyone else
/// gets "not found", so that an order's id reveals nothing.
pub(crate) fn is_for_staff(work: &mut UnitOfWork<'_>, caller: Caller, id: OrderId) -> Result<bool, Abort> {
    let user_id = work.read::<Order>(id)?.purchase()?.user_id;
    let place_id = seller_of(work, id)?;
    match staff::is_staff(work, caller, place_id)? || is_for_duty(work, caller, id, Duty::Orders)? {
        false if user_id != caller.id && caller.has(Duty::Orders) => Err(Refusal::Forbidden("an admin").into()),
        false if user_id != caller.id => Err(OrderError::NotFound("order").into()),
        is_staff => Ok(is_staff),
    }
}

pub(crate) fn sale_state(work: &mut UnitOfWork<'_>, id: OrderId, now: Moment) -> Result<SaleState, Abort> {
    let place_id = seller_of(work, id)?;
    if work.read::<Place>(place_id)?.is_closed() {
        return Ok(SaleState::PlaceClosed);
    }
    let voucher_id = work.read::<Order>(id)?.purchase()?.voucher_id;
    Ok(if work.read::<Voucher>(voucher_id)?.terms()?.has_ended(now.at) { SaleState::Ended } else { SaleState::On })
}

/// Returns the place that answers for an order: the one that sold it, or the one into which that has been merged.
pub(crate) fn seller_of(work: &mut UnitOfWork<'_>, id: OrderId) -> Result<PlaceId, Abort> {
    let sold_by = work.read::<Order>(id)?.purchase()?.place_id;
    places::surviving(work, sold_by)
}

/// Returns the place whose own account has an order's money, if `place` does not use that account. That happens after
/// a merge, and after a place has joined or left a chain.
pub(crate) fn foreign_holder(work: &mut UnitOfWork<'_>, id: OrderId, place: PlaceId) -> Result<Option<PlaceId>, Abort> {
    let Some(payment) = work.read::<Order>(id)?.placed()?.split_payment().cloned() else { return Ok(None) };
    let (Some(holder), Ok(provider)) = (payment.holder_id, payment.provider.parse()) else { return Ok(None) };
    let head = work.read::<Chains>(Chains::ID)?.head_over(place)?;
    let own_account = work.read::<MerchantTerms>(MerchantTerms::ID)?.account(head, provider);
    let is_shared = [place, head].contains(&holder) || own_account == payment.account.as_ref();
    Ok((!is_shared).then_some(holder))
}

/// Runs an action on an order, and returns the resulting changes. If they give units back to the stock, those are
/// released in the same commit.
pub(crate) fn execute(
    work: &mut UnitOfWork<'_>,
    id: OrderId,
    action: OrderAction,
    now: Moment,
) -> Result<Vec<OrderChange>, Abort> {
    let order = work.read::<Order>(id)?;
    let events = order.decide(OrderCommand { action, now })?;
    let changes: Vec<OrderChange> = events.iter().map(|event| event.change.clone()).collect();
    let order = order.placed()?;
    let Purchase { user_id, voucher_id, .. } = order.purchase;
    let round = order.round;
    // The first change that gives units back gives all that this action can.
    let given_back = changes.iter().map(|change| order.units_given_back(change)).find(|units| *units > 0);
    work.record::<Order>(id, events)?;
    if let Some(quantity) = given_back {
        stock::run(work, voucher_id, StockCommand::Release { user_id, order_id: id, quantity, round }, now)?;
    }
    Ok(changes)
}
