//! Refunds. Alipay makes one during the call, and at most once for each number.

use std::sync::PoisonError;

use chrono::TimeDelta;
use plaza_domain::PaymentId;
use plaza_domain::order::{Payment, PaymentStatus, PaymentStatusUpdate, Refund, RefundStatus, RefundStatusUpdate};
use serde_json::{Value, json};

use super::Alipay;
use super::answer::unreadable;
use super::client::Seller;
use crate::provider::refund_id;
use crate::{ProviderError, Urgency, china};

/// Alipay requires this pause between the refunds of one trade.
const BETWEEN_REFUNDS: TimeDelta = TimeDelta::seconds(3);

/// What the answer to a refund says.
pub(super) enum Attempt {
    Made,
    /// Alipay refused for this reason. An earlier request with the same number may still have been carried out.
    Refused(String),
    /// No money moved during this call, or Alipay has seen the number with another amount.
    Unclear,
}

/// Returns the reason for the log if a refusal is known to leave the money where it was. An order does not retry a
/// refund that failed for its amount, or because the trade was already refunded.
fn final_reason(code: &str) -> Option<&str> {
    match code {
        "trade_has_close" => Some("already_refunded"),
        "reason_trade_refund_fee_err" | "refund_amt_not_equal_total" | "refund_fee_error" => Some("amount_too_large"),
        "alloc_amount_validate_error"
        | "buyer_enable_status_forbid"
        | "buyer_error"
        | "buyer_not_exist"
        | "customer_validate_error"
        | "invalid_parameter"
        | "not_allow_partial_refund"
        | "online_trade_voucher_not_allow_refund"
        | "reason_trade_been_freezen"
        | "reason_trade_status_invalid"
        | "refund_account_not_exist"
        | "refund_royalty_payee_account_not_exist"
        | "refundalloc_unauth_limit"
        | "seller_balance_not_enough"
        | "trade_has_finished"
        | "trade_not_allow_refund"
        | "trade_not_exist"
        | "trade_settle_error"
        | "trade_status_error"
        | "user_not_match_err" => Some(code),
        _ => None,
    }
}

impl Seller<'_> {
    /// Returns the refund with this number, if Alipay has made it. Alipay does not tell a refund that has failed from
    /// one that it is still making.
    pub async fn made_refund(
        &self,
        payment: PaymentId,
        number: &str,
    ) -> Result<Option<RefundStatusUpdate>, ProviderError> {
        let content = json!({"out_trade_no": china::number(payment), "out_request_no": number});
        let refund = match self.call("alipay.trade.fastpay.refund.query", content).await {
            Err(ProviderError::Refused { code, .. }) if code == "trade_not_exist" => return Ok(None),
            refund => refund?,
        };
        if refund.text("refund_status") != Some("REFUND_SUCCESS") {
            return Ok(None);
        }
        if refund.text("out_request_no").is_some_and(|answered| answered != number) {
            return Err(unreadable("out_request_no"));
        }
        let amount = refund.fen("refund_amount")?;
        Ok(Some(RefundStatusUpdate {
            id: refund_id(payment, number),
            amount,
            status: RefundStatus::Confirmed,
            reason: None,
        }))
    }
}

impl Alipay {
    /// An unclear outcome is an error, so that the refund is sent again under the same number.
    pub(super) async fn make_refund(
        &self,
        payment: &Payment,
        refund: Refund,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let seller = self.seller(payment.account.as_deref(), Urgency::Refund).await?;
        let number = china::number(refund.id);
        let content = json!({
            "out_request_no": number,
            "refund_amount": refund.money.decimal(),
            // The bill may show this in place of the trade's own mark.
            "refund_reason": china::site_mark(self.site),
        });
        let update = |status, reason| RefundStatusUpdate { id: refund.id, amount: refund.money.amount, status, reason };
        let outcome = match self.attempt_refund(&seller, payment.id, content).await? {
            Attempt::Made => update(RefundStatus::Confirmed, None),
            attempt => match (seller.made_refund(payment.id, &number).await?, attempt) {
                (Some(made), _) => made,
                (None, Attempt::Refused(reason)) => update(RefundStatus::Failed, Some(reason)),
                (None, _) => return Err(ProviderError::Unavailable("Alipay has not confirmed the refund".to_owned())),
            },
        };
        Ok(PaymentStatusUpdate {
            account: payment.account.clone(),
            received: payment.received,
            refunds: vec![outcome],
            ..PaymentStatusUpdate::new(payment.id, PaymentStatus::Paid)
        })
    }

    /// Sends a refund, or the reversal of a split, unless this node has sent one for the same trade a moment ago.
    pub(super) async fn attempt_refund(
        &self,
        seller: &Seller<'_>,
        payment: PaymentId,
        mut content: Value,
    ) -> Result<Attempt, ProviderError> {
        let last_refunds = || self.last_refunds.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let now = self.clock.now();
            let mut recent = last_refunds();
            recent.retain(|_, at| now < *at + BETWEEN_REFUNDS);
            if recent.contains_key(&payment) {
                return Err(ProviderError::Busy);
            }
            recent.insert(payment, now);
        }
        content["out_trade_no"] = json!(china::number(payment));
        let answer = seller.call("alipay.trade.refund", content).await;
        // The pause starts again, because the call may have waited for its turn.
        last_refunds().insert(payment, self.clock.now());
        match answer {
            Ok(answer) if answer.text("fund_change") == Some("Y") => Ok(Attempt::Made),
            Ok(_) => Ok(Attempt::Unclear),
            Err(ProviderError::Refused { code, .. }) if code == "discordant_repeat_request" => Ok(Attempt::Unclear),
            Err(ProviderError::Refused { code, detail }) => match final_reason(&code) {
                Some(reason) => Ok(Attempt::Refused(reason.to_owned())),
                None => Err(ProviderError::Refused { code, detail }),
            },
            Err(error) => Err(error),
        }
    }
}
