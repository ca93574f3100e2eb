//! Refunds. WeChat Pay first accepts a refund, and tells its result later.

use plaza_domain::PaymentId;
use plaza_domain::order::{Payment, PaymentStatus, PaymentStatusUpdate, Refund, RefundStatus, RefundStatusUpdate};
use serde::Deserialize;
use serde_json::json;

use super::client::Endpoint;
use super::{WechatPay, trades};
use crate::china::number;
use crate::provider::{reason, refund_id};
use crate::{ProviderError, Urgency};

/// A refund, as an answer or a callback describes it.
#[derive(Deserialize)]
pub(super) struct KnownRefund {
    pub out_trade_no: String,
    out_refund_no: String,
    #[serde(alias = "refund_status")]
    status: String,
    pub amount: Amount,
}

#[derive(Deserialize)]
pub(super) struct Amount {
    /// The amount of the payment.
    pub total: Option<i64>,
    refund: i64,
}

/// Whether Plaza can ask about a refund with this number. It keeps only a refund's id, and makes the number from that.
pub(super) fn can_be_followed(payment: PaymentId, refund_number: &str) -> bool {
    number(refund_id(payment, refund_number).0) == refund_number
}

impl KnownRefund {
    /// Returns `None` for an unfinished refund that Plaza could never ask about.
    pub fn report(&self, payment: PaymentId) -> Option<RefundStatusUpdate> {
        let status = match &*self.status {
            "SUCCESS" => RefundStatus::Confirmed,
            "CLOSED" => RefundStatus::Failed,
            // The money has left the merchant, and a person can still send it on. A second refund could pay twice.
            "ABNORMAL" => {
                let (trade, refund) = (&self.out_trade_no, &self.out_refund_no);
                tracing::warn!(trade, refund, "a refund did not reach the buyer, and must be handled at WeChat Pay");
                RefundStatus::Requested
            }
            _ => RefundStatus::Requested,
        };
        let id = refund_id(payment, &self.out_refund_no);
        let reason = reason(Some(&*self.status).filter(|_| status == RefundStatus::Failed));
        let is_reported = status != RefundStatus::Requested || can_be_followed(payment, &self.out_refund_no);
        is_reported.then_some(RefundStatusUpdate { id, amount: self.amount.refund, status, reason })
    }

    fn require(self, refund: Refund) -> Result<Self, ProviderError> {
        let is_asked = self.out_refund_no == number(refund.id.0) && self.out_trade_no == number(refund.payment_id.0);
        if is_asked { Ok(self) } else { Err(super::about_another("refund")) }
    }
}

impl WechatPay {
    pub(super) async fn find_refund(
        &self,
        payment: &Payment,
        refund: Refund,
        urgency: Urgency,
    ) -> Result<Option<RefundStatusUpdate>, ProviderError> {
        let path = format!("refund/domestic/refunds/{}", number(refund.id.0));
        let query = Vec::from_iter(payment.account.as_deref().map(|account| ("sub_mchid", account)));
        let found = self.client.call(Endpoint::Query, urgency).await?.find::<KnownRefund>(&path, &query).await?;
        Ok(found.map(|known| known.require(refund)).transpose()?.and_then(|known| known.report(payment.id)))
    }

    /// Asks first whether the refund exists, so that a refund that WeChat Pay has closed is never requested again.
    pub(super) async fn make_refund(
        &self,
        payment: &Payment,
        refund: Refund,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let known = match self.find_refund(payment, refund, Urgency::Refund).await? {
            None => self.request_refund(payment, refund).await?,
            known => known,
        };
        let paid = trades::report(payment.id, payment.account.as_deref(), PaymentStatus::Paid);
        Ok(PaymentStatusUpdate { refunds: Vec::from_iter(known), ..paid })
    }

    async fn request_refund(
        &self,
        payment: &Payment,
        refund: Refund,
    ) -> Result<Option<RefundStatusUpdate>, ProviderError> {
        let unpaid = || ProviderError::Refused { code: "not_paid".into(), detail: "the payment is not paid".into() };
        let total = payment.received.ok_or_else(unpaid)?.amount;
        let mut body = json!({
            "out_trade_no": number(payment.id.0),
            "out_refund_no": number(refund.id.0),
            "notify_url": self.notify_url,
            "amount": {"refund": refund.money.amount, "total": total, "currency": "CNY"},
        });
        if let Some(account) = &payment.account {
            body["sub_mchid"] = json!(account);
        }
        let call = self.client.call(Endpoint::Refund, Urgency::Refund).await?;
        match call.post::<KnownRefund>("refund/domestic/refunds", &body).await {
            Ok(made) => Ok(made.require(refund)?.report(payment.id)),
            // An earlier request whose answer was lost may have made the refund in the meantime.
            Err(ProviderError::Refused { code, detail }) => {
                let known = self.find_refund(payment, refund, Urgency::Refund).await?;
                Ok(known.or_else(|| {
                    tracing::warn!(refund = %refund.id, detail, "WeChat Pay refused a refund");
                    let (amount, reason) = (refund.money.amount, reason(Some(&code)));
                    Some(RefundStatusUpdate { id: refund.id, amount, status: RefundStatus::Failed, reason })
                }))
            }
            Err(error) => Err(error),
        }
    }
}
