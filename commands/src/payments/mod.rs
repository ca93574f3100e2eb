//! Taking payments and making refunds through a payment provider.

mod follow_up;

use std::sync::Arc;

use plaza_clock::Clock;
use plaza_domain::order::{
    Order, OrderAction, OrderChange, OrderError, PaymentMode, PaymentStatus, PaymentStatusUpdate, SaleState,
};
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, OrderId, PaymentId, Refusal, VoucherId};
use plaza_eventsourcing::log::Log;
use plaza_payments::{CallbackError, Checkout, Opened, PaymentProvider, ProviderError};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::{CommandError, CommandResult, Context, Engine, UseCases, orders};

/// The most background calls to the provider at once. The number is small, to leave most of the provider's rate limit
/// for the calls that a buyer waits for.
const BACKGROUND_CALLS: usize = 8;

#[derive(Clone)]
pub struct Payments {
    engine: Engine,
    clock: Clock,
    log: Log,
    provider: Arc<dyn PaymentProvider>,
    background: Arc<Semaphore>,
}

#[derive(Clone, Debug)]
pub struct StartedPayment {
    pub id: PaymentId,
    pub checkout_url: String,
}

/// A payment that has been stored, and is about to go to the provider.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    checkout: Checkout,
    /// The order's voucher, if it has been renamed. The title in `checkout` may then differ from the title as bought.
    renamed: Option<VoucherId>,
}

impl UseCases {
    pub fn payments(&self) -> &Payments {
        self.shared(|with| Payments {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            log: with.log.clone(),
            provider: with.provider.clone(),
            background: Semaphore::new(BACKGROUND_CALLS).into(),
        })
    }
}

impl Payments {
    pub fn provider_name(&self) -> &'static str {
        self.provider.name()
    }

    /// Starts a payment, and returns the URL of its checkout.
    ///
    /// The payment is recorded before the provider is called, so that no callback can be about an unknown payment. The
    /// provider's reference is recorded before the buyer can pay, so that Plaza can ask about every payment.
    pub async fn start(&self, context: Context, caller: Caller, order_id: OrderId) -> CommandResult<StartedPayment> {
        let payment_id = PaymentId(Uuid::now_v7());
        let provider = self.provider.name();
        let now = crate::now(&self.clock);
        let mode: PaymentMode = self.provider.mode();
        let started = self.engine.run(context, move |work| {
            let order = work.read::<Order>(order_id)?.placed()?;
            let purchase = order.purchase;
            let pay_by = order.deadline();
            // Someone else's order is not found, so that its id reveals nothing.
            if !caller.may_act_for(purchase.user_id) {
                return Err(OrderError::NotFound("order").into());
            }
            order.require_real(mode)?;
            orders::execute(work, order_id, OrderAction::StartPayment { payment_id, provider }, now)?;
            if orders::sale_state(work, order_id, now)? == SaleState::PlaceClosed {
                return Err(OrderError::OrderCancelled.into());
            }
            let voucher = work.read::<Voucher>(purchase.voucher_id)?;
            let title = voucher.terms()?.title.clone();
            let checkout = Checkout { order_id, payment_id, title, price: purchase.price, started_at: now.at, pay_by };
            Ok(Stored { checkout, renamed: voucher.was_renamed().then_some(purchase.voucher_id) })
        });
        let mut started = started.await?;
        let Stored { checkout, renamed } = &mut started.value;
        if let Some(voucher_id) = *renamed {
            checkout.title = orders::title_as_bought(&self.log, order_id, voucher_id).await?;
        }
        let Opened { url, reference } = self.provider.checkout(checkout).await.map_err(|error| match error {
            ProviderError::Refused { .. } => CommandError::Refused {
                refusal: Refusal::Rule { code: "payment_refused", detail: error.to_string() },
                position: started.position,
            },
            outage => outage.into(),
        })?;
        let id = checkout.payment_id;
        if reference.is_some() {
            self.record(
                context.metadata.into(),
                PaymentStatusUpdate { reference, ..PaymentStatusUpdate::new(id, PaymentStatus::Open) },
            )
            .await?;
        }
        Ok(started.map(|_| StartedPayment { id, checkout_url: url }))
    }

    pub async fn read_callback(
        &self,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.provider.callback(headers, body, self.clock.now()).await
    }

    /// Records a payment status from the provider. Money that has arrived pays the order, or is refunded if the order
    /// cannot accept it.
    pub async fn record(&self, context: Context, report: PaymentStatusUpdate) -> CommandResult<OrderId> {
        let provider = self.provider.name();
        let now = crate::now(&self.clock);
        let recorded = self.engine.run(context, move |work| {
            let id =
                OrderId(work.holder(Order::payment_claim(report.payment_id))?.ok_or(OrderError::NotFound("payment"))?);
            let sale = orders::sale_state(work, id, now)?;
            let changes =
                orders::execute(work, id, OrderAction::Report { report: report.clone(), provider, sale }, now)?;
            Ok((id, changes.iter().filter(|change| matches!(change, OrderChange::OrderRefundFailed { .. })).count()))
        });
        Ok(recorded.await?.map(|(id, failed)| {
            metrics::counter!("plaza_refunds_failed_total").increment(failed as u64);
            if failed > 0 {
                tracing::warn!(order = %id, "a refund has failed, and the buyer is still owed");
            }
            id
        }))
    }

    /// Like [`Self::record`], but returns `None` instead of an error if the payment is unknown, as after a restore. An
    /// error would only make the provider send the same payment status again.
    pub async fn record_if_known(
        &self,
        context: Context,
        report: PaymentStatusUpdate,
    ) -> CommandResult<Option<OrderId>> {
        let payment = report.payment_id;
        let has_money = report.status == PaymentStatus::Paid;
        match self.record(context, report).await {
            Err(CommandError::Refused { refusal: Refusal::NotFound(_), position }) => {
                if has_money {
                    metrics::counter!("plaza_payments_unknown_total").increment(1);
                    tracing::error!(%payment, "the provider has money for a payment that the log lacks; refund it there");
                }
                Ok(crate::Committed { value: None, position })
            }
            recorded => Ok(recorded?.map(Some)),
        }
    }
}
