//! One buyer's purchase of one voucher, and all the money that moves for it.

mod code;
mod error;
mod event;
mod payments;
mod placed;
mod redemption;
mod refunds;
mod report;
#[cfg(test)]
mod tests;

use cqrs_es::Aggregate;
use serde::{Deserialize, Serialize};

pub use code::RedemptionCode;
pub use error::OrderError;
pub use event::{OrderChange, OrderEvent, Purchase, Refund, RefundOrigin, Surplus};
pub use placed::{Payment, Placed};
pub use refunds::RefundRequest;
pub use report::{PaymentReport, PaymentStatus, RefundReport, RefundStatus};

use self::placed::Steps;
use crate::time::Moment;
use crate::voucher::{Offer, Rights};
use crate::{Claim, Decide, OrderId, PaymentId, UserId, VoucherId, handled_by_deciding};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    placed: Option<Placed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum OrderStatus {
    Pending,
    Paid,
    Redeemed,
    Cancelled,
    Expired,
    Refunded,
}

impl OrderStatus {
    /// A free order has nothing to wait for.
    pub fn on_placing(offer: Offer) -> Self {
        if offer.price.amount == 0 { Self::Paid } else { Self::Pending }
    }
}

#[derive(Clone, Debug)]
pub struct OrderCommand {
    pub action: OrderAction,
    pub now: Moment,
}

#[derive(Clone, Debug)]
pub enum OrderAction {
    Place {
        user_id: UserId,
        voucher_id: VoucherId,
        offer: Offer,
    },
    StartPayment {
        payment_id: PaymentId,
        provider: &'static str,
    },
    /// With `sale_is_on`, an order that is refunded in full returns its unit.
    Report {
        report: PaymentReport,
        provider: &'static str,
        sale_is_on: bool,
    },
    Refund {
        request: RefundRequest,
        sale_is_on: bool,
    },
    /// With the voucher's present rights, which may widen the order's own.
    Redeem {
        by: UserId,
        present: Rights,
    },
    UndoRedemption {
        by: UserId,
    },
    Cancel,
    /// Does nothing unless the order is pending and past its deadline.
    Expire,
}

impl Order {
    /// Held by the order that a payment was started for.
    pub fn payment_claim(payment_id: PaymentId) -> Claim {
        Claim { namespace: "payment", key: payment_id.to_string() }
    }

    pub fn purchase(&self) -> Result<Purchase, OrderError> {
        Ok(self.placed()?.purchase)
    }

    pub fn placed(&self) -> Result<&Placed, OrderError> {
        self.placed.as_ref().ok_or(OrderError::NotFound("order"))
    }

    fn place(&self, offer: Offer) -> Result<Vec<OrderChange>, OrderError> {
        if self.placed.is_some() {
            return Err(OrderError::AlreadyExists);
        }
        let mut changes =
            vec![OrderChange::OrderPlaced { pay_by: offer.pay_by, counted: offer.counted, rights: offer.rights }];
        if OrderStatus::on_placing(offer) == OrderStatus::Paid {
            changes.push(OrderChange::OrderPaid { payment_id: None });
        }
        Ok(changes)
    }
}

impl Decide for Order {
    type Id = OrderId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, OrderCommand { action, now }: OrderCommand) -> Result<Vec<OrderEvent>, OrderError> {
        let purchase = match action {
            OrderAction::Place { user_id, voucher_id, offer } => {
                Purchase { user_id, voucher_id, place_id: offer.place_id, price: offer.price }
            }
            _ => self.purchase()?,
        };
        let changes = match action {
            OrderAction::Place { offer, .. } => self.place(offer)?,
            action => {
                let mut steps = Steps { order: self.placed()?.clone(), now, taken: Vec::new() };
                match action {
                    OrderAction::Place { .. } => Err(OrderError::AlreadyExists),
                    OrderAction::StartPayment { payment_id, provider } => steps.start_payment(payment_id, provider),
                    OrderAction::Report { report, provider, sale_is_on } => steps.report(report, provider, sale_is_on),
                    OrderAction::Refund { request, sale_is_on } => steps.refund(request, sale_is_on),
                    OrderAction::Redeem { by, present } => steps.redeem(by, present),
                    OrderAction::UndoRedemption { by } => steps.undo_redemption(by),
                    OrderAction::Cancel => steps.cancel(),
                    OrderAction::Expire => steps.expire(),
                }?;
                steps.taken
            }
        };
        Ok(changes.into_iter().map(|change| OrderEvent { change, purchase, at: now.at, day: now.day }).collect())
    }

    fn claims(event: &OrderEvent) -> Vec<Claim> {
        match event.change {
            OrderChange::OrderPaymentStarted { payment_id, .. } => vec![Self::payment_claim(payment_id)],
            _ => Vec::new(),
        }
    }
}

impl Aggregate for Order {
    const TYPE: &'static str = "order";
    type Command = OrderCommand;
    type Event = OrderEvent;
    type Error = OrderError;
    handled_by_deciding!();

    fn apply(&mut self, event: OrderEvent) {
        match (&mut self.placed, event.change) {
            (_, OrderChange::OrderPlaced { pay_by, counted, rights }) => {
                self.placed = Some(Placed::new(event.purchase, pay_by, counted, rights));
            }
            (Some(placed), change) => placed.apply(change, Moment { at: event.at, day: event.day }),
            (None, _) => {}
        }
    }
}
