//! Holds a settled site's books against the provider's.

use std::collections::HashSet;

use anyhow::Result;
use plaza_stand_ins::stripe::Stripe;
use sqlx::PgConnection;

use super::checker::{Broken, Verdict};

pub async fn check(stripe: &Stripe, database: &mut PgConnection, verdict: &mut Verdict) -> Result<()> {
    let sums = "SELECT ARRAY[coalesce(sum(paid_amount), 0), coalesce(sum(refunded_amount), 0)]::bigint[] FROM books";
    let own: [i64; 2] = sqlx::query_scalar(sums).fetch_one(&mut *database).await?;
    let orders: Vec<(String, String, i64)> =
        sqlx::query_as("SELECT id::text, currency, refunded_amount FROM orders").fetch_all(database).await?;
    let account = stripe.account();
    let ledger = account.ledger();
    let theirs = [0, 1].map(|column| ledger.values().map(|sums| sums[column]).sum::<i64>());
    println!("The provider took {} and returned {} in {} refunds.", theirs[0], theirs[1], account.refunds.len());
    if own != theirs {
        verdict.add(Broken::Books, format_args!("they have {own:?} paid and refunded"));
    }
    for (order, currency, refunded) in orders {
        if ledger.get(&(order.clone(), currency)).map_or(0, |sums| sums[1]) != refunded {
            verdict.add(Broken::Books, format_args!("the provider has not returned {refunded} of order {order}"));
        }
    }
    let mut seen = HashSet::new();
    let asked = account.refunds.values().filter_map(|refund| refund["metadata"]["plaza_refund"].as_str());
    asked
        .filter(|id| !seen.insert(*id))
        .for_each(|id| verdict.add(Broken::AppliedTwice, format_args!("the provider made refund {id} twice")));
    Ok(())
}
