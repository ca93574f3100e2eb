//! The parts of Stripe's objects that Plaza reads, and what they mean.

use std::collections::HashMap;

use plaza_domain::order::{
    DisputeStatus, DisputeStatusUpdate, PaymentStatus, PaymentStatusUpdate, RefundStatus, RefundStatusUpdate,
};
use plaza_domain::{Money, PaymentId};
use serde::Deserialize;
use serde_json::Value;

use super::amounts::from_stripe;
use crate::ProviderError;
use crate::provider::{dispute_id, reason, refund_id};

const SITE: &str = "plaza_site";
const PAYMENT: &str = "plaza_payment";
const REFUND: &str = "plaza_refund";

type Metadata = Option<HashMap<String, String>>;

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    pub has_more: bool,
}

#[derive(Deserialize)]
pub(super) struct Event {
    pub id: String,
    pub r#type: String,
    pub livemode: bool,
    pub data: Value,
}

#[derive(Deserialize)]
pub(super) struct Session {
    pub id: String,
    pub url: Option<String>,
    status: Option<String>,
    payment_status: String,
    amount_total: Option<i64>,
    currency: Option<String>,
    /// The payment intent's id, or the whole object if it was expanded.
    #[serde(default)]
    payment_intent: Value,
    metadata: Metadata,
}

#[derive(Deserialize)]
pub(super) struct Refund {
    pub id: String,
    amount: i64,
    currency: String,
    status: Option<String>,
    failure_reason: Option<String>,
    metadata: Metadata,
}

#[derive(Deserialize)]
pub(super) struct Dispute {
    id: String,
    amount: i64,
    currency: String,
    status: String,
    #[serde(default)]
    balance_transactions: Vec<Value>,
}

fn inexact(id: &str) -> ProviderError {
    ProviderError::Refused {
        code: "amount".into(),
        detail: format!("{id} has an amount that Plaza cannot keep exactly"),
    }
}

impl Session {
    pub fn is_open(&self) -> bool {
        self.status.as_deref() == Some("open")
    }

    pub fn intent(&self) -> Option<&str> {
        self.payment_intent.as_str().or(self.payment_intent["id"].as_str())
    }

    /// Returns Plaza's id for the session's payment. `None` if another site or program created the session in the same
    /// Stripe account.
    pub fn payment_of(&self, site: &str) -> Option<PaymentId> {
        let metadata = self.metadata.as_ref().filter(|metadata| metadata.get(SITE).is_some_and(|own| own == site))?;
        metadata.get(PAYMENT)?.parse().ok().map(PaymentId)
    }

    pub fn report(&self, payment_id: PaymentId) -> Result<PaymentStatusUpdate, ProviderError> {
        // A session does not show that a delayed payment has failed. Its payment intent does.
        let has_failed = matches!(self.payment_intent["status"].as_str(), Some("requires_payment_method" | "canceled"));
        let status = match (self.status.as_deref(), &*self.payment_status) {
            (_, "paid") => PaymentStatus::Paid,
            (Some("complete"), "unpaid") if !has_failed => PaymentStatus::Processing,
            (Some("complete" | "expired"), _) => PaymentStatus::Closed,
            _ => PaymentStatus::Open,
        };
        let money = || from_stripe(self.amount_total?, self.currency.as_ref()?);
        let received = (status == PaymentStatus::Paid).then(|| money().ok_or_else(|| inexact(&self.id))).transpose()?;
        Ok(PaymentStatusUpdate {
            reference: Some(self.id.clone()),
            received,
            ..PaymentStatusUpdate::new(payment_id, status)
        })
    }
}

impl Refund {
    pub fn report(&self, payment: PaymentId) -> Result<RefundStatusUpdate, ProviderError> {
        let named = self.metadata.as_ref().and_then(|metadata| metadata.get(REFUND)).unwrap_or(&self.id);
        let status = match self.status.as_deref() {
            Some("succeeded") => RefundStatus::Confirmed,
            Some("failed" | "canceled") => RefundStatus::Failed,
            _ => RefundStatus::Requested,
        };
        let amount = from_stripe(self.amount, &self.currency).ok_or_else(|| inexact(&self.id))?.amount;
        let was_cancelled = self.status.as_deref() == Some("canceled");
        Ok(RefundStatusUpdate {
            id: refund_id(payment, named),
            amount,
            status,
            reason: reason(self.failure_reason.as_deref().or(was_cancelled.then_some("merchant_request"))),
        })
    }
}

impl Dispute {
    /// If the disputed amount cannot be expressed exactly in the payment's currency, the whole payment counts as
    /// disputed.
    pub fn report(&self, payment: PaymentId, received: Money) -> DisputeStatusUpdate {
        let status = match self.status.as_str() {
            "warning_needs_response" | "warning_under_review" => DisputeStatus::Inquiry,
            "warning_closed" => DisputeStatus::Dropped,
            // Stripe prevents a dispute either by blocking it, or by returning the money.
            "prevented" if self.balance_transactions.is_empty() => DisputeStatus::Dropped,
            "prevented" | "lost" => DisputeStatus::Lost,
            "won" => DisputeStatus::Won,
            _ => DisputeStatus::Open,
        };
        let money = from_stripe(self.amount, &self.currency).filter(|money| money.currency == received.currency);
        DisputeStatusUpdate { id: dispute_id(payment, &self.id), amount: money.unwrap_or(received).amount, status }
    }
}
