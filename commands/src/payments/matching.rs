//! Matching the lines of a provider's bill with the log. All of it can be repeated without effect.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use plaza_domain::difference::{Difference, DifferenceEvent, DifferenceKind, Finding};
use plaza_domain::order::{
    Billed, Order, OrderAction, PaymentStatus, PaymentStatusUpdate, Placed, RefundStatus, RefundStatusUpdate,
};
use plaza_domain::time::{Day, Time};
use plaza_domain::{Money, OrderId, PaymentId};
use plaza_payments::BillLine;

use super::Payments;
use crate::{Abort, CommandError, CommandResult, Context, UnitOfWork, orders};

const AT_ONCE: usize = 200;

/// The lines of one bill that are about one payment.
struct Lines {
    provider: &'static str,
    day: Day,
    payment_id: PaymentId,
    lines: Vec<BillLine>,
}

/// Returns how the log differs from a line, and the log's amount.
fn compare(order: &Placed, provider: &str, line: &BillLine) -> Option<(DifferenceKind, Option<Money>)> {
    let payment = order.payment(line.payment_id)?;
    let refund = line.refund.and_then(|(id, _)| order.refund(id));
    let logged = if line.refund.is_some() { refund.map(|(refund, _)| refund.money) } else { payment.received };
    let kind = match (line.refund.map(|(_, status)| status), refund.map(|(_, status)| status)) {
        _ if payment.provider != provider || payment.account != line.account => DifferenceKind::AccountDiffers,
        (Some(RefundStatus::Failed), None) => return None,
        _ if logged.is_none() => DifferenceKind::Unrecorded,
        _ if logged != Some(line.money) => DifferenceKind::AmountDiffers,
        (Some(RefundStatus::Confirmed), Some(RefundStatus::Failed))
        | (Some(RefundStatus::Failed), Some(RefundStatus::Confirmed)) => DifferenceKind::StatusDiffers,
        _ => return None,
    };
    Some((kind, logged))
}

fn report(work: &mut UnitOfWork<'_>, finding: Finding, at: Time) -> Result<(), Abort> {
    let id = finding.kind.id(finding.payment_id, finding.refund_id);
    work.execute::<Difference>(id, DifferenceEvent::DifferenceFound { finding, at }).map(drop)
}

impl Lines {
    fn finding(&self, line: &BillLine, kind: DifferenceKind, order_id: Option<OrderId>) -> Finding {
        Finding {
            kind,
            provider: self.provider.to_owned(),
            account: line.account.clone(),
            bill_day: self.day,
            order_id,
            payment_id: self.payment_id,
            refund_id: line.refund.map(|(id, _)| id),
            transaction: Some(line.transaction.clone()),
            billed: Some(line.money),
            logged: None,
        }
    }

    /// Returns the payment's status as the bill shows it. The payment and its refunds go in together, so that money
    /// which is back with the buyer is not refunded again.
    fn status(&self) -> PaymentStatusUpdate {
        let refunds = self.lines.iter().filter_map(|line| {
            let (id, status) = line.refund?;
            Some(RefundStatusUpdate { id, amount: line.money.amount, status, reason: None })
        });
        PaymentStatusUpdate {
            account: self.lines.first().and_then(|line| line.account.clone()),
            received: self.lines.iter().find(|line| line.refund.is_none()).map(|line| line.money),
            refunds: refunds.collect(),
            ..PaymentStatusUpdate::new(self.payment_id, PaymentStatus::Paid)
        }
    }

    fn billing(&self) -> OrderAction {
        let made = self.lines.iter().filter(|line| !matches!(line.refund, Some((_, RefundStatus::Failed))));
        OrderAction::Bill(Vec::from_iter(made.map(|line| Billed {
            payment_id: self.payment_id,
            refund_id: line.refund.map(|(id, _)| id),
            fee: line.fee,
            bill_day: self.day,
        })))
    }

    /// Records the differences. Returns the payment's order if the log knows it, and whether anything differs.
    fn record_differences(&self, work: &mut UnitOfWork<'_>, at: Time) -> Result<Option<(OrderId, bool)>, Abort> {
        let Some(id) = work.holder(Order::payment_claim(self.payment_id))?.map(OrderId) else {
            for line in self.lines.iter().filter(|line| !line.is_of_other_site) {
                report(work, self.finding(line, DifferenceKind::Unknown, None), at)?;
            }
            return Ok(None);
        };
        let mut differs = false;
        for line in &self.lines {
            let order = work.read::<Order>(id)?.placed()?;
            if let Some((kind, logged)) = compare(order, self.provider, line).filter(|_| !order.is_test) {
                differs = true;
                report(work, Finding { logged, ..self.finding(line, kind, Some(id)) }, at)?;
            }
            let missing = DifferenceKind::NotInBill.id(self.payment_id, line.refund.map(|(id, _)| id));
            if work.read::<Difference>(missing)?.is_open() {
                work.execute::<Difference>(missing, DifferenceEvent::DifferenceResolved { by: None, at })?;
            }
        }
        Ok(Some((id, differs)))
    }
}

impl Payments {
    /// Records each difference between a bill and the log, takes in what the log lacked, and books the fees.
    pub async fn match_bill(
        &self,
        context: Context,
        provider: &'static str,
        day: Day,
        lines: Vec<BillLine>,
    ) -> Result<(), CommandError> {
        let mut of_payments = BTreeMap::<PaymentId, Vec<BillLine>>::new();
        for line in lines {
            let known = of_payments.entry(line.payment_id).or_default();
            // A provider may show one trade in several rows, for example with a fee that it charged later.
            match known.iter_mut().find(|it| it.refund.map(|(id, _)| id) == line.refund.map(|(id, _)| id)) {
                Some(same) => same.fee += line.fee,
                None => known.push(line),
            }
        }
        let matches = stream::iter(of_payments).map(|(payment_id, lines)| {
            self.match_payment(context, Arc::new(Lines { provider, day, payment_id, lines }))
        });
        matches.buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn match_payment(&self, context: Context, lines: Arc<Lines>) -> Result<(), CommandError> {
        let now = crate::now(&self.clock);
        let shared = lines.clone();
        let differing = self.engine.run(context, move |work| match shared.record_differences(work, now.at)? {
            Some((id, false)) => orders::execute(work, id, shared.billing(), now).map(|_| None),
            found => Ok(found.map(|(id, _)| id)),
        });
        let Some(id) = differing.await?.value else { return Ok(()) };
        match self.record(context, lines.provider, lines.status()).await {
            // What the order cannot take in is left to finance, who sees the difference.
            Ok(_) | Err(CommandError::Refused { .. }) => self.act(context, id, lines.billing()).await.map(drop),
            Err(error) => Err(error),
        }
    }

    /// Records that no bill shows a payment or a refund of the log.
    pub async fn report_missing(&self, context: Context, finding: Finding) -> CommandResult<()> {
        let at = self.clock.now();
        self.engine.run(context, move |work| report(work, finding.clone(), at)).await
    }
}
