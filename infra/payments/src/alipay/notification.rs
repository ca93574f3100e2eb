//! Verifies and reads the forms that Alipay posts when a trade has changed.

use std::collections::BTreeMap;

use percent_encoding::percent_decode;
use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate};

use super::{Alipay, splits, trades};
use crate::keys::PublicKey;
use crate::{CallbackError, ProviderError, Urgency, china};

/// The fields stay bytes, because Alipay signs them in the notification's own charset, which may be GBK. The fields
/// that Plaza reads are ASCII.
struct Form(BTreeMap<Vec<u8>, Vec<u8>>);

impl Form {
    fn parse(body: &[u8]) -> Result<Self, CallbackError> {
        let body = Vec::from_iter(body.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
        let mut fields = BTreeMap::new();
        for pair in body.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
            let mut parts = pair.splitn(2, |byte| *byte == b'=').map(|part| Vec::from_iter(percent_decode(part)));
            let name = parts.next().unwrap_or_default();
            if fields.insert(name, parts.next().unwrap_or_default()).is_some() {
                return Err(CallbackError::Forged("a field appears twice"));
            }
        }
        Ok(Self(fields))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name.as_bytes()).and_then(|value| str::from_utf8(value).ok()).filter(|value| !value.is_empty())
    }

    fn required(&self, name: &str) -> Result<&str, CallbackError> {
        self.get(name).ok_or_else(|| unreadable(name))
    }

    fn fen(&self, name: &str) -> Result<i64, CallbackError> {
        china::parse_yuan(self.required(name)?).filter(|fen| *fen >= 0).ok_or_else(|| unreadable(name))
    }

    /// Most notifications leave `sign_type` out of what they sign, and some do not.
    fn verify(&self, key: &PublicKey) -> Result<(), CallbackError> {
        let signature = self.get("sign").ok_or(CallbackError::Forged("the signature is missing"))?;
        let verifies_without = |left_out: &[&[u8]]| {
            let signed = self.0.iter().filter(|(name, _)| !left_out.contains(&name.as_slice()));
            let pairs = Vec::from_iter(signed.map(|(name, value)| [name.as_slice(), value].join(&b'=')));
            key.verifies(&pairs.join(&b'&'), signature)
        };
        let is_signed = verifies_without(&[b"sign", b"sign_type"]) || verifies_without(&[b"sign"]);
        is_signed.then_some(()).ok_or(CallbackError::Forged("the signature is wrong"))
    }
}

fn unreadable(field: &str) -> CallbackError {
    CallbackError::Unreadable(format!("it has no valid {field}"))
}

impl Alipay {
    pub(super) async fn read_notification(&self, body: &[u8]) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        let form = Form::parse(body)?;
        form.verify(&self.client.trust.alipay_key)?;
        let is_for_site = form.get("notify_type") == Some("trade_status_sync")
            && form.get("app_id") == Some(&self.client.app_id)
            && !form.get("body").is_some_and(|mark| china::is_mark_of_other_site(mark, self.site));
        let Some(payment) = form.get("out_trade_no").and_then(china::payment_of).filter(|_| is_for_site) else {
            return Ok(None);
        };
        let status = trades::status_of(form.required("trade_status")?).ok_or_else(|| unreadable("trade_status"))?;
        let mut report = PaymentStatusUpdate::new(payment, status);
        report.account = Some(form.required("seller_id")?.to_owned()).filter(|seller| *seller != self.seller_id);

        // `refund_fee` is the sum of all refunds so far, so the amount of the one that is meant must be asked for.
        let has_refunds = form.get("refund_fee").is_some() && form.fen("refund_fee")? > 0;
        // A whole refund that was made without a number of its own has the trade's.
        let number = form.get("out_biz_no").or(form.get("out_trade_no").filter(|_| status == PaymentStatus::Closed));
        if let Some(number) = number.filter(|number| has_refunds && !splits::is_split_number(number)) {
            let seller = self.seller(report.account.as_deref(), Urgency::Awaited).await;
            let made = seller.map_err(CallbackError::Provider)?.made_refund(payment, number).await;
            // Alipay's inquiry lags behind its notification, which it repeats after an error.
            let lagging = ProviderError::Unavailable("Alipay does not show the notified refund yet".to_owned());
            report.refunds.push(made.and_then(|made| made.ok_or(lagging)).map_err(CallbackError::Provider)?);
            report.status = PaymentStatus::Paid;
        }
        if report.status == PaymentStatus::Paid {
            report.received = Some(china::fen(form.fen("total_amount")?));
        }
        Ok(Some(report))
    }
}
