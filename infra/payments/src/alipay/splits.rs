//! Moves the site's commission out of a payment to a merchant's account, and back. Alipay calls that a royalty.

use plaza_domain::PaymentId;
use plaza_domain::order::{Payment, Split, SplitKind, SplitOutcome};
use serde_json::{Value, json};
use uuid::Uuid;

use super::Alipay;
use super::answer::{Answer, unreadable};
use super::client::Seller;
use super::refunds::Attempt;
use crate::provider::{found_split, reason};
use crate::{ProviderError, Urgency, china};

/// A reversal is a refund to Alipay, so its number must show that the buyer got nothing.
const NUMBER_PREFIX: &str = "split_";

pub(super) fn is_split_number(number: &str) -> bool {
    number.starts_with(NUMBER_PREFIX)
}

fn number_of(split: Split) -> String {
    format!("{NUMBER_PREFIX}{}", china::number(split.id))
}

impl Seller<'_> {
    /// A split names its trade only by Alipay's own number, which Plaza does not store.
    async fn trade_no(&self, payment: PaymentId) -> Result<String, ProviderError> {
        Ok(self.trade(payment).await?.ok_or_else(|| unreadable("trade"))?.required("trade_no")?.to_owned())
    }

    /// Returns what has become of the split or the reversal with this number, if Alipay has a record of it.
    async fn recorded_split(&self, trade_no: &str, number: &str) -> Result<Option<SplitOutcome>, ProviderError> {
        let content = json!({"trade_no": trade_no, "out_request_no": number});
        let record = match self.call("alipay.trade.order.settle.query", content).await {
            Err(ProviderError::Refused { .. }) => return Ok(None),
            record => record?,
        };
        // The site is the only receiver, so there is at most one entry.
        let Some(entry) = record.0["royalty_detail_list"].get(0).cloned().map(Answer) else { return Ok(None) };
        Ok(Some(match entry.required("state")? {
            "SUCCESS" => SplitOutcome::Made { amount: entry.fen("amount")? },
            "FAIL" => SplitOutcome::Failed { reason: reason(Some(&entry.error_code("error_code"))) },
            _ => SplitOutcome::Pending,
        }))
    }

    /// Releases all that is still frozen to the merchant.
    async fn release(&self, trade_no: &str, number: &str) -> Result<SplitOutcome, ProviderError> {
        let content = json!({
            "trade_no": trade_no,
            "out_request_no": format!("{number}_release"),
            "extend_params": {"royalty_finish": "true"},
        });
        match self.call("alipay.trade.order.settle", content).await {
            Err(ProviderError::Refused { code, .. }) if code != "already_finish_alloc" && !is_repeat(&code) => {
                Ok(SplitOutcome::Failed { reason: reason(Some(&code)) })
            }
            Ok(_) | Err(ProviderError::Refused { .. }) => Ok(SplitOutcome::Made { amount: 0 }),
            Err(error) => Err(error),
        }
    }
}

/// Whether a refusal says that Alipay has already seen the request's number.
fn is_repeat(code: &str) -> bool {
    matches!(code, "discordant_repeat_request" | "dup_out_request_no")
}

impl Alipay {
    pub(super) async fn make_split(&self, payment: &Payment, split: Split) -> Result<SplitOutcome, ProviderError> {
        let seller = self.seller(payment.account.as_deref(), Urgency::Refund).await?;
        let trade_no = &seller.trade_no(payment.id).await?;
        let number = number_of(split);
        if matches!(split.kind, SplitKind::Reversal { .. }) {
            return self.reverse(&seller, payment.id, trade_no, &number, split.amount).await;
        }
        // A restored site can ask for another amount or kind under a number that it has used before.
        let outcome = match seller.recorded_split(trade_no, &number).await? {
            Some(recorded) => recorded,
            None if split.amount == 0 => return seller.release(trade_no, &number).await,
            None => return self.collect(&seller, trade_no, &number, split).await,
        };
        if split.kind == SplitKind::Final && matches!(outcome, SplitOutcome::Made { .. }) {
            // If Alipay refuses this, it still releases the money when the freeze ends.
            seller.release(trade_no, &number).await?;
        }
        Ok(outcome)
    }

    pub(super) async fn made_splits(&self, payment: &Payment, splits: &[Split]) -> Result<Vec<Split>, ProviderError> {
        let seller = self.seller(payment.account.as_deref(), Urgency::Refund).await?;
        let trade_no = seller.trade_no(payment.id).await?;
        let mut made = Vec::new();
        for split in splits {
            made.extend(found_split(*split, seller.recorded_split(&trade_no, &number_of(*split)).await)?);
        }
        Ok(made)
    }

    /// Sends a synchronous split, which Alipay makes wholly or not at all.
    async fn collect(
        &self,
        seller: &Seller<'_>,
        trade_no: &str,
        number: &str,
        split: Split,
    ) -> Result<SplitOutcome, ProviderError> {
        let content = json!({
            "trade_no": trade_no,
            "out_request_no": number,
            "royalty_parameters": [{
                "royalty_type": "transfer",
                "trans_in_type": "userId",
                "trans_in": self.seller_id,
                "amount": china::fen(split.amount).decimal(),
                "royalty_scene": "平台服务费",
            }],
            "extend_params": {"royalty_finish": (split.kind == SplitKind::Final).to_string()},
        });
        let settle = || seller.call("alipay.trade.order.settle", content.clone());
        let mut answer = settle().await;
        if matches!(&answer, Err(ProviderError::Refused { code, .. }) if code == "royalty_receiver_invalid") {
            answer = match seller.call("alipay.trade.royalty.relation.bind", self.relation()).await {
                Ok(_) => settle().await,
                refusal => refusal,
            };
        }
        match answer {
            Ok(_) => Ok(SplitOutcome::Made { amount: split.amount }),
            // An earlier request whose answer was lost may have been carried out in the meantime.
            Err(ProviderError::Refused { code, detail }) => match seller.recorded_split(trade_no, number).await? {
                Some(_) => Ok(SplitOutcome::Pending),
                None if is_repeat(&code) => Err(ProviderError::Refused { code, detail }),
                None => Ok(SplitOutcome::Failed { reason: reason(Some(&code)) }),
            },
            Err(error) => Err(error),
        }
    }

    /// Returns the request that adds the site to those who may receive a merchant's splits.
    fn relation(&self) -> Value {
        json!({
            "out_request_no": china::number(Uuid::new_v4()),
            "receiver_list": [{"type": "userId", "account": self.seller_id}],
        })
    }

    /// A reversal is a refund of nothing to the buyer, which takes an amount back from the split's receiver.
    async fn reverse(
        &self,
        seller: &Seller<'_>,
        payment: PaymentId,
        trade_no: &str,
        number: &str,
        amount: i64,
    ) -> Result<SplitOutcome, ProviderError> {
        let content = json!({
            "out_request_no": number,
            "refund_amount": "0.00",
            "refund_royalty_parameters": [{
                "royalty_type": "transfer",
                "trans_out_type": "userId",
                "trans_out": self.seller_id,
                "amount": china::fen(amount).decimal(),
            }],
        });
        let refusal = match self.attempt_refund(seller, payment, content).await? {
            Attempt::Made => return Ok(SplitOutcome::Made { amount }),
            Attempt::Refused(reason) => Some(reason),
            Attempt::Unclear => None,
        };
        if let Some(recorded) = seller.recorded_split(trade_no, number).await? {
            return Ok(recorded);
        }
        Ok(match seller.made_refund(payment, number).await? {
            Some(_) => SplitOutcome::Made { amount },
            None if refusal.is_some() => SplitOutcome::Failed { reason: refusal },
            None => SplitOutcome::Pending,
        })
    }
}
