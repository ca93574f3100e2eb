//! Taking payments and making refunds through a payment provider.

mod choice;
mod follow_up;
mod line;
mod matching;
mod splits;

use std::sync::{Arc, Mutex};

use plaza_clock::Clock;
use plaza_domain::order::{Order, OrderAction, OrderChange, OrderError, PaymentStatus, PaymentStatusUpdate, SaleState};
use plaza_domain::time::Time;
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, OrderId, PaymentId, Refusal, VoucherId};
use plaza_eventsourcing::log::Log;
use plaza_identity::Accounts;
use plaza_identity::wechat::Wechat;
use plaza_payments::{Checkout, Method, Opened, Payer, PaymentProvider, Prompt, ProviderError, Providers};
use plaza_scheduling::{Shares, Turn};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use choice::PaymentRequest;

use self::choice::{Choice, choose};
use crate::{CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, orders};

/// How many checkouts one user may be opening at once. The number is small, so that no user can take much of the
/// provider's rate.
const CHECKOUTS_OF_ONE: usize = 4;
const WAITING_OF_ONE: usize = 256;

#[derive(Clone)]
pub struct Payments {
    engine: Engine,
    clock: Clock,
    log: Log,
    providers: Providers,
    accounts: Accounts,
    wechat: Arc<Wechat>,
    buyers: Shares,
    /// See [`Self::backlog_moved_at`].
    backlog_moved_at: Arc<Mutex<Option<Time>>>,
}

#[derive(Clone, Debug)]
pub struct StartedPayment {
    pub id: PaymentId,
    pub provider: &'static str,
    pub method: Method,
    pub prompt: Prompt,
}

/// A payment that has been stored, and is about to go to the provider.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    checkout: Checkout,
    /// The order's voucher, if it has been renamed. The title in `checkout` may then differ from the title as bought.
    renamed: Option<VoucherId>,
    #[serde(default)]
    choice: Choice,
}

impl UseCases {
    pub fn payments(&self) -> &Payments {
        self.shared(|with| Payments {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            log: with.log.clone(),
            providers: with.providers.clone(),
            accounts: with.accounts.clone(),
            wechat: with.wechat.clone(),
            buyers: Shares::new(CHECKOUTS_OF_ONE, WAITING_OF_ONE),
            backlog_moved_at: Arc::default(),
        })
    }
}

impl Payments {
    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    /// Starts a payment, and returns what the buyer must do to make it.
    ///
    /// The payment is recorded before the provider is called, so that no callback can be about an unknown payment. The
    /// provider's reference is recorded before the buyer can pay, so that Plaza can ask about every payment.
    pub async fn start(
        &self,
        context: Context,
        caller: Caller,
        order_id: OrderId,
        request: PaymentRequest,
    ) -> CommandResult<StartedPayment> {
        // The buyer waits before the payment is recorded, so that a request which is sent away leaves no payment behind.
        let mut admitted = None;
        if let Some((choice, rank)) = self.rank(context, caller, order_id, request.clone()).await? {
            admitted = Some((self.admit(context, caller, order_id, &choice, rank, &request).await?, choice));
        }
        let mut started = self.store_payment(context, caller, order_id, request.clone()).await?;
        let Stored { checkout, renamed, choice } = &mut started.value;
        let id = checkout.payment_id;
        // The choice is another one, or the order cannot be paid, only if the request repeats one that succeeded.
        let (_turn, payer) = match admitted {
            Some((admission, first)) if first == *choice => admission,
            _ => self.admit(context, caller, order_id, choice, id.0.as_u128(), &request).await?,
        };
        if let Some(voucher_id) = *renamed {
            checkout.title = orders::title_as_bought(&self.log, order_id, voucher_id).await?;
        }
        let provider = self.chosen(choice)?;
        let opened = provider.checkout(checkout, &payer).await;
        if matches!(opened, Err(ProviderError::Busy)) {
            self.note_wait(context, order_id, line::COME_BACK_AFTER).await?;
        }
        let Opened { prompt, reference } = opened.map_err(|error| match error {
            ProviderError::Refused { .. } => CommandError::Refused {
                refusal: Refusal::Rule { code: "payment_refused", detail: error.to_string() },
                position: started.position,
            },
            ProviderError::Busy => line::still_waiting(),
            outage => outage.into(),
        })?;
        if reference.is_some() {
            let open = PaymentStatusUpdate::new(id, PaymentStatus::Open);
            let open = PaymentStatusUpdate { reference, account: payer.account, ..open };
            self.record(context.metadata.into(), provider.name(), open).await?;
        }
        Ok(started.map(|_| StartedPayment { id, provider: provider.name(), method: payer.method, prompt }))
    }

    /// Waits for the buyer's turn at the provider, and only then spends their code from WeChat.
    async fn admit(
        &self,
        context: Context,
        caller: Caller,
        order_id: OrderId,
        choice: &Choice,
        rank: u128,
        request: &PaymentRequest,
    ) -> Result<(Turn, Payer), CommandError> {
        let turn = self.wait_in_line(context, caller, order_id, self.chosen(choice)?, rank).await?;
        let open_id = self.open_id(caller.id, choice.method, request.wechat_code.as_deref()).await?;
        Ok((turn, Payer { method: choice.method, address: request.address, open_id, account: choice.account.clone() }))
    }

    /// An idempotency record may lack the choice. The payment is then with the site's first provider.
    fn chosen(&self, choice: &Choice) -> Result<&dyn PaymentProvider, CommandError> {
        let named =
            |provider: &&Arc<dyn PaymentProvider>| choice.provider.is_empty() || provider.name() == choice.provider;
        let gone = || CommandError::Unavailable(format!("the provider {} is no longer set up", choice.provider));
        self.providers.all().iter().find(named).map(|provider| &**provider).ok_or_else(gone)
    }

    async fn store_payment(
        &self,
        context: Context,
        caller: Caller,
        order_id: OrderId,
        request: PaymentRequest,
    ) -> CommandResult<Stored> {
        let payment_id = PaymentId(Uuid::now_v7());
        let providers = self.providers.clone();
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let order = work.read::<Order>(order_id)?.placed()?;
            let purchase = order.purchase;
            let pay_by = order.deadline();
            // Someone else's order is not found, so that its id reveals nothing.
            if !caller.may_act_for(purchase.user_id) {
                return Err(OrderError::NotFound("order").into());
            }
            order.require_real(providers.mode())?;
            order.require_pending()?;
            let choice = choose(work, &providers, order_id, &request)?;
            let action = OrderAction::StartPayment {
                payment_id,
                provider: choice.provider.clone(),
                account: choice.account.clone(),
                holder_id: choice.holder_id,
            };
            orders::execute(work, order_id, action, now)?;
            if orders::sale_state(work, order_id, now)? == SaleState::PlaceClosed {
                return Err(OrderError::OrderCancelled.into());
            }
            let voucher = work.read::<Voucher>(purchase.voucher_id)?;
            let title = voucher.terms()?.title.clone();
            let checkout = Checkout { order_id, payment_id, title, price: purchase.price, started_at: now.at, pay_by };
            Ok(Stored { checkout, renamed: voucher.was_renamed().then_some(purchase.voucher_id), choice })
        };
        self.engine.run(context, unit).await
    }

    /// Records a payment status from the provider. Money that has arrived pays the order, or is refunded if the order
    /// cannot accept it.
    pub async fn record(
        &self,
        context: Context,
        provider: &'static str,
        report: PaymentStatusUpdate,
    ) -> CommandResult<OrderId> {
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
        provider: &'static str,
        report: PaymentStatusUpdate,
    ) -> CommandResult<Option<OrderId>> {
        let payment = report.payment_id;
        let has_money = report.status == PaymentStatus::Paid;
        match self.record(context, provider, report).await {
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
