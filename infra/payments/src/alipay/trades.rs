//! Asks about a payment, which Alipay calls a trade, and closes it.

use chrono::TimeDelta;
use plaza_domain::PaymentId;
use plaza_domain::order::{Payment, PaymentStatus, PaymentStatusUpdate};
use serde_json::json;

use super::answer::{Answer, unreadable};
use super::client::Seller;
use super::{Alipay, checkout};
use crate::{ProviderError, Urgency, china};

/// How far Alipay's clock may lag behind the site's.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(5);

/// Alipay also says `TRADE_CLOSED` of a trade that was paid and then wholly refunded.
pub(super) fn status_of(trade_status: &str) -> Option<PaymentStatus> {
    match trade_status {
        "WAIT_BUYER_PAY" => Some(PaymentStatus::Open),
        "TRADE_CLOSED" => Some(PaymentStatus::Closed),
        "TRADE_SUCCESS" | "TRADE_FINISHED" => Some(PaymentStatus::Paid),
        _ => None,
    }
}

impl Seller<'_> {
    /// Returns `None` if the buyer has not got far enough for Alipay to create the trade.
    pub async fn trade(&self, payment: PaymentId) -> Result<Option<Answer>, ProviderError> {
        let number = china::number(payment);
        match self.call("alipay.trade.query", json!({"out_trade_no": number})).await {
            Ok(trade) if trade.text("out_trade_no") == Some(&number) => Ok(Some(trade)),
            Ok(_) => Err(unreadable("out_trade_no")),
            Err(ProviderError::Refused { code, .. }) if code == "trade_not_exist" => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Alipay {
    pub(super) async fn payment_status(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let seller = self.seller(payment.account.as_deref(), urgency).await?;
        let report = |status| PaymentStatusUpdate {
            account: payment.account.clone(),
            ..PaymentStatusUpdate::new(payment.id, status)
        };
        // The time is read first, because the buyer could still pay while the answer is on its way.
        let has_expired = self.clock.now() >= checkout::expiry(payment.started_at, payment.pay_by) + CLOCK_MARGIN;
        let mut trade = seller.trade(payment.id).await?;
        if close && trade.as_ref().is_some_and(|trade| trade.text("trade_status") == Some("WAIT_BUYER_PAY")) {
            match seller.call("alipay.trade.close", json!({"out_trade_no": china::number(payment.id)})).await {
                Ok(_) => return Ok(report(PaymentStatus::Closed)),
                // The buyer paid before the trade could be closed, or it has expired.
                Err(ProviderError::Refused { .. }) => trade = seller.trade(payment.id).await?,
                Err(error) => return Err(error),
            }
        }
        // A trade that does not exist cannot be closed, and its address stays payable until it expires.
        let Some(trade) = trade else {
            return Ok(report(if has_expired { PaymentStatus::Closed } else { PaymentStatus::Open }));
        };
        let status = status_of(trade.required("trade_status")?).ok_or_else(|| unreadable("trade_status"))?;
        // A trade that was paid and wholly refunded without the site's knowledge stays closed. To report it as paid
        // would give the voucher away, because Alipay does not list a trade's refunds.
        if status != PaymentStatus::Paid && payment.received.is_none() {
            return Ok(report(status));
        }
        let mut report = report(PaymentStatus::Paid);
        report.received = Some(china::fen(trade.fen("total_amount")?));
        for refund in &payment.open_refunds {
            report.refunds.extend(seller.made_refund(payment.id, &china::number(refund.id)).await?);
        }
        Ok(report)
    }
}
