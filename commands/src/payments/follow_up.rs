//! The calls that workers make to the payment provider. They request refunds, and ask for the status of payments whose
//! callback has not arrived.

use std::sync::PoisonError;

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_domain::order::{Order, OrderAction, OrderStatus, Payment, PaymentStatus, Placed, RefundStatus};
use plaza_domain::time::Time;
use plaza_domain::{OrderId, RefundId};
use plaza_payments::{PaymentProvider, ProviderError, Urgency};

use super::Payments;
use crate::{CommandError, CommandResult, Context, UnitOfWork, orders};

/// The wait before the provider is first asked about a payment. Its callback usually arrives sooner.
const FIRST_ASKED_AFTER: TimeDelta = TimeDelta::seconds(30);
const LONGEST_SILENCE: TimeDelta = TimeDelta::hours(2);
/// The wait before an urgent call that did not get its turn joins the line again.
const REJOIN_AFTER: TimeDelta = TimeDelta::seconds(1);
/// An inquiry that is answered this long after its order's deadline was part of a backlog.
const BACKLOG_FROM: TimeDelta = TimeDelta::seconds(2);
/// A refund waits at most this long for a split of its order, so that a split which is stuck cannot hold it up.
const WAIT_FOR_SPLIT: TimeDelta = TimeDelta::minutes(10);

fn twice_as_late(begun_at: Time, now: Time) -> Time {
    now + (now - begun_at).clamp(FIRST_ASKED_AFTER, LONGEST_SILENCE)
}

impl Payments {
    /// Expires an order if it is still pending and past its deadline. Returns whether the order must wait instead,
    /// because it has a payment that may have been made and that `is_cleared` does not accept.
    pub async fn expire(
        &self,
        context: Context,
        id: OrderId,
        is_cleared: impl Fn(&Payment) -> bool + Send + 'static,
    ) -> CommandResult<bool> {
        let now = crate::now(&self.clock);
        let mode = self.providers.mode();
        let unit = move |work: &mut UnitOfWork<'_>| {
            let order = work.read::<Order>(id)?.placed()?;
            let may_be_paid = order.unsettled().any(|it| it.status < PaymentStatus::Closed && !is_cleared(it));
            if may_be_paid && order.is_overdue(now.at) && !order.is_test_for(mode) {
                return Ok(true);
            }
            orders::execute(work, id, OrderAction::Expire, now).map(|_| false)
        };
        self.engine.run(context, unit).await
    }

    /// Returns when the provider last answered about an order that had been overdue for a while. As long as that keeps
    /// happening, the provider is working, and other overdue orders only wait for their turn.
    pub fn backlog_moved_at(&self) -> Option<Time> {
        *self.backlog_moved_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks the provider that took the payment to make a refund that the order has requested. Returns the time to try
    /// again, if retrying at once would be useless.
    pub async fn refund(
        &self,
        context: Context,
        id: OrderId,
        refund_id: RefundId,
    ) -> Result<Option<Time>, CommandError> {
        let order = self.order(context, id).await?;
        let Some((refund, RefundStatus::Requested)) = order.refund(refund_id) else { return Ok(None) };
        let payment = order.payment(refund.payment_id).filter(|_| !order.is_test_for(self.providers.mode()));
        let Some(payment) = payment else { return Ok(None) };
        let provider = self.provider_of(payment)?;
        // A reversed split and the release of frozen money give the merchant's account what the refund needs.
        // Alipay cannot reverse a split after a whole refund. So a split that an outage has delayed is tried first.
        if let Some((split, since)) = order.splits.pending()
            && (self.clock.now() < since + WAIT_FOR_SPLIT
                || matches!(self.split(context, id, split.id).await, Ok(None)))
        {
            return Ok(Some(self.clock.now() + REJOIN_AFTER));
        }
        if self.must_wait_for_lost_splits(context, id, &order).await? {
            return Ok(Some(self.clock.now() + REJOIN_AFTER));
        }
        match provider.refund(payment, refund).await {
            Err(ProviderError::Busy) => Ok(Some(self.clock.now() + REJOIN_AFTER)),
            Err(error @ ProviderError::RepeatsFailure) => {
                tracing::warn!(order = %id, %error, "a refund is put off");
                Ok(Some(twice_as_late(payment.last_begun_at, self.clock.now())))
            }
            report => self.record(context, provider.name(), report?).await.map(|_| None),
        }
    }

    /// Asks the provider about an order's open payments and refunds, and closes the checkouts that the order no longer
    /// needs. Returns the time to ask again, or `None` if everything is settled.
    ///
    /// At the order's deadline, this closes its checkouts and learns whether they were paid, in the same call. Only then
    /// does the order expire. So a buyer who has paid in time keeps the order even if the callback was lost.
    pub async fn inquire(&self, context: Context, id: OrderId) -> Result<Option<Time>, CommandError> {
        let mut order = self.order(context, id).await?;
        let now = self.clock.now();
        if order.is_test_for(self.providers.mode()) {
            return Ok(None);
        }
        let is_overdue = order.is_overdue(now);
        let is_over = is_overdue || order.status != OrderStatus::Pending;
        let mut answered = Vec::new();
        let mut must_rejoin = false;
        let mut failure = Ok(());
        for payment in order.unsettled() {
            let urgency = match payment.status {
                PaymentStatus::Open | PaymentStatus::Processing if is_overdue => Urgency::Deadline,
                PaymentStatus::Open if is_over => Urgency::Tidying,
                _ if now >= payment.last_begun_at + FIRST_ASKED_AFTER => Urgency::Routine,
                _ => continue,
            };
            match self.ask_about(context, payment, is_over, urgency).await {
                Ok(()) => answered.push(payment.id),
                Err(CommandError::Busy) => must_rejoin |= urgency != Urgency::Routine,
                // The error is kept for later, so that it does not hide another payment that has arrived.
                Err(error) => failure = failure.and(Err(error)),
            }
        }
        failure?;
        let has_news = is_overdue || !answered.is_empty();
        if is_overdue && !answered.is_empty() && self.clock.now() >= order.deadline() + BACKLOG_FROM {
            *self.backlog_moved_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.clock.now());
        }
        if is_overdue {
            self.expire(context, id, move |payment| answered.contains(&payment.id)).await?;
        }
        if has_news {
            order = self.order(context, id).await?;
        }
        let Some(begun_at) = order.unsettled().map(|payment| payment.last_begun_at).max() else { return Ok(None) };
        let usual = if must_rejoin { now + REJOIN_AFTER } else { twice_as_late(begun_at, now) };
        let at_deadline = if is_overdue { order.deadline().max(now + REJOIN_AFTER) } else { order.deadline() };
        Ok(Some(if order.status == OrderStatus::Pending { usual.min(at_deadline) } else { usual }))
    }

    /// Records everything that has happened at the provider since the given time. It changes nothing at the provider.
    pub async fn sweep(
        &self,
        context: Context,
        provider: &dyn PaymentProvider,
        since: Time,
    ) -> Result<(), CommandError> {
        let mut after = None;
        loop {
            let news = provider.news(since, after.as_deref()).await?;
            for recorded in
                join_all(news.reports.into_iter().map(|report| self.record_if_known(context, provider.name(), report)))
                    .await
            {
                match recorded {
                    Err(error @ (CommandError::Busy | CommandError::Unavailable(_))) => return Err(error),
                    Err(error) => tracing::error!(%error, "the provider's news of a payment was not taken in"),
                    Ok(_) => {}
                }
            }
            let Some(next) = news.next else { return Ok(()) };
            after = Some(next);
        }
    }

    async fn ask_about(
        &self,
        context: Context,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<(), CommandError> {
        let provider = self.provider_of(payment)?;
        self.record(context, provider.name(), provider.inquire(payment, close, urgency).await?).await.map(drop)
    }

    pub(super) async fn order(&self, context: Context, id: OrderId) -> Result<Placed, CommandError> {
        Ok(self.engine.run(context, move |work| Ok(work.read::<Order>(id)?.placed()?.clone())).await?.value)
    }

    pub(super) fn provider_of(
        &self,
        Payment { id, provider, .. }: &Payment,
    ) -> Result<&dyn PaymentProvider, CommandError> {
        let fault = || CommandError::Fault(format!("payment {id} needs the provider {provider}, which is not set up"));
        self.providers.get(provider).ok_or_else(fault)
    }
}
