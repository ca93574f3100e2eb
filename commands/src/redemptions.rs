//! Taking a voucher's code at the counter, and undoing that.

use cqrs_es::Aggregate;
use plaza_domain::order::{Order, OrderAction, OrderChange, RedemptionCode};
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, Money, OrderId, PlaceId, Refusal, VoucherId};
use plaza_infra::log::Log;
use plaza_infra::{Clock, Site};
use serde::{Deserialize, Serialize};

use crate::{CommandError, CommandResult, Context, Engine, orders, staff};

#[derive(Clone)]
pub struct Redemptions {
    engine: Engine,
    clock: Clock,
    site: Site,
    log: Log,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redeemed {
    pub order_id: OrderId,
    pub voucher_id: VoucherId,
    pub place_id: PlaceId,
    pub title: String,
    pub value: Money,
    pub at: Time,
}

impl Redemptions {
    pub fn new(engine: Engine, clock: Clock, site: Site, log: Log) -> Self {
        Self { engine, clock, site, log }
    }

    /// Succeeds for one who may take codes at this place, and changes nothing.
    pub async fn admit(&self, context: Context, caller: Caller, place: PlaceId) -> CommandResult<PlaceId> {
        self.engine
            .run(context, move |work| staff::require(work, caller, place, StaffRole::Staff).map(|()| place))
            .await
    }

    /// `counter` is where the code is shown, for someone who works at several places.
    pub async fn redeem(
        &self,
        context: Context,
        caller: Caller,
        code: RedemptionCode,
        counter: Option<PlaceId>,
    ) -> CommandResult<Redeemed> {
        let (id, now) = (self.order_of(code).await?, crate::now(&self.clock));
        self.engine
            .run(context, move |work| {
                let id = id.ok_or(Refusal::NotFound("code"))?;
                let purchase = work.read::<Order>(id)?.purchase()?;
                let (voucher_id, place_id) = (purchase.voucher_id, purchase.place_id);
                if !staff::is_staff(work, caller, place_id)? || counter.is_some_and(|counter| counter != place_id) {
                    return Err(Refusal::WrongPlace.into());
                }
                let terms = work.read::<Voucher>(voucher_id)?.terms()?.clone();
                let amount =
                    match orders::execute(work, id, OrderAction::Redeem { by: caller.id, present: terms.rights }, now)?
                        [..]
                    {
                        [OrderChange::OrderRedeemed { value, .. }] => value,
                        _ => 0,
                    };
                Ok(Redeemed {
                    order_id: id,
                    voucher_id,
                    place_id,
                    title: terms.title,
                    value: Money { amount, ..purchase.price },
                    at: now.at,
                })
            })
            .await
    }

    pub async fn undo(&self, context: Context, caller: Caller, id: OrderId) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        self.engine
            .run(context, move |work| {
                let place_id = work.read::<Order>(id)?.purchase()?.place_id;
                staff::require(work, caller, place_id, StaffRole::Staff)?;
                orders::execute(work, id, OrderAction::UndoRedemption { by: caller.id }, now).map(drop)
            })
            .await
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
