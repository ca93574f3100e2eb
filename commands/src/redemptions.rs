//! Redeeming a voucher's code at the counter, and undoing a redemption.

use cqrs_es::Aggregate;
use plaza_clock::Clock;
use plaza_domain::chain::Chains;
use plaza_domain::order::{Order, OrderAction, OrderChange, PaymentMode, Purchase, RedeemRequest, RedemptionCode};
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, Invalid, Money, OrderId, PlaceId, RedemptionId, Refusal, VoucherId};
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
    /// How many units had been redeemed before, and how many are unused now. An idempotency record may lack both.
    #[serde(default)]
    pub redeemed_before: u32,
    #[serde(default)]
    pub unused: u32,
}

/// A code that a buyer shows at a counter.
#[derive(Clone, Copy, Debug)]
pub struct ShownCode {
    pub code: RedemptionCode,
    /// The place where it is shown, for someone who works at several.
    pub counter: Option<PlaceId>,
    pub units: u32,
    /// Refuses if a unit of it has been redeemed already.
    pub only_first: bool,
}

impl UseCases {
    pub fn redemptions(&self) -> &Redemptions {
        self.shared(|with| Redemptions {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            site: with.site.clone(),
            log: with.log.clone(),
            mode: with.providers.mode(),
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

    /// Redeems units of a code.
    pub async fn redeem(&self, context: Context, caller: Caller, shown: ShownCode) -> CommandResult<Redeemed> {
        let ShownCode { code, counter, units, only_first } = shown;
        let id = self.order_of(code).await?;
        let now = crate::now(&self.clock);
        let spare_id = RedemptionId(Uuid::now_v7());
        let mode = self.mode;
        let unit = move |work: &mut UnitOfWork<'_>| {
            let order_id = id.ok_or(Refusal::NotFound("code"))?;
            let place_id = counter_for(work, caller, order_id, counter)?;
            let order = work.read::<Order>(order_id)?.placed()?;
            order.require_real(mode)?;
            let Purchase { voucher_id, price, quantity, place_id: sold_by, .. } = order.purchase;
            let redeemed_before = order.ledger.units.redeemed();
            let unused_before = order.ledger.units.unused();
            let terms = work.read::<Voucher>(voucher_id)?.terms()?;
            let (title, present) = (terms.title.clone(), terms.rights);
            let branch_id = (place_id != sold_by).then_some(place_id);
            let held_by = orders::foreign_holder(work, order_id, place_id)?;
            let request = RedeemRequest { by: caller.id, units, branch_id, held_by, only_first, present, spare_id };
            let [OrderChange::OrderRedeemed { value, redemption_id, .. }, ..] =
                orders::execute(work, order_id, OrderAction::Redeem(request), now)?[..]
            else {
                return Err(Abort::fault("a redemption did not redeem"));
            };
            Ok(Redeemed {
                id: redemption_id,
                order_id,
                voucher_id,
                place_id,
                title,
                value: Money { amount: value, ..price },
                refunded: price.amount / i64::from(quantity) * i64::from(units) - value,
                at: now.at,
                redeemed_before,
                unused: unused_before - units,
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
            let redemption_id = holder.map(|_| id);
            let redemptions = &work.read::<Order>(order_id)?.placed()?.ledger.units.redemptions;
            let branch = redemptions.iter().find(|it| it.id == redemption_id).and_then(|it| it.branch_id);
            if !branch.map_or(Ok(false), |branch| staff::is_staff(work, caller, branch))? {
                let seller = orders::seller_of(work, order_id)?;
                staff::require(work, caller, seller, StaffRole::Staff)?;
            }
            let action = OrderAction::UndoRedemption { by: caller.id, redemption_id };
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

/// Returns the place at which the caller takes an order's code: its seller, or a branch at which it is valid.
fn counter_for(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    id: OrderId,
    counter: Option<PlaceId>,
) -> Result<PlaceId, Abort> {
    let seller = orders::seller_of(work, id)?;
    let order = work.read::<Order>(id)?.placed()?;
    let (voucher_id, terms_version) = (order.purchase.voucher_id, order.terms_version);
    let mut valid_at = work.read::<Voucher>(voucher_id)?.branches_for(terms_version);
    if !valid_at.is_empty() {
        let chains = work.read::<Chains>(Chains::ID)?;
        valid_at.retain(|branch| *branch != seller && chains.are_together(seller, *branch));
    }
    valid_at.push(seller);
    valid_at.retain(|place| counter.is_none_or(|counter| counter == *place));
    staff::load_roles(work, caller, &valid_at)?;
    let mut found = None;
    for place in valid_at {
        // The books credit the branch, so a guess would give its money to another.
        if staff::may_redeem(work, caller, place)? && found.replace(place).is_some() {
            return Err(
                Invalid::new("place_id", "is needed, because you can redeem this code at several places").into()
            );
        }
    }
    Ok(found.ok_or(Refusal::WrongPlace)?)
}
