//! One buyer's purchase of one or more units of a voucher, and all the money that moves for it.

mod code;
mod disputes;
mod error;
mod event;
mod ledger;
mod lost_splits;
mod owed;
mod payments;
mod placed;
mod provider_status;
mod redemption;
mod refunds;
mod returns;
mod settlement;
mod splits;
#[cfg(test)]
mod tests;
mod trial;
mod units;

use chrono::TimeDelta;
use cqrs_es::Aggregate;
use plaza_eventsourcing::{Claim, Decide, handled_by_deciding};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use code::RedemptionCode;
pub use error::OrderError;
pub use event::{OrderChange, OrderEvent, Purchase, Refund, RefundOrigin, Surplus};
pub use ledger::{Ledger, Shares};
pub use placed::{Payment, Placed};
pub use provider_status::{
    Dispute, DisputeStatus, DisputeStatusUpdate, PaymentStatus, PaymentStatusUpdate, RefundStatus, RefundStatusUpdate,
};
pub use redemption::{REMIND_WITHIN, RedeemRequest, VoidRequest};
pub use refunds::RefundRequest;
pub use settlement::{Billed, Settlement};
pub use splits::{Split, SplitKind, SplitOutcome, Splits};
pub use trial::PaymentMode;
pub use units::{Redemption, Units, quantity};

use self::placed::Steps;
use crate::stock::Award;
use crate::time::Moment;
use crate::voucher::{Offer, Rights};
use crate::{Invalid, Money, OrderId, PaymentId, PlaceId, RedemptionId, RefundId, SplitId, UserId, VoucherId};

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
    Voided,
}

/// The state of the sale that an order belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SaleState {
    /// A paused sale counts as on, so refunded units return to its stock.
    On,
    Ended,
    /// A pending order can no longer be paid.
    PlaceClosed,
}

impl OrderStatus {
    /// Returns the status of a new order. A free order is paid at once.
    pub fn on_placing(offer: Offer) -> Self {
        if offer.price.amount == 0 { Self::Paid } else { Self::Pending }
    }

    /// Returns the status of a paid order that was neither refunded nor voided.
    pub fn once_paid(units: &Units) -> Self {
        if units.unused() > 0 { Self::Paid } else { Self::Redeemed }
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
        quantity: u32,
        awarded: Option<Award>,
    },
    /// The buyer has waited this long in line for the payment provider, and must not lose the order for it.
    WaitInLine(TimeDelta),
    StartPayment {
        payment_id: PaymentId,
        provider: String,
        account: Option<String>,
        holder_id: Option<PlaceId>,
    },
    Report {
        report: PaymentStatusUpdate,
        provider: &'static str,
        sale: SaleState,
    },
    Refund {
        request: RefundRequest,
        sale: SaleState,
    },
    Void {
        request: VoidRequest,
        sale: SaleState,
    },
    /// Staff ask the provider again for all that is owed.
    RetryRefunds {
        id: RefundId,
        providers: &'static [&'static str],
    },
    RetryRefundsIfDue {
        id: RefundId,
    },
    /// Staff have returned the money that was owed after failed refunds, without the provider.
    SettleRefunds {
        id: RefundId,
        sale: SaleState,
    },
    DiscardRefund(RefundId),
    /// Does nothing unless a split has fallen due.
    SplitIfDue,
    EndSplit {
        id: SplitId,
        outcome: SplitOutcome,
    },
    RecordFoundSplits(Vec<Split>),
    Bill(Vec<Billed>),
    Redeem(RedeemRequest),
    /// Without a `redemption_id`, this undoes the order's first redemption, which is identified by the order's id.
    UndoRedemption {
        by: UserId,
        redemption_id: Option<RedemptionId>,
    },
    /// Does nothing unless the voucher is unused and lapses soon. `present` holds the voucher's current rights.
    RemindOfLapse {
        present: Rights,
    },
    /// Does nothing unless units have lapsed unused, and the order is refunded in that case.
    RefundIfLapsed {
        base_id: Uuid,
        present: Rights,
    },
    /// Marks the order as a test if it was made in a lower payment mode than this one.
    MarkIfTest(PaymentMode),
    Cancel,
    /// Does nothing unless the order is pending and past its deadline.
    Expire,
}

impl Order {
    /// Returns the claim on a payment's id. The order that the payment was started for holds the claim.
    pub fn payment_claim(payment_id: PaymentId) -> Claim {
        Claim { namespace: "payment", key: payment_id.to_string() }
    }

    /// Returns the claim on a redemption's id. The redeemed order holds the claim. A first redemption has none.
    pub fn redemption_claim(id: RedemptionId) -> Claim {
        Claim { namespace: "redemption", key: id.to_string() }
    }

    pub fn purchase(&self) -> Result<Purchase, OrderError> {
        Ok(self.placed()?.purchase)
    }

    pub fn placed(&self) -> Result<&Placed, OrderError> {
        self.placed.as_ref().ok_or(OrderError::NotFound("order"))
    }

    fn place(&self, offer: Offer, awarded: Option<Award>) -> Result<Vec<OrderChange>, OrderError> {
        if self.placed.is_some() {
            return Err(OrderError::AlreadyExists);
        }
        let Offer { pay_by, counted, rights, terms_version, round, commission: commission_bps, .. } = offer;
        let mut changes =
            vec![OrderChange::OrderPlaced { pay_by, counted, rights, terms_version, awarded, round, commission_bps }];
        if OrderStatus::on_placing(offer) == OrderStatus::Paid {
            changes.push(OrderChange::OrderPaid { payment_id: None });
        }
        Ok(changes)
    }
}

impl Decide for Order {
    type Id = OrderId;
    const SNAPSHOT_FORMAT: i32 = 6;

    fn decide(&self, OrderCommand { action, now }: OrderCommand) -> Result<Vec<OrderEvent>, OrderError> {
        let purchase = match action {
            OrderAction::Place { user_id, voucher_id, offer, quantity, .. } => {
                let price = Money::new("quantity", offer.price.amount * i64::from(quantity), offer.price.currency)
                    .map_err(|_| Invalid::new("quantity", "makes the total larger than any payment can be"))?;
                Purchase { user_id, voucher_id, place_id: offer.place_id, price, quantity }
            }
            _ => self.purchase()?,
        };
        let changes = match action {
            OrderAction::Place { offer, awarded, .. } => self.place(offer, awarded)?,
            // On a test order, commands from a provider or a worker are ignored. A person gets an error instead.
            OrderAction::Report { .. }
            | OrderAction::RetryRefundsIfDue { .. }
            | OrderAction::DiscardRefund(_)
            | OrderAction::SplitIfDue
            | OrderAction::EndSplit { .. }
            | OrderAction::RecordFoundSplits(_)
            | OrderAction::Bill(_)
            | OrderAction::MarkIfTest(_)
            | OrderAction::RemindOfLapse { .. }
            | OrderAction::RefundIfLapsed { .. }
            | OrderAction::Expire
                if self.placed()?.is_test =>
            {
                Vec::new()
            }
            _ if self.placed()?.is_test => return Err(OrderError::TestOrder),
            action => {
                let mut steps = Steps { order: self.placed()?.clone(), now, taken: Vec::new() };
                match action {
                    OrderAction::Place { .. } => Err(OrderError::AlreadyExists),
                    OrderAction::WaitInLine(waited) => steps.wait_in_line(waited),
                    OrderAction::StartPayment { payment_id, provider, account, holder_id } => {
                        steps.start_payment(payment_id, provider, account, holder_id)
                    }
                    OrderAction::Report { report, provider, sale } => steps.report(report, provider, sale),
                    OrderAction::Refund { request, sale } => steps.refund(request, sale == SaleState::On),
                    OrderAction::Void { request, sale } => steps.void(request, sale == SaleState::On),
                    OrderAction::RetryRefunds { id, providers } => steps.retry_refunds(id, providers),
                    OrderAction::RetryRefundsIfDue { id } => steps.retry_refunds_if_due(id),
                    OrderAction::SettleRefunds { id, sale } => steps.settle_refunds(id, sale == SaleState::On),
                    OrderAction::DiscardRefund(id) => steps.discard_refund(id),
                    OrderAction::SplitIfDue => Ok(()),
                    OrderAction::EndSplit { id, outcome } => steps.end_split(id, outcome),
                    OrderAction::RecordFoundSplits(found) => steps.record_found_splits(found),
                    OrderAction::Bill(lines) => lines.into_iter().try_for_each(|line| steps.bill(line)),
                    OrderAction::Redeem(request) => steps.redeem(request),
                    OrderAction::RefundIfLapsed { base_id, present } => steps.refund_if_lapsed(base_id, present),
                    OrderAction::UndoRedemption { by, redemption_id } => steps.undo_redemption(by, redemption_id),
                    OrderAction::RemindOfLapse { present } => steps.remind_of_lapse(present),
                    OrderAction::MarkIfTest(site) => steps.mark_if_test(site),
                    OrderAction::Cancel => steps.cancel(),
                    OrderAction::Expire => steps.expire(),
                }?;
                steps.request_due_split();
                steps.taken
            }
        };
        Ok(changes.into_iter().map(|change| OrderEvent { change, purchase, at: now.at, day: now.day }).collect())
    }

    fn claims(event: &OrderEvent) -> Vec<Claim> {
        match event.change {
            OrderChange::OrderPaymentStarted { payment_id, .. } => vec![Self::payment_claim(payment_id)],
            OrderChange::OrderRedeemed { redemption_id: Some(id), .. } => vec![Self::redemption_claim(id)],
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
            (_, OrderChange::OrderPlaced { pay_by, counted, rights, terms_version, round, commission_bps, .. }) => {
                self.placed = Some(Placed {
                    terms_version,
                    round,
                    commission: commission_bps,
                    ..Placed::new(event.purchase, pay_by, counted, rights)
                });
            }
            (Some(placed), change) => placed.apply(change, Moment { at: event.at, day: event.day }),
            (None, _) => {}
        }
    }
}
