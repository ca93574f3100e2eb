//! What the visitor and the neighbours have bought, redeemed and entered.

use anyhow::{Context as _, Result};
use plaza_commands::redemptions::ShownCode;
use plaza_commands::{Resources, started_by};
use plaza_domain::order::{Order, OrderStatus, PaymentStatus, PaymentStatusUpdate, RedemptionCode};
use plaza_domain::{Actor, Caller, OrderId, PlaceId, Role, UserId, VoucherId};
use plaza_eventsourcing::cqrs_es::Aggregate;
use plaza_eventsourcing::log::streams::StreamId;
use plaza_payments::Sandbox;

use super::neighbours::Neighbours;
use super::{Keyed, once};
use crate::node::Node;

pub(super) async fn load(
    node: &Node,
    admin: Caller,
    visitor: UserId,
    neighbours: &Neighbours,
    places: &Keyed<PlaceId>,
    vouchers: &Keyed<VoucherId>,
) -> Result<()> {
    let Neighbours { diner, runner } = *neighbours;
    // This makes the diner's review of the noodle shop a verified one.
    if let Some(order) = buy(node, diner, vouchers.get("noodles")?, 1).await? {
        redeem_one(node, admin, order, places.get("noodles")?).await?;
    }
    if let Some(order) = buy(node, visitor, vouchers.get("hotpot")?, 3).await? {
        redeem_one(node, admin, order, places.get("hotpot-south")?).await?;
    }
    buy(node, visitor, vouchers.get("noodles")?, 1).await?;

    // The diner takes the only unit, so the runner joins a waiting list. The tasting has a draw.
    buy(node, diner, vouchers.get("signed")?, 1).await?;
    for (user, key) in [(runner, "signed"), (diner, "tasting"), (runner, "tasting")] {
        let context = once(node, user, &format!("entry of {user} for {key}"));
        node.use_cases.entries().enter(context, Caller::new(user, Role::User), vouchers.get(key)?).await?;
    }
    Ok(())
}

/// Places an order, and returns it if it could be paid. The demo can pay only with the sandbox's money.
async fn buy(node: &Node, user: UserId, voucher: VoucherId, quantity: u32) -> Result<Option<OrderId>> {
    let buyer = Caller::new(user, Role::User);
    let context = once(node, user, &format!("order of {user} for {voucher}"));
    let order = node.use_cases.orders().place(context, buyer, voucher, quantity, None).await?.value;
    let payments = node.use_cases.payments();
    if order.status == OrderStatus::Pending {
        if payments.providers().get(Sandbox::NAME).is_none() {
            return Ok(None);
        }
        let context = once(node, user, &format!("payment of {}", order.id));
        let payment_id = payments.start(context, buyer, order.id, Default::default()).await?.value.id;
        let paid = PaymentStatusUpdate::new(payment_id, PaymentStatus::Paid);
        payments.record(started_by(Actor::Provider(Sandbox::NAME)), Sandbox::NAME, paid).await?;
    }
    Ok(Some(order.id))
}

async fn redeem_one(node: &Node, admin: Caller, order: OrderId, counter: PlaceId) -> Result<()> {
    // The code is made from the position of the order's first event, so the demo need not wait for a read model.
    let Resources { log, site, .. } = node.use_cases.resources();
    let events = log.of_stream(StreamId { aggregate_type: Order::TYPE, id: order.0 }, 0, i64::MAX, 1).await?;
    let position = events.first().context("the order is not in the log")?.position;
    let code = RedemptionCode::new(order, position, site.digests(RedemptionCode::PURPOSE));
    let shown = ShownCode { code, counter: Some(counter), units: 1, only_first: false };
    node.use_cases.redemptions().redeem(once(node, admin.id, &format!("redemption of {order}")), admin, shown).await?;
    Ok(())
}
