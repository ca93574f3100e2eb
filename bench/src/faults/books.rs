//! Holds a settled site's books and statements against the providers' accounts.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use plaza_stand_ins::wechat::RefundState;
use sqlx::PgConnection;

use super::checker::{Broken, Verdict};
use super::providers::{COMMISSION_BPS, Providers};

/// Each payment's order, by the number that WeChat Pay and Alipay know it by.
const PAYMENTS: &str = "
    SELECT replace(payload->>'payment_id', '-', ''), aggregate_id FROM events_of_type('order')
    WHERE event_type = 'OrderPaymentStarted'";

const LINES: &str = "
    SELECT order_id::text, sum(paid)::bigint AS paid, sum(refunded)::bigint AS refunded, sum(earned)::bigint AS earned,
           sum(commission)::bigint AS commission, sum(unused)::bigint AS unused, sum(owed)::bigint AS owed
    FROM statement_lines GROUP BY order_id";

#[derive(sqlx::FromRow, Debug)]
struct Line {
    order_id: String,
    paid: i64,
    refunded: i64,
    earned: i64,
    commission: i64,
    unused: i64,
    owed: i64,
}

/// What the providers have done for one order.
#[derive(Clone, Copy, Debug, Default)]
struct Moved {
    paid: i64,
    refunded: i64,
    /// What splits have moved to the site. It is `None` if the payment went to the site's own account.
    split_off: Option<i64>,
    was_refunded_in_dashboard: bool,
}

/// `order_of` has each payment's order. A payment that it lacks is put under the empty id.
fn moved_by_order(providers: &Providers, order_of: &HashMap<String, String>) -> HashMap<String, Moved> {
    let mut moved = HashMap::<String, Moved>::new();
    let order = |number: &String| order_of.get(number).cloned().unwrap_or_default();
    let stripe = providers.stripe.account();
    for ((order, _), [paid, refunded]) in stripe.ledger() {
        moved.insert(order, Moved { paid, refunded, ..Moved::default() });
    }
    let in_dashboard = stripe.refunds.values().filter(|refund| refund["metadata"]["plaza_refund"].is_null());
    let intents = HashSet::<_>::from_iter(in_dashboard.map(|refund| &refund["payment_intent"]));
    for session in stripe.sessions.values().filter(|session| intents.contains(&session["payment_intent"])) {
        let order = session["client_reference_id"].as_str().unwrap_or_default();
        moved.entry(order.to_owned()).or_default().was_refunded_in_dashboard = true;
    }
    let wechat = providers.wechat.account();
    for (number, trade) in wechat.trades.iter().filter(|(_, trade)| trade.paid_at.is_some()) {
        moved.insert(
            order(number),
            Moved { paid: trade.total, split_off: Some(wechat.commission(number)), ..Moved::default() },
        );
    }
    for refund in wechat.refunds.values().filter(|refund| refund.state == RefundState::Success) {
        moved.entry(order(&refund.trade)).or_default().refunded += refund.amount;
    }
    for (number, trade) in providers.alipay.account().trades.iter().filter(|(_, trade)| trade.paid_at.is_some()) {
        let split_off = Some(trade.commission());
        moved.insert(
            order(number),
            Moved { paid: trade.amount, refunded: trade.refunded(), split_off, ..Moved::default() },
        );
    }
    moved
}

/// The clients pay each order at most once.
pub async fn check(providers: &Providers, database: &mut PgConnection, verdict: &mut Verdict) -> Result<()> {
    let sums = "SELECT ARRAY[coalesce(sum(paid_amount), 0), coalesce(sum(refunded_amount), 0)]::bigint[] FROM books";
    let own: [i64; 2] = sqlx::query_scalar(sums).fetch_one(&mut *database).await?;
    let orders: Vec<(String, i64)> =
        sqlx::query_as("SELECT id::text, refunded_amount FROM orders").fetch_all(&mut *database).await?;
    let order_of = HashMap::from_iter(sqlx::query_as(PAYMENTS).fetch_all(&mut *database).await?);
    let lines: Vec<Line> = sqlx::query_as(LINES).fetch_all(database).await?;
    let mut moved = moved_by_order(providers, &order_of);
    let total = |amount: fn(&Moved) -> i64| moved.values().map(amount).sum::<i64>();
    let [paid, refunded, split_off] =
        [total(|it| it.paid), total(|it| it.refunded), total(|it| it.split_off.unwrap_or(0))];
    println!("The providers took {paid}, returned {refunded}, and split off {split_off} for the site.");
    if own != [paid, refunded] {
        verdict.add(Broken::Books, format_args!("they have {own:?} paid and refunded"));
    }
    for (order, refunded) in orders {
        if moved.get(&order).map_or(0, |moved| moved.refunded) != refunded {
            verdict.add(Broken::Books, format_args!("the provider has not returned {refunded} of order {order}"));
        }
    }
    for line in lines {
        let theirs = moved.remove(&line.order_id).unwrap_or_default();
        let adds_up = line.paid == line.refunded + line.earned + line.unused + line.owed
            // A refund fails only if one in Stripe's dashboard came first, and left less than it asked for.
            && (line.owed == 0 || theirs.was_refunded_in_dashboard)
            && line.commission == line.earned * COMMISSION_BPS / 10_000;
        // The site keeps what it has split off for a unit that may still be used.
        let right_split = line.commission..=(line.earned + line.unused) * COMMISSION_BPS / 10_000;
        let agrees = [line.paid, line.refunded] == [theirs.paid, theirs.refunded]
            && theirs.split_off.is_none_or(|amount| right_split.contains(&amount));
        if !adds_up || !agrees {
            verdict.add(Broken::Books, format_args!("the statement has {line:?}, and the provider {theirs:?}"));
        }
    }
    moved.keys().for_each(|order| verdict.add(Broken::Books, format_args!("the statement lacks order {order}")));
    let mut seen = HashSet::new();
    let stripe = providers.stripe.account();
    let asked = stripe.refunds.values().filter_map(|refund| refund["metadata"]["plaza_refund"].as_str());
    asked
        .filter(|id| !seen.insert(*id))
        .for_each(|id| verdict.add(Broken::AppliedTwice, format_args!("the provider made refund {id} twice")));
    Ok(())
}
