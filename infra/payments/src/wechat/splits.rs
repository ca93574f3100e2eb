//! Profit sharing: moving the commission from a merchant's account to the site's, and back.
//!
//! Each step asks whether its request is known, sends the request if it is not, and asks again. So a step can be
//! repeated at any point, and it fails only if WeChat Pay has refused it and has no record of it.

use chrono::{DateTime, TimeDelta};
use plaza_domain::SplitId;
use plaza_domain::order::{Payment, Split, SplitKind, SplitOutcome};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::WechatPay;
use super::client::Endpoint;
use crate::china::number;
use crate::provider::{found_split, reason};
use crate::{ProviderError, Urgency};

/// WeChat Pay refuses to split a payment in its first minute. The second minute allows for clock differences.
const SETTLED_AFTER: TimeDelta = TimeDelta::minutes(2);
/// A refund may be waiting for the split.
const URGENCY: Urgency = Urgency::Refund;

#[derive(Deserialize)]
struct SharingOrder {
    out_order_no: String,
    /// `FINISHED` says only that every receiver has a result.
    state: String,
    receivers: Option<Vec<Receiver>>,
}

#[derive(Deserialize)]
struct Receiver {
    account: String,
    amount: i64,
    result: String,
    fail_reason: Option<String>,
}

#[derive(Deserialize)]
struct ReturnOrder {
    out_return_no: String,
    amount: i64,
    result: String,
    fail_reason: Option<String>,
}

/// A paid trade in a merchant's own account.
struct Sharing<'a> {
    wechat: &'a WechatPay,
    account: &'a str,
    transaction_id: String,
    is_settled: bool,
}

/// A request that WeChat Pay has refused.
struct Refusal {
    code: String,
    detail: String,
}

fn failed(code: Option<&str>) -> SplitOutcome {
    SplitOutcome::Failed { reason: reason(code) }
}

impl Refusal {
    /// This refusal has no code of its own, so only its words tell it from others.
    fn is_about_receiver(&self) -> bool {
        self.code == "NO_RELATION" || self.detail.contains("关系不存在")
    }

    fn outcome(&self) -> SplitOutcome {
        tracing::warn!(detail = self.detail, "WeChat Pay refused a split");
        failed(Some(if self.is_about_receiver() { "no_relation" } else { &self.code }))
    }
}

impl WechatPay {
    pub(super) async fn make_split(&self, payment: &Payment, split: Split) -> Result<SplitOutcome, ProviderError> {
        let Some(account) = payment.account.as_deref() else { return Ok(failed(Some("not_supported"))) };
        if let SplitKind::Reversal { of } = split.kind {
            return self.reverse(account, split, of).await;
        }
        let Some(sharing) = self.sharing(payment, account).await? else { return Ok(failed(Some("not_paid"))) };
        // The rest is released by a request of its own. If one request did both, a commission that failed could not be
        // tried again.
        match (sharing.collect(split).await?, split.kind) {
            (SplitOutcome::Made { amount }, SplitKind::Final) => Ok(match sharing.release(split.id).await? {
                SplitOutcome::Pending => SplitOutcome::Pending,
                failure @ SplitOutcome::Failed { .. } if amount == 0 => failure,
                // The commission has moved. If the release failed, the rest is released when the freeze ends.
                _ => SplitOutcome::Made { amount },
            }),
            (outcome, _) => Ok(outcome),
        }
    }

    pub(super) async fn made_splits(&self, payment: &Payment, splits: &[Split]) -> Result<Vec<Split>, ProviderError> {
        let Some(account) = payment.account.as_deref() else { return Ok(Vec::new()) };
        let Some(sharing) = self.sharing(payment, account).await? else { return Ok(Vec::new()) };
        let mut made = Vec::new();
        for split in splits {
            let answer = match split.kind {
                SplitKind::Reversal { of } => self.find_reversal(account, split.id, of).await,
                _ => sharing.find(&number(split.id.0), self.mch_id()).await,
            };
            made.extend(found_split(*split, answer)?);
        }
        Ok(made)
    }

    /// Returns `None` if the payment has not been made.
    async fn sharing<'a>(&'a self, payment: &Payment, account: &'a str) -> Result<Option<Sharing<'a>>, ProviderError> {
        let trade = self.find_trade(&number(payment.id.0), Some(account), URGENCY).await?;
        Ok(trade.and_then(|trade| {
            let paid_at = trade.success_time.and_then(|text| DateTime::parse_from_rfc3339(&text).ok());
            let is_settled = paid_at.is_none_or(|at| self.client.clock.now() - at.to_utc() >= SETTLED_AFTER);
            Some(Sharing { wechat: self, account, transaction_id: trade.transaction_id?, is_settled })
        }))
    }

    /// Sends a request, and returns the refusal if there is one.
    async fn request(&self, path: &str, body: &Value) -> Result<Option<Refusal>, ProviderError> {
        let call = self.client.call(Endpoint::Split, URGENCY).await?;
        match call.post::<IgnoredAny>(&format!("profitsharing/{path}"), body).await {
            Err(ProviderError::Refused { code, detail }) => Ok(Some(Refusal { code, detail })),
            answer => answer.map(|_| None),
        }
    }

    async fn add_site_as_receiver(&self, account: &str, name: &str) -> Result<(), ProviderError> {
        let (_, key) = self.client.keys.preferred();
        let body = json!({
            "sub_mchid": account,
            "appid": self.app_id,
            "type": "MERCHANT_ID",
            "account": self.mch_id(),
            "name": key.encrypt(name).map_err(ProviderError::Unavailable)?,
            "relation_type": "SERVICE_PROVIDER",
        });
        if let Some(Refusal { detail, .. }) = self.request("receivers/add", &body).await? {
            tracing::warn!(account, detail, "WeChat Pay did not add the site as the receiver of splits");
        }
        Ok(())
    }

    async fn find_reversal(
        &self,
        account: &str,
        id: SplitId,
        of: SplitId,
    ) -> Result<Option<SplitOutcome>, ProviderError> {
        let path = format!("profitsharing/return-orders/{}", number(id.0));
        let call = self.client.call(Endpoint::Query, URGENCY).await?;
        let found = call.find(&path, &[("sub_mchid", account), ("out_order_no", &number(of.0))]).await?;
        let Some(ReturnOrder { out_return_no, amount, result, fail_reason }) = found else { return Ok(None) };
        match &*result {
            _ if out_return_no != number(id.0) => Err(super::about_another("split")),
            "SUCCESS" => Ok(Some(SplitOutcome::Made { amount })),
            "FAILED" => Ok(Some(failed(fail_reason.as_deref()))),
            _ => Ok(Some(SplitOutcome::Pending)),
        }
    }

    /// WeChat Pay asks that a return order that is still being processed be sent again.
    async fn reverse(&self, account: &str, split: Split, of: SplitId) -> Result<SplitOutcome, ProviderError> {
        let known = self.find_reversal(account, split.id, of).await?;
        if let Some(outcome) = known.filter(|outcome| *outcome != SplitOutcome::Pending) {
            return Ok(outcome);
        }
        let body = json!({
            "sub_mchid": account,
            "out_order_no": number(of.0),
            "out_return_no": number(split.id.0),
            "return_mchid": self.mch_id(),
            "amount": split.amount,
            "description": "退还平台服务费",
        });
        let refusal = self.request("return-orders", &body).await?;
        let known = self.find_reversal(account, split.id, of).await?;
        Ok(known.or_else(|| refusal.map(|refusal| refusal.outcome())).unwrap_or(SplitOutcome::Pending))
    }
}

impl Sharing<'_> {
    /// Returns what has become of the part of a sharing order that goes to `receiver`.
    async fn find(&self, number: &str, receiver: &str) -> Result<Option<SplitOutcome>, ProviderError> {
        let call = self.wechat.client.call(Endpoint::Query, URGENCY).await?;
        let query = [("sub_mchid", self.account), ("transaction_id", &self.transaction_id)];
        let found = call.find(&format!("profitsharing/orders/{number}"), &query).await?;
        let Some(SharingOrder { out_order_no, state, receivers }) = found else { return Ok(None) };
        if out_order_no != number {
            return Err(super::about_another("split"));
        }
        Ok(Some(match receivers.into_iter().flatten().find(|part| part.account == receiver) {
            Some(part) if part.result == "SUCCESS" => SplitOutcome::Made { amount: part.amount },
            Some(part) if part.result == "CLOSED" => failed(part.fail_reason.as_deref()),
            None if state == "FINISHED" => SplitOutcome::Made { amount: 0 },
            _ => SplitOutcome::Pending,
        }))
    }

    /// Returns the outcome of a request of which WeChat Pay has no record.
    fn unrecorded(&self, refusal: Option<Refusal>) -> SplitOutcome {
        refusal.filter(|_| self.is_settled).map_or(SplitOutcome::Pending, |refusal| refusal.outcome())
    }

    /// Moves the amount to the site. It asks even about an amount of 0, because a restored site may have used the id.
    async fn collect(&self, split: Split) -> Result<SplitOutcome, ProviderError> {
        let wechat = self.wechat;
        let number = number(split.id.0);
        match self.find(&number, wechat.mch_id()).await? {
            Some(outcome) => return Ok(outcome),
            None if split.amount == 0 => return Ok(SplitOutcome::Made { amount: 0 }),
            None => {}
        }
        let body = json!({
            "sub_mchid": self.account,
            "appid": wechat.app_id,
            "transaction_id": self.transaction_id,
            "out_order_no": number,
            "receivers": [
                {"type": "MERCHANT_ID", "account": wechat.mch_id(), "amount": split.amount, "description": "平台服务费"},
            ],
            "unfreeze_unsplit": false,
        });
        let mut refusal = wechat.request("orders", &body).await?;
        if let Some(name) =
            wechat.mch_name.as_ref().filter(|_| refusal.as_ref().is_some_and(Refusal::is_about_receiver))
        {
            wechat.add_site_as_receiver(self.account, name).await?;
            refusal = wechat.request("orders", &body).await?;
        }
        Ok(self.find(&number, wechat.mch_id()).await?.unwrap_or_else(|| self.unrecorded(refusal)))
    }

    /// Releases what is still frozen. Under the number of a split, WeChat Pay would report success and release nothing.
    async fn release(&self, id: SplitId) -> Result<SplitOutcome, ProviderError> {
        let number = format!("{}-rest", number(id.0));
        if let Some(outcome) = self.find(&number, self.account).await? {
            return Ok(outcome);
        }
        let body = json!({
            "sub_mchid": self.account,
            "transaction_id": self.transaction_id,
            "out_order_no": number,
            "description": "解冻剩余资金",
        });
        let refusal = self.wechat.request("orders/unfreeze", &body).await?;
        let is_nothing_frozen = refusal.as_ref().is_some_and(|refusal| refusal.code == "NOT_ENOUGH");
        Ok(match self.find(&number, self.account).await? {
            Some(outcome) => outcome,
            None if is_nothing_frozen && self.is_settled => SplitOutcome::Made { amount: 0 },
            None => self.unrecorded(refusal),
        })
    }
}
