//! The rules for paying an order, and for cancelling or expiring an unpaid order.

use chrono::TimeDelta;

use super::placed::Steps;
use super::{
    OrderChange, OrderError, OrderStatus, Payment, PaymentStatus, PaymentStatusUpdate, Placed, SaleState, Surplus,
};
use crate::time::Time;
use crate::{Money, PaymentId, PlaceId};

const MAX_PAYMENTS: usize = 50;
/// A bank debit takes up to 14 days.
const WAIT_FOR_DELAYED: TimeDelta = TimeDelta::days(15);
/// The time that a buyer waits in line is added to their deadline, as far as they would have less than this left.
const TIME_TO_PAY: TimeDelta = TimeDelta::minutes(5);
/// A buyer who waits in line has at least this long left, which is longer than one request waits.
const LEFT_WHILE_IN_LINE: TimeDelta = TimeDelta::seconds(15);
const LONGEST_EXTENSION: TimeDelta = TimeDelta::hours(1);

impl Placed {
    /// Returns the deadline for paying. A delayed payment that is still being processed extends the deadline.
    pub fn deadline(&self) -> Time {
        self.deadline_without(None)
    }

    fn deadline_without(&self, closed: Option<PaymentId>) -> Time {
        let others = self.payments.iter().filter(|payment| Some(payment.id) != closed);
        others.filter_map(|payment| payment.waits_until).chain(self.extended_to).fold(self.pay_by, Time::max)
    }

    /// Returns the payments whose status may still change at the provider: their money may still arrive, or a refund is
    /// under way.
    pub fn unsettled(&self) -> impl Iterator<Item = &Payment> {
        self.payments.iter().filter(|payment| {
            let is_refunding = !payment.open_refunds.is_empty();
            !self.is_test && payment.reference.is_some() && (payment.status < PaymentStatus::Closed || is_refunding)
        })
    }

    /// Whether the order is still pending although its deadline has passed.
    pub fn is_overdue(&self, now: Time) -> bool {
        self.status == OrderStatus::Pending && now >= self.deadline()
    }

    /// Returns the last payment for which the provider has opened a checkout.
    pub fn last_checkout(&self) -> Option<&Payment> {
        self.payments.iter().rfind(|payment| payment.reference.is_some())
    }

    pub fn require_pending(&self) -> Result<(), OrderError> {
        match self.status {
            OrderStatus::Pending => Ok(()),
            OrderStatus::Paid | OrderStatus::Redeemed => Err(OrderError::AlreadyPaid),
            OrderStatus::Refunded => Err(OrderError::Refunded),
            OrderStatus::Voided => Err(OrderError::Voided),
            OrderStatus::Cancelled => Err(OrderError::OrderCancelled),
            OrderStatus::Expired => Err(OrderError::OrderExpired),
        }
    }
}

impl Steps {
    pub fn start_payment(
        &mut self,
        payment_id: PaymentId,
        provider: String,
        account: Option<String>,
        holder_id: Option<PlaceId>,
    ) -> Result<(), OrderError> {
        self.order.require_pending()?;
        if self.order.payments.len() >= MAX_PAYMENTS {
            return Err(OrderError::TooManyPayments(MAX_PAYMENTS));
        }
        self.take(OrderChange::OrderPaymentStarted { payment_id, provider, account, holder_id });
        Ok(())
    }

    /// Extends the deadline of a pending order, and does nothing to any other.
    pub fn wait_in_line(&mut self, waited: TimeDelta) -> Result<(), OrderError> {
        let deadline = self.order.deadline();
        let wanted = (deadline + waited).clamp(self.now.at + LEFT_WHILE_IN_LINE, self.now.at + TIME_TO_PAY);
        let pay_by = self.order.rights.while_valid(wanted.min(self.order.pay_by + LONGEST_EXTENSION));
        if self.order.status == OrderStatus::Pending && pay_by > deadline {
            self.take(OrderChange::OrderDeadlineExtended { pay_by });
        }
        Ok(())
    }

    pub fn report(&mut self, report: PaymentStatusUpdate, provider: &str, sale: SaleState) -> Result<(), OrderError> {
        let PaymentStatusUpdate { payment_id, account, reference, status, received, refunds, disputes } = report;
        let known =
            self.order.payment(payment_id).filter(|payment| payment.provider == provider && payment.account == account);
        let known = known.ok_or(OrderError::NotFound("payment"))?.clone();
        if let (None, Some(reference)) = (known.reference, reference) {
            self.take(OrderChange::OrderCheckoutOpened { payment_id, reference });
        }
        if sale == SaleState::PlaceClosed && self.order.status == OrderStatus::Pending {
            self.take(OrderChange::OrderCancelled);
        }
        let mut is_surplus = false;
        match status {
            PaymentStatus::Processing if status > known.status => {
                let waits = match self.order.status {
                    OrderStatus::Pending => self.order.rights.while_valid(self.order.pay_by + WAIT_FOR_DELAYED),
                    _ => Time::MIN_UTC,
                };
                self.take(OrderChange::OrderPaymentDelayed { payment_id, pay_by: waits.max(self.order.deadline()) });
            }
            PaymentStatus::Closed if status > known.status => {
                self.take(OrderChange::OrderPaymentClosed {
                    payment_id,
                    pay_by: self.order.deadline_without(Some(payment_id)),
                });
            }
            PaymentStatus::Paid if status > known.status => {
                is_surplus = !self.receive(payment_id, received.unwrap_or(self.order.purchase.price));
            }
            PaymentStatus::Paid if received.is_some() && received != known.received => {
                return Err(OrderError::PaymentMismatch);
            }
            _ => {}
        }
        self.take_in_refunds(payment_id, refunds)?;
        self.take_in_disputes(payment_id, disputes)?;
        if is_surplus {
            self.return_surplus(payment_id)?;
        }
        self.end_if_refunded(sale == SaleState::On);
        Ok(())
    }

    /// Records money that has arrived, and returns whether it paid the order. The deadline is not checked: an order
    /// accepts money until its expiry has been committed.
    fn receive(&mut self, payment_id: PaymentId, received: Money) -> bool {
        let reason = match self.order.status {
            OrderStatus::Pending if received == self.order.purchase.price => {
                self.take(OrderChange::OrderPaid { payment_id: Some(payment_id) });
                return true;
            }
            OrderStatus::Pending => Surplus::WrongAmount,
            OrderStatus::Paid | OrderStatus::Redeemed | OrderStatus::Refunded | OrderStatus::Voided => {
                Surplus::AlreadyPaid
            }
            OrderStatus::Cancelled | OrderStatus::Expired => Surplus::Late,
        };
        let pay_by = self.order.deadline_without(Some(payment_id));
        self.take(OrderChange::OrderSurplusReceived { payment_id, received, reason, pay_by });
        false
    }

    pub fn cancel(&mut self) -> Result<(), OrderError> {
        if self.order.status != OrderStatus::Cancelled {
            self.order.require_pending()?;
            self.take(OrderChange::OrderCancelled);
        }
        Ok(())
    }

    pub fn expire(&mut self) -> Result<(), OrderError> {
        if self.order.is_overdue(self.now.at) {
            self.take(OrderChange::OrderExpired);
        }
        Ok(())
    }
}
