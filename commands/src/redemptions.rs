//! Redeeming a voucher's code at the counter, and undoing a redemption.

use cqrs_es::Aggregate;
use plaza_clock::Clock;
use plaza_domain::order::{Order, OrderAction, OrderChange, PaymentMode, Purchase, RedemptionCode};
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, Money, OrderId, PlaceId, RedemptionId, Refusal, VoucherId};
use plaza_eventsourcing::Site;
use plaza_eventsourcing::log::Log;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Abort, CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, orders, staff};

#[derive(Clone)]
pub struct Redemptions {
    pub(crate) engine: Engine,
    pub(crate) clock: Clock,
    pub(crate) site: Site,
    pub(crate) log: Log,
    pub(crate) mode: PaymentMode,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redeemed {
    /// `None` for an order's first redemption, which is identified by the order's id.
    pub id: Option<RedemptionId>,
    pub order_id: OrderId,
    pub voucher_id: VoucherId,
    pub place_id: PlaceId,
    pub title: String,
    pub value: Money,
    /// How much of the price was refunded or being refunded. An idempotency record may lack it.
    #[serde(default)]
    pub refunded: i64,
    pub at: Time,
}

impl UseCases {
    pub fn redemptions(&self) -> &Redemptions {
        self.shared(|with| Redemptions {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            site: with.site.clone(),
            log: with.log.clone(),
            mode: with.provider.mode(),
        })
    }
}

impl Redemptions {
    /// Checks that the caller may redeem codes at this place. It changes nothing.
    pub async fn admit(&self, context: Context, caller: Caller, place: PlaceId) -> CommandResult<PlaceId> {
        self.engine
            .run(context, move |work| staff::require(work, caller, place, StaffRole::Cashier).map(|()| place))
            .await
    }

    /// Redeems a code. Staff who work at several places can pass `counter`, the place where the code is being shown.
    pub async fn redeem(
        &self,
        context: Context,
        caller: Caller,
        code: RedemptionCode,
        counter: Option<PlaceId>,
    ) -> CommandResult<Redeemed> {
        let id = self.order_of(code).await?;
        let now = crate::now(&self.clock);
        let spare_id = RedemptionId(Uuid::now_v7());
        let mode = self.mode;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let order_id = id.ok_or(Refusal::NotFound("code"))?;
            let Purchase { voucher_id, place_id, price, .. } = work.read::<Order>(order_id)?.purchase()?;
            if !staff::may_redeem(work, caller, place_id)? || counter.is_some_and(|counter| counter != place_id) {
                return Err(Refusal::WrongPlace.into());
            }
            work.read::<Order>(order_id)?.placed()?.require_real(mode)?;
            let terms = work.read::<Voucher>(voucher_id)?.terms()?.clone();
            let action = OrderAction::Redeem { by: caller.id, present: terms.rights, spare_id };
            let [OrderChange::OrderRedeemed { value, redemption_id, .. }] =
                orders::execute(work, order_id, action, now)?[..]
            else {
                return Err(Abort::fault("a redemption did not redeem"));
            };
            let refunded = price.amount - value;
            let value = Money { amount: value, ..price };
            Ok(Redeemed {
                id: redemption_id,
                order_id,
                voucher_id,
                place_id,
                title: terms.title,
                value,
                refunded,
                at: now.at,
            })
        };
        let mut redeemed = self.engine.run(context, unit).await?;
        let Redeemed { order_id, voucher_id, .. } = redeemed.value;
        redeemed.value.title = orders::title_as_bought(&self.log, order_id, voucher_id).await?;
        Ok(redeemed)
    }

    /// Undoes a redemption. `id` is the id that redeeming returned. For an order's first redemption, that is the
    /// order's id.
    pub async fn undo(&self, context: Context, caller: Caller, id: RedemptionId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let holder = work.holder(Order::redemption_claim(id))?;
            let order_id = OrderId(holder.unwrap_or(id.0));
            let place_id = work.read::<Order>(order_id)?.purchase()?.place_id;
            staff::require(work, caller, place_id, StaffRole::Staff)?;
            let action = OrderAction::UndoRedemption { by: caller.id, redemption_id: holder.map(|_| id) };
            orders::execute(work, order_id, action, now).map(drop)
        };
        self.engine.run(context, unit).await
    }

    async fn order_of(&self, code: RedemptionCode) -> Result<Option<OrderId>, CommandError> {
        let digest = self.site.digests(RedemptionCode::PURPOSE);
        let first = self.log.events_at(&[code.position(digest)]).await?.pop();
        let first = first.filter(|event| event.aggregate_type == Order::TYPE && event.sequence == 1);
        Ok(first
            .filter(|event| RedemptionCode::new(event.aggregate_id.into(), event.position, digest) == code)
            .map(|event| event.aggregate_id.into()))
    }
}
