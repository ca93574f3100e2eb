//! What an order adds to the statements of the places that sold and redeemed it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::RefundStatus::{Confirmed, Failed};
use super::placed::Steps;
use super::{OrderChange, OrderError, Payment, Placed, RefundOrigin};
use crate::time::Day;
use crate::{Currency, Money, PaymentId, PlaceId, RefundId};

/// Amounts in minor units. Over all of an order's places, `paid` minus `refunded` equals the sum of `earned`, `unused`,
/// `owed` and `disputed`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settlement {
    pub paid: i64,
    pub refunded: i64,
    pub earned: i64,
    pub commission: i64,
    pub fees: i64,
    /// What the merchant has received of [`Self::payable`].
    pub settled: i64,
    pub unused: i64,
    pub owed: i64,
    pub disputed: i64,
}

impl Settlement {
    pub fn payable(&self) -> i64 {
        self.earned - self.commission - self.fees
    }
}

/// A line of a provider's bill that is about one of an order's payments, or about one of its refunds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Billed {
    pub payment_id: PaymentId,
    pub refund_id: Option<RefundId>,
    pub fee: i64,
    pub bill_day: Day,
}

impl Placed {
    /// Returns the order's totals so far, for each place and currency.
    ///
    /// The commission is rounded once, on all that the order has earned. So it is the same however the units are used.
    ///
    /// Money in one merchant's account is never settled for another. If a place earns what was paid into an account
    /// that it does not use, the account's holder owes the site, and the site owes that place.
    pub fn settlement(&self) -> BTreeMap<(PlaceId, Currency), Settlement> {
        let mut all = BTreeMap::<_, Settlement>::new();
        let seller_id = self.purchase.place_id;
        for (received, shares) in self.ledger.shares_of_payments() {
            let seller = all.entry((seller_id, shares.currency)).or_default();
            seller.paid += received.money.amount;
            seller.refunded += self.ledger.refunded(received.payment_id, &[Confirmed]);
            seller.earned += shares.earned;
            seller.unused += shares.unused.unwrap_or(0);
            seller.owed += shares.owed;
            seller.disputed += shares.disputed;
        }
        let currency = self.purchase.price.currency;
        let Some(mut seller) = all.remove(&(seller_id, currency)) else { return all };
        let (earned, unused) = self.ledger.earned_and_unused();
        let commission = self.commission.on(earned);
        let is_split = self.split_payment().is_some();
        seller.commission = commission;
        seller.fees = self.charged().map(|line| line.fee).sum();
        // Fees come out of the account that took the payment.
        let fees_of_merchant: i64 =
            self.charged().filter(|line| self.went_to_merchant(line.payment_id)).map(|line| line.fee).sum();
        seller.settled = -fees_of_merchant;
        if is_split {
            let collected = self.splits.collected();
            let in_advance = (collected - commission).clamp(0, self.commission.on(earned + unused) - commission);
            seller.settled += earned - (collected - in_advance);
        }
        all.insert((seller_id, currency), seller);
        let mut give = |part: fn(&mut Settlement) -> &mut i64, amount: i64, to: PlaceId| {
            *part(all.entry((seller_id, currency)).or_default()) -= amount;
            *part(all.entry((to, currency)).or_default()) += amount;
        };
        let mut so_far = 0;
        for (redemption, money) in self.ledger.earnings().filter(|(it, _)| it.branch_id.or(it.held_by).is_some()) {
            let share = self.commission.on(so_far + money.amount) - self.commission.on(so_far);
            let earner_id = redemption.branch_id.unwrap_or(seller_id);
            so_far += money.amount;
            give(|totals| &mut totals.earned, money.amount, earner_id);
            give(|totals| &mut totals.commission, share, earner_id);
            if is_split {
                give(|totals| &mut totals.settled, money.amount - share, redemption.held_by.unwrap_or(earner_id));
            }
        }
        if let Some(holder_id) = self.cancellation_fee_held_by {
            let redeemed: i64 = self.ledger.earnings().map(|(_, money)| money.amount).sum();
            let share = commission - self.commission.on(redeemed);
            give(|totals| &mut totals.settled, earned - redeemed - share, holder_id);
        }
        let holder_id = self.ledger.units.uses().find_map(|redemption| redemption.held_by);
        if let Some(holder_id) = holder_id.or(self.cancellation_fee_held_by) {
            give(|totals| &mut totals.settled, -fees_of_merchant, holder_id);
        }
        all
    }

    /// Returns the lines whose fees count. A refund that fails after it was billed gives no fee back.
    fn charged(&self) -> impl Iterator<Item = &Billed> {
        let has_failed = |id| self.ledger.refund(id).is_some_and(|known| known.status == Failed);
        self.billed.iter().filter(move |line| !line.refund_id.is_some_and(has_failed))
    }

    fn went_to_merchant(&self, id: PaymentId) -> bool {
        self.payment(id).is_some_and(|payment| payment.account.is_some())
    }

    /// Returns the money that has moved at a provider, and that no bill has shown yet: each payment that has arrived,
    /// and each of its confirmed refunds.
    pub fn unbilled(&self) -> impl Iterator<Item = (&Payment, Option<RefundId>, Money)> {
        let payments = self.ledger.received.iter().map(|received| (received.payment_id, None, received.money));
        let made = self.ledger.refunds.iter().filter(|it| it.status == Confirmed && it.origin != RefundOrigin::Outside);
        let refunds = made.map(|known| (known.refund.payment_id, Some(known.refund.id), known.refund.money));
        let unbilled =
            payments.chain(refunds).filter(|(payment_id, refund_id, _)| !self.is_billed(*payment_id, *refund_id));
        unbilled.filter_map(|(payment_id, refund_id, money)| Some((self.payment(payment_id)?, refund_id, money)))
    }

    fn is_billed(&self, payment_id: PaymentId, refund_id: Option<RefundId>) -> bool {
        self.billed.iter().any(|line| (line.payment_id, line.refund_id) == (payment_id, refund_id))
    }
}

impl Steps {
    /// Records a line of a bill, unless it is recorded already.
    pub fn bill(&mut self, line: Billed) -> Result<(), OrderError> {
        let Billed { payment_id, refund_id, fee, bill_day } = line;
        self.order.payment(payment_id).ok_or(OrderError::NotFound("payment"))?;
        if !self.order.billed.contains(&line) {
            self.take(OrderChange::OrderBilled { payment_id, refund_id, fee, bill_day });
        }
        Ok(())
    }
}
