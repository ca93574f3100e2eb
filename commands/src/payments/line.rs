//! The line in which buyers wait when more of them want to pay than the provider's rate limit allows.

use std::time::Duration;

use chrono::TimeDelta;
use plaza_domain::order::{Order, OrderAction, OrderStatus};
use plaza_domain::{Caller, OrderId, Refusal};
use plaza_payments::{PaymentProvider, ProviderError, Urgency};
use plaza_scheduling::Turn;
use tokio::time::{Instant, timeout};

use super::Payments;
use super::choice::{Choice, PaymentRequest, choose};
use crate::{CommandError, Context};

/// A shorter wait does not change an order's deadline.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);
pub(super) const COME_BACK_AFTER: Duration = Duration::from_secs(1);

/// The answer for a buyer whose turn has not come yet.
pub(super) fn still_waiting() -> CommandError {
    let detail = "many people are paying at once; you keep your order and your place in line, so repeat this request";
    Refusal::NotYet { code: "payment_queue", detail: detail.to_owned(), wait: COME_BACK_AFTER }.into()
}

impl Payments {
    /// Returns the choice that a payment would have, and the order's rank in that provider's line. Returns `None` if the
    /// caller cannot pay the order now.
    ///
    /// The rank is the order's id, which grows with the time of the purchase. So a buyer has the same place on every
    /// node and in every request. A buyer who starts another payment goes by the time of their last one.
    pub(super) async fn rank(
        &self,
        context: Context,
        caller: Caller,
        id: OrderId,
        request: PaymentRequest,
    ) -> Result<Option<(Choice, u128)>, CommandError> {
        let providers = self.providers.clone();
        let rank = self.engine.run(context.metadata.into(), move |work| {
            let order = work.read::<Order>(id)?.placed().ok();
            let order = order.filter(|it| it.status == OrderStatus::Pending && caller.may_act_for(it.purchase.user_id));
            let rank = order.map(|order| order.last_checkout().map_or(id.0, |payment| payment.id.0).as_u128());
            rank.map(|rank| Ok((choose(work, &providers, id, &request)?, rank))).transpose()
        });
        Ok(rank.await?.value)
    }

    /// Waits until the provider may be asked for a checkout. The order's deadline moves, so that the wait does not cost
    /// the buyer the order.
    ///
    /// A user has only a few requests at a time in the line. Another can follow when the returned turn is dropped.
    pub(super) async fn wait_in_line(
        &self,
        context: Context,
        caller: Caller,
        id: OrderId,
        provider: &dyn PaymentProvider,
        rank: u128,
    ) -> Result<Turn, CommandError> {
        let arrived = Instant::now();
        let mut waiting = std::pin::pin!(timeout(Urgency::Awaited.longest_wait(), async {
            let own_turn = self.buyers.turn(caller.id.0.as_u128()).await.ok_or(ProviderError::Busy)?;
            provider.checkout_turn(rank).await.map(|()| own_turn)
        }));
        if let Ok(soon) = timeout(NOTICEABLE_WAIT, &mut waiting).await {
            return soon.ok().and_then(Result::ok).ok_or_else(still_waiting);
        }
        self.note_wait(context, id, Duration::ZERO).await?;
        let turn = waiting.await.ok().and_then(Result::ok);
        let until_next_request = if turn.is_some() { Duration::ZERO } else { COME_BACK_AFTER };
        self.note_wait(context, id, arrived.elapsed() + until_next_request).await?;
        turn.ok_or_else(still_waiting)
    }

    pub(super) async fn note_wait(&self, context: Context, id: OrderId, waited: Duration) -> Result<(), CommandError> {
        let action = OrderAction::WaitInLine(TimeDelta::milliseconds(waited.as_millis() as i64));
        self.act(context.metadata.into(), id, action).await.map(drop)
    }
}
