//! Callbacks about payments and refunds. Each is signed, and its content is encrypted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate};
use ring::aead::{Aad, LessSafeKey, Nonce};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::refunds::KnownRefund;
use super::trades::Trade;
use super::{WechatPay, trades};
use crate::{CallbackError, china};

#[derive(Deserialize)]
struct Envelope {
    event_type: String,
    resource: Resource,
}

#[derive(Deserialize)]
struct Resource {
    ciphertext: String,
    nonce: String,
    associated_data: Option<String>,
}

/// The fields that say whose trade a callback is about. Partner mode has those that begin with `sp_` and `sub_`. A
/// callback about a refund names no app.
#[derive(Deserialize)]
struct Owner {
    mchid: Option<String>,
    sp_mchid: Option<String>,
    sub_mchid: Option<String>,
    appid: Option<String>,
    sp_appid: Option<String>,
    attach: Option<String>,
    out_trade_no: String,
}

impl Resource {
    fn decrypt(&self, key: &LessSafeKey) -> Option<Vec<u8>> {
        let nonce = Nonce::try_assume_unique_for_key(self.nonce.as_bytes()).ok()?;
        let associated = Aad::from(self.associated_data.as_deref().unwrap_or_default());
        let mut bytes = BASE64_STANDARD.decode(&self.ciphertext).ok()?;
        key.open_in_place(nonce, associated, &mut bytes).ok().map(|plain| plain.to_vec())
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, CallbackError> {
    serde_json::from_slice(json).map_err(|error| CallbackError::Unreadable(error.to_string()))
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|value| !value.is_empty())
}

impl WechatPay {
    fn is_own(&self, owner: &Owner) -> bool {
        let is_own_app = |app_id: &str| app_id == self.app_id || Some(app_id) == self.mini_app_id.as_deref();
        given(&owner.sp_mchid).or(given(&owner.mchid)) == Some(self.mch_id())
            && given(&owner.sp_appid).or(given(&owner.appid)).is_none_or(is_own_app)
            && !given(&owner.attach).is_some_and(|mark| china::is_mark_of_other_site(mark, self.site))
    }

    /// Reads a callback whose signature has been verified.
    pub(super) fn read_callback(&self, body: &[u8]) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        let Envelope { event_type, resource } = parse(body)?;
        let is_refund = event_type.starts_with("REFUND.");
        if !is_refund && event_type != "TRANSACTION.SUCCESS" {
            return Ok(None);
        }
        let undecryptable = || CallbackError::Unreadable("it cannot be decrypted with the site's APIv3 key".into());
        let content = resource.decrypt(&self.api_v3_key).ok_or_else(undecryptable)?;
        // A callback about a split has the event type of a payment, but it has no trade number.
        if parse::<serde_json::Value>(&content)?.get("out_trade_no").is_none() {
            return Ok(None);
        }
        let owner: Owner = parse(&content)?;
        let Some(payment) = china::payment_of(&owner.out_trade_no).filter(|_| self.is_own(&owner)) else {
            return Ok(None);
        };
        let account = given(&owner.sub_mchid);
        if !is_refund {
            let report = parse::<Trade>(&content)?.report(payment, account);
            return report.map(Some).map_err(|why| CallbackError::Unreadable(why.to_owned()));
        }
        let refund: KnownRefund = parse(&content)?;
        Ok(Some(PaymentStatusUpdate {
            received: refund.amount.total.map(china::fen),
            refunds: Vec::from_iter(refund.report(payment)),
            ..trades::report(payment, account, PaymentStatus::Paid)
        }))
    }
}
