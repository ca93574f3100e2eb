//! The calls that workers make to the payment provider. They request refunds, and ask for the status of payments whose
//! callback has not arrived.

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_domain::order::{Order, OrderAction, OrderStatus, Payment, PaymentStatus, Placed, RefundStatus};
use plaza_domain::time::Time;
use plaza_domain::{OrderId, RefundId};
use plaza_payments::ProviderError;

use super::Payments;
use crate::{CommandError, CommandResult, Context, orders};

/// The wait before the provider is first asked about a payment. Its callback usually arrives sooner.
const FIRST_ASKED_AFTER: TimeDelta = TimeDelta::seconds(30);
const LONGEST_SILENCE: TimeDelta = TimeDelta::hours(2);
/// The provider is asked this long before an order's deadline. If a callback was lost, the payment then still pays the
/// order instead of being found too late.
const BEFORE_DEADLINE: TimeDelta = TimeDelta::seconds(10);
/// If an expiry runs this late, Plaza was probably down. It could then neither receive a callback nor ask the provider
/// before the deadline, so it asks before the order expires.
const UNATTENDED: TimeDelta = TimeDelta::minutes(1);
/// How long an expiry waits for the provider. This is shorter than `UNATTENDED`, so that the wait does not delay other
/// expiries so much that they ask the provider too.
const EXPIRY_WAITS: Duration = Duration::from_secs(30);

fn twice_as_late(begun_at: Time, now: Time) -> Time {
    now + (now - begun_at).clamp(FIRST_ASKED_AFTER, LONGEST_SILENCE)
}

impl Payments {
    /// Expires an order if it is still pending and past its deadline. Returns whether the order expired.
    pub async fn expire(&self, context: Context, id: OrderId) -> CommandResult<bool> {
        let attempt = |has_asked: bool| {
            let now = crate::now(&self.clock);
            self.engine.run(context, move |work| {
                let order = work.read::<Order>(id)?.placed()?;
                if !has_asked && now.at >= order.deadline() + UNATTENDED && order.unsettled().next().is_some() {
                    return Ok(None);
                }
                Ok(Some(!orders::execute(work, id, OrderAction::Expire, now)?.is_empty()))
            })
        };
        let mut decided = attempt(false).await?;
        if decided.value.is_none() {
            // The order expires even if the provider does not answer. A payment that is found later is refunded.
            let _ = tokio::time::timeout(EXPIRY_WAITS, self.inquire(context, id)).await;
            decided = attempt(true).await?;
        }
        Ok(decided.map(|expired| expired == Some(true)))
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
        let payment = order.payment(refund.payment_id).filter(|_| !order.is_test_for(self.provider.mode()));
        let Some(payment) = payment else { return Ok(None) };
        self.require_provider(payment)?;
        match self.in_turn(self.provider.refund(payment, refund)).await {
            Err(error @ ProviderError::RepeatsFailure) => {
                tracing::warn!(order = %id, %error, "a refund is put off");
                Ok(Some(twice_as_late(payment.last_begun_at, self.clock.now())))
            }
            report => self.record(context, report?).await.map(|_| None),
        }
    }

    /// Asks the provider about an order's open payments and refunds, and closes the checkouts that the order no longer
    /// needs. Returns the time to ask again, or `None` if everything is settled.
    pub async fn inquire(&self, context: Context, id: OrderId) -> Result<Option<Time>, CommandError> {
        let order = self.order(context, id).await?;
        let now = self.clock.now();
        if order.is_test_for(self.provider.mode()) {
            return Ok(None);
        }
        let is_pending = order.status == OrderStatus::Pending;
        let mut outcomes = Vec::new();
        for payment in order.unsettled() {
            let is_urgent =
                payment.status == PaymentStatus::Open && (!is_pending || now >= order.deadline() - BEFORE_DEADLINE);
            if is_urgent || now >= payment.last_begun_at + FIRST_ASKED_AFTER {
                // Errors are collected, so that a failed inquiry does not hide a later payment that has arrived.
                outcomes.push(self.ask_about(context, payment, !is_pending).await);
            }
        }
        let order = match Result::<Vec<()>, _>::from_iter(outcomes)?[..] {
            [] => order,
            _ => self.order(context, id).await?,
        };
        let Some(begun_at) = order.unsettled().map(|payment| payment.last_begun_at).max() else { return Ok(None) };
        let usual = twice_as_late(begun_at, now);
        let around_deadline = [order.deadline() - BEFORE_DEADLINE, order.deadline() + TimeDelta::seconds(2)];
        Ok(Some(around_deadline.into_iter().filter(|at| is_pending && *at > now).fold(usual, Time::min)))
    }

    /// Records everything that has happened at the provider since the given time. It changes nothing at the provider.
    pub async fn sweep(&self, context: Context, since: Time) -> Result<(), CommandError> {
        let mut after = None;
        loop {
            let news = self.provider.news(since, after.as_deref()).await?;
            for recorded in join_all(news.reports.into_iter().map(|report| self.record_if_known(context, report))).await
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

    async fn ask_about(&self, context: Context, payment: &Payment, close: bool) -> Result<(), CommandError> {
        self.require_provider(payment)?;
        self.record(context, self.in_turn(self.provider.inquire(payment, close)).await?).await.map(drop)
    }

    /// Limits how many background calls to the provider run at once. The permit is held only during the call, and not
    /// while the log is read or written.
    async fn in_turn<T>(&self, call: impl Future<Output = T>) -> T {
        let _turn = self.background.acquire().await;
        call.await
    }

    async fn order(&self, context: Context, id: OrderId) -> Result<Placed, CommandError> {
        Ok(self.engine.run(context, move |work| Ok(work.read::<Order>(id)?.placed()?.clone())).await?.value)
    }

    fn require_provider(&self, Payment { id, provider, .. }: &Payment) -> Result<(), CommandError> {
        let fault =
            || CommandError::Fault(format!("payment {id} needs the provider {provider}, which is not the one set"));
        (provider == self.provider.name()).then_some(()).ok_or_else(fault)
    }
}
