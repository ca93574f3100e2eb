//! The rules of an order that exists.

use serde::{Deserialize, Serialize};

use super::{OrderChange, OrderError, OrderStatus, Purchase, Refund, Surplus};
use crate::time::Time;
use crate::{Money, PaymentId, RefundId};

const MAX_PAYMENTS: usize = 50;

type Decision = Result<Vec<OrderChange>, OrderError>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Placed {
    pub purchase: Purchase,
    pub counted: bool,
    pay_by: Time,
    status: OrderStatus,
    payments: Vec<Payment>,
    refunds: Vec<RequestedRefund>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Payment {
    id: PaymentId,
    provider: String,
    received: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RequestedRefund {
    refund: Refund,
    confirmed: bool,
}

impl Placed {
    pub fn new(purchase: Purchase, pay_by: Time, counted: bool) -> Self {
        Self { purchase, counted, pay_by, status: OrderStatus::Pending, payments: Vec::new(), refunds: Vec::new() }
    }

    fn require_pending(&self) -> Result<(), OrderError> {
        match self.status {
            OrderStatus::Pending => Ok(()),
            OrderStatus::Paid => Err(OrderError::AlreadyPaid),
            OrderStatus::Cancelled => Err(OrderError::OrderCancelled),
            OrderStatus::Expired => Err(OrderError::OrderExpired),
        }
    }

    pub fn start_payment(&self, payment_id: PaymentId, provider: &str) -> Decision {
        self.require_pending()?;
        if self.payments.len() >= MAX_PAYMENTS {
            return Err(OrderError::TooManyPayments(MAX_PAYMENTS));
        }
        Ok(vec![OrderChange::OrderPaymentStarted { payment_id, provider: provider.to_owned() }])
    }

    /// The deadline plays no part: money is taken until the expiry has committed.
    pub fn receive_payment(&self, payment_id: PaymentId, provider: &str, received: Money, id: RefundId) -> Decision {
        let payment = self.payments.iter().find(|payment| payment.id == payment_id && payment.provider == provider);
        if payment.ok_or(OrderError::NotFound("payment"))?.received {
            return Ok(Vec::new());
        }
        let reason = match self.status {
            OrderStatus::Pending if received == self.purchase.price => {
                return Ok(vec![OrderChange::OrderPaid { payment_id: Some(payment_id) }]);
            }
            OrderStatus::Pending => Surplus::WrongAmount,
            OrderStatus::Paid => Surplus::AlreadyPaid,
            OrderStatus::Cancelled | OrderStatus::Expired => Surplus::Late,
        };
        let refund = Refund { id, payment_id, money: received };
        Ok(vec![
            OrderChange::OrderSurplusReceived { payment_id, received, reason },
            OrderChange::OrderRefundRequested { refund, provider: provider.to_owned() },
        ])
    }

    pub fn confirm_refund(&self, id: RefundId) -> Decision {
        let requested = self.refunds.iter().find(|requested| requested.refund.id == id);
        let RequestedRefund { refund, confirmed } = *requested.ok_or(OrderError::NotFound("refund"))?;
        Ok(Vec::from_iter((!confirmed).then_some(OrderChange::OrderRefundConfirmed { refund })))
    }

    pub fn cancel(&self) -> Decision {
        if self.status == OrderStatus::Cancelled {
            return Ok(Vec::new());
        }
        self.require_pending()?;
        Ok(vec![OrderChange::OrderCancelled])
    }

    pub fn expire(&self, now: Time) -> Vec<OrderChange> {
        let due = self.status == OrderStatus::Pending && now >= self.pay_by;
        Vec::from_iter(due.then_some(OrderChange::OrderExpired))
    }

    pub fn apply(&mut self, change: OrderChange) {
        match change {
            OrderChange::OrderPlaced { .. } => {}
            OrderChange::OrderPaymentStarted { payment_id, provider } => {
                self.payments.push(Payment { id: payment_id, provider, received: false });
            }
            OrderChange::OrderPaid { payment_id } => {
                self.status = OrderStatus::Paid;
                payment_id.into_iter().for_each(|id| self.mark_received(id));
            }
            OrderChange::OrderSurplusReceived { payment_id, .. } => self.mark_received(payment_id),
            OrderChange::OrderRefundRequested { refund, .. } => {
                self.refunds.push(RequestedRefund { refund, confirmed: false });
            }
            OrderChange::OrderRefundConfirmed { refund } => {
                for requested in &mut self.refunds {
                    requested.confirmed |= requested.refund.id == refund.id;
                }
            }
            OrderChange::OrderCancelled => self.status = OrderStatus::Cancelled,
            OrderChange::OrderExpired => self.status = OrderStatus::Expired,
        }
    }

    fn mark_received(&mut self, id: PaymentId) {
        for payment in &mut self.payments {
            payment.received |= payment.id == id;
        }
    }
}
