//! The payments, redemptions and refunds that a site has and a backup lacks.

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
           payload->>'place_id' AS place_id, coalesce(payload->'refund'->>'payment_id', payload->>'payment_id') AS payment_id,
           coalesce(payload->'refund'->>'currency', payload->>'currency') AS currency,
           substring(coalesce(payload->'refund'->>'amount', payload->>'value', payload->>'amount') FROM '^[0-9]{1,18}$')::bigint AS amount
    FROM events_of_type('order') WHERE event_type IN ('OrderPaid', 'OrderRedeemed', 'OrderRefundConfirmed')";

/// One lost payment, redemption or refund. An optional field may be missing because the event is damaged.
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
}

#[derive(Debug, Default, Serialize)]
pub struct Lost {
    pub paid_orders: Vec<Loss>,
    pub redemptions: Vec<Loss>,
    pub refunds: Vec<Loss>,
}

impl Lost {
    /// Returns the losses after a position. The list is complete if the backup is an earlier state of the same log.
    pub(super) async fn after(transaction: &mut Transaction, position: i64) -> Result<Self> {
        Self::select(transaction, &format!("{MONEY_EVENTS} AND position > {position} ORDER BY position")).await
    }

    /// Copies the log's money events to a temporary table, before the log is replaced.
    pub(super) async fn note(transaction: &mut Transaction) -> Result<()> {
        transaction.run(&format!("CREATE TEMPORARY TABLE replaced ON COMMIT DROP AS {MONEY_EVENTS}")).await
    }

    /// Returns the events that [`Self::note`] copied and that the log no longer has.
    pub(super) async fn since_noted(transaction: &mut Transaction) -> Result<Self> {
        let select = "SELECT * FROM replaced WHERE NOT EXISTS (
                          SELECT FROM event_at(replaced.position) WHERE commit_id = replaced.commit_id
                      ) ORDER BY position";
        Self::select(transaction, select).await
    }

    async fn select(transaction: &mut Transaction, select: &str) -> Result<Self> {
        let mut lost = Self::default();
        for loss in sqlx::query_as::<_, Loss>(select).fetch_all(transaction.connection()).patiently().await? {
            match loss.event_type.as_str() {
                "OrderPaid" => lost.paid_orders.push(loss),
                "OrderRedeemed" => lost.redemptions.push(loss),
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
