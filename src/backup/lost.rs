//! The payments, redemptions, refunds and dealings with merchants that a site has and a backup lacks.

use std::fmt;

use chrono::{DateTime, Utc};
use plaza_domain::{Currency, Money};
use plaza_eventsourcing::postgres::Transaction;
use plaza_eventsourcing::{Result, Timed};
use serde::Serialize;

/// Selects the events that move money. The columns are the fields of [`Loss`], and the position and commit id, which
/// together identify an event even across a restore.
const MONEY_EVENTS: &str = "
    SELECT position, commit_id, event_type, recorded_at AS at, aggregate_id AS order_id, payload->>'user_id' AS user_id,
           payload->>'place_id' AS place_id, payload->'split'->>'kind' AS split_kind,
           coalesce(payload->'refund'->>'payment_id', payload->'split'->>'payment_id', payload->>'payment_id') AS payment_id,
           coalesce(payload->'refund'->>'currency', payload->>'currency') AS currency,
           substring(coalesce(payload->'refund'->>'amount', payload->'split'->>'amount', payload->>'value', payload->>'amount')
                     FROM '^[0-9]{1,18}$')::bigint AS amount
    FROM events_of_type('order') WHERE event_type IN ('OrderPaid', 'OrderRedeemed', 'OrderRefundConfirmed', 'OrderSplitMade')";

/// Selects the events that record a transfer or change a merchant's terms. No provider knows of these.
const SETTLEMENT_EVENTS: &str = "
    SELECT position, commit_id, recorded_at AS at, payload::text AS event FROM events_of_type('transfer') UNION ALL
    SELECT position, commit_id, recorded_at, payload::text FROM events_of_type('merchant_terms')";

/// One lost payment, redemption, refund or split. An optional field may be missing because the event is damaged.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Loss {
    #[serde(skip)]
    event_type: String,
    pub order_id: String,
    pub at: DateTime<Utc>,
    pub amount: Option<i64>,
    pub currency: Option<String>,
    pub user_id: Option<String>,
    pub place_id: Option<String>,
    pub payment_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_kind: Option<String>,
}

/// One lost transfer, commission or merchant's account, which finance must enter again.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct LostSettlement {
    pub at: DateTime<Utc>,
    /// The event's JSON, as it was stored.
    pub event: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Lost {
    pub paid_orders: Vec<Loss>,
    pub redemptions: Vec<Loss>,
    pub refunds: Vec<Loss>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Loss>,
    pub settlement: Vec<LostSettlement>,
}

impl Lost {
    /// Returns the losses after a position. The list is complete if the backup is an earlier state of the same log.
    pub(super) async fn after(transaction: &mut Transaction, position: i64) -> Result<Self> {
        Self::select(transaction, [MONEY_EVENTS, SETTLEMENT_EVENTS], &format!("position > {position}")).await
    }

    /// Copies the log's money events to a temporary table, before the log is replaced.
    pub(super) async fn note(transaction: &mut Transaction) -> Result<()> {
        transaction.run(&format!("CREATE TEMPORARY TABLE replaced ON COMMIT DROP AS {MONEY_EVENTS}")).await?;
        transaction
            .run(&format!("CREATE TEMPORARY TABLE replaced_settlement ON COMMIT DROP AS {SETTLEMENT_EVENTS}"))
            .await
    }

    /// Returns the events that [`Self::note`] copied and that the log no longer has.
    pub(super) async fn since_noted(transaction: &mut Transaction) -> Result<Self> {
        let is_lost = "NOT EXISTS (SELECT FROM event_at(old.position) WHERE commit_id = old.commit_id)";
        Self::select(transaction, ["TABLE replaced", "TABLE replaced_settlement"], is_lost).await
    }

    async fn select(transaction: &mut Transaction, events: [&str; 2], is_lost: &str) -> Result<Self> {
        let [of_orders, of_settlement] =
            events.map(|it| format!("SELECT * FROM ({it}) old WHERE {is_lost} ORDER BY position"));
        let settlement = sqlx::query_as(&of_settlement).fetch_all(transaction.connection()).patiently().await?;
        let mut lost = Self { settlement, ..Self::default() };
        for loss in sqlx::query_as::<_, Loss>(&of_orders).fetch_all(transaction.connection()).patiently().await? {
            match loss.event_type.as_str() {
                "OrderPaid" => lost.paid_orders.push(loss),
                "OrderRedeemed" => lost.redemptions.push(loss),
                "OrderSplitMade" => lost.splits.push(loss),
                _ => lost.refunds.push(loss),
            }
        }
        Ok(lost)
    }

    /// Describes the losses: the count of each kind, and then one line for each loss, up to `most` of each kind.
    pub fn worded(&self, most: usize) -> String {
        let kinds =
            [("paid orders", &self.paid_orders), ("redemptions", &self.redemptions), ("refunds", &self.refunds)];
        let mut text = kinds.map(|(kind, all)| format!("{kind}: {}", all.len())).join(", ");
        for (verb, (_, all)) in ["paid", "redeemed", "refunded"].into_iter().zip(kinds) {
            text.extend(all.iter().take(most).map(|loss| format!("\n  {verb:<9}{loss}")));
            text.extend((all.len() > most).then(|| format!("\n  and {} more", all.len() - most)));
        }
        if !self.splits.is_empty() {
            text += &format!("\nSplits that the providers have made, which Plaza finds again: {}", self.splits.len());
            for split in self.splits.iter().take(most) {
                text += &format!("\n  {:<9}{split}", split.split_kind.as_deref().unwrap_or_default());
            }
        }
        if !self.settlement.is_empty() {
            text += &format!("\nTransfers and changes of merchants' terms to enter again: {}", self.settlement.len());
            text.extend(
                self.settlement.iter().take(most).map(|it| format!("\n  {}  {}", it.at.format("%FT%TZ"), it.event)),
            );
        }
        text
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}  order {}", self.at.format("%FT%TZ"), self.order_id)?;
        let currency = self.currency.clone().and_then(|code| Currency::try_from(code).ok());
        if let Some((amount, currency)) = self.amount.zip(currency) {
            write!(formatter, "  {} {currency}", Money { amount, currency }.decimal())?;
        }
        self.payment_id.iter().try_for_each(|id| write!(formatter, "  payment {id}"))
    }
}
