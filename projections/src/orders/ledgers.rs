//! The figures that depend on an order's earlier events: how its money is divided, and what is still unsettled.
//!
//! Purchases and payments need none of these figures, so a flash sale reads no rows here.

use std::collections::BTreeMap;

use plaza_domain::order::{Dispute, Ledger, OrderChange, OrderStatus, Units};
use plaza_domain::time::Time;
use plaza_domain::{Currency, Money, PaymentId};
use plaza_eventsourcing::{Error, Result};
use sqlx::PgConnection;
use uuid::Uuid;

use super::OrderView;
use super::bookings::{Booking, Bookings};
use crate::column;

/// What is still unsettled on an order.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// There is at most one debt for each currency.
    pub debts: Vec<Debt>,
    /// The price minus the refunds that are completed or in progress.
    pub unrefunded: i64,
    pub retry_at: Option<Time>,
    pub disputes: Vec<Dispute>,
    pub is_disputed: bool,
    /// What the place kept when it voided the order.
    pub fee: Option<i64>,
    pub units: Units,
    /// The value of the unused units at the counter.
    pub value: i64,
}

/// Money that has not yet reached the buyer. A payment that came in the wrong currency is owed in that currency.
#[derive(Clone, Copy, Debug)]
pub struct Debt {
    pub currency: Currency,
    pub amount: i64,
    /// The part of the amount whose refund has failed and is not being retried now.
    pub failed: i64,
}

/// The columns that derive from an order's history.
struct Derived {
    id: Uuid,
    is_test: bool,
    is_owed: bool,
    has_failed: bool,
    is_unused: bool,
    is_disputed: bool,
    retry_at: Option<Time>,
    /// The status, unless the order is unpaid or has ended.
    status_once_paid: OrderStatus,
    used_at: Vec<Uuid>,
}

impl OrderView {
    fn price(&self) -> Result<Money> {
        let currency = Currency::try_from(self.currency.clone()).map_err(|reason| Error::Unusable(reason.into()))?;
        Ok(Money { amount: self.amount, currency })
    }

    fn payment(&self) -> Option<OrderChange> {
        self.paid_on.map(|_| OrderChange::OrderPaid { payment_id: self.payment_id.map(PaymentId) })
    }

    /// Returns the ledger with only the order's payment applied. Money that arrived before that payment is owed back in
    /// full, so applying it afterwards gives the same result.
    fn ledger_before_history(&self) -> Result<Ledger> {
        let mut ledger = Ledger::new(self.price()?, self.quantity);
        self.payment().iter().for_each(|paid| ledger.apply(paid, self.created_at));
        Ok(ledger)
    }

    pub(super) fn read_standing(&self) -> Result<Standing> {
        let mut ledger = self.ledger_before_history()?;
        let mut fee = None;
        for entry in self.history.iter().flatten() {
            ledger.apply(&entry.change, entry.at);
            if let OrderChange::OrderVoided { fee: kept, .. } = entry.change {
                fee = Some(kept);
            }
        }
        let mut debts: Vec<Debt> = Vec::new();
        for shares in ledger.shares().into_iter().filter(|shares| shares.owed > 0) {
            match debts.iter_mut().find(|debt| debt.currency == shares.currency) {
                Some(debt) => {
                    debt.amount += shares.owed;
                    debt.failed += shares.failed;
                }
                None => debts.push(Debt { currency: shares.currency, amount: shares.owed, failed: shares.failed }),
            }
        }
        Ok(Standing {
            debts,
            unrefunded: ledger.unrefunded(),
            retry_at: ledger.retry_at(),
            disputes: ledger.disputes().to_vec(),
            is_disputed: ledger.is_disputed(),
            fee,
            value: ledger.value(),
            units: ledger.units,
        })
    }

    /// Books the last `new` entries of the history.
    fn book(&self, new: usize, books: &mut Bookings) -> Result<Derived> {
        let price = self.price()?;
        let history = self.history.as_deref().unwrap_or_default();
        let mut ledger = self.ledger_before_history()?;
        let mut so_far = vec![Booking::of_order_placed(price, self.quantity, self.created_on)];
        so_far.extend(
            self.payment()
                .zip(self.paid_on)
                .iter()
                .flat_map(|(paid, day)| Booking::of_event(paid, price, self.quantity, *day)),
        );
        let mut is_test = false;
        let mut status_once_paid = OrderStatus::Paid;
        for (index, entry) in history.iter().enumerate() {
            let before = ledger.clone();
            ledger.apply(&entry.change, entry.at);
            let mut bookings = Booking::of_event(&entry.change, price, self.quantity, entry.day);
            if before.shares() != ledger.shares() || before.earned_by_branches() != ledger.earned_by_branches() {
                bookings.extend(Booking::of_ledger(&before, entry.day).into_iter().map(Booking::reversed));
                bookings.extend(Booking::of_ledger(&ledger, entry.day));
            }
            if let OrderChange::OrderMarkedAsTest { .. } = entry.change {
                is_test = true;
                bookings = so_far.drain(..).map(Booking::reversed).collect();
            } else {
                status_once_paid = OrderStatus::once_paid(&ledger.units);
            }
            if index + new >= history.len() {
                books.add(self.place_id.0, self.voucher_id.0, bookings.iter().copied());
            }
            so_far.extend(bookings);
        }
        let shares = ledger.shares();
        Ok(Derived {
            id: self.id.0,
            is_test,
            is_owed: shares.iter().any(|shares| shares.owed > 0),
            has_failed: shares.iter().any(|shares| shares.failed > 0),
            is_unused: shares.iter().any(|shares| shares.unused.is_some()),
            is_disputed: ledger.is_disputed(),
            retry_at: ledger.retry_at(),
            status_once_paid,
            used_at: ledger.units.uses().map(|it| it.branch_id.unwrap_or(self.place_id).0).collect(),
        })
    }
}

/// `new_entries` says how many entries this batch has added to each order's history.
pub(super) async fn apply(
    connection: &mut PgConnection,
    new_entries: &BTreeMap<Uuid, usize>,
    books: &mut Bookings,
) -> Result<()> {
    let select = sqlx::query_as("SELECT * FROM orders WHERE id = ANY ($1)").bind(Vec::from_iter(new_entries.keys()));
    // The statement is not kept prepared, because it would keep the columns of the generation on which it first ran.
    let orders: Vec<OrderView> = select.persistent(false).fetch_all(&mut *connection).await?;
    let derived = orders.iter().map(|order| order.book(new_entries[&order.id.0], books)).collect::<Result<Vec<_>>>()?;
    sqlx::query(
        "UPDATE orders SET is_test = new.is_test, is_owed = new.is_owed, is_unused = new.is_unused, retry_at = new.retry_at,
                           has_failed = new.has_failed, is_disputed = new.is_disputed, used_at = new.used_at::uuid[],
                           status = CASE WHEN orders.status IN ('paid', 'redeemed') THEN new.status ELSE orders.status END
         FROM unnest($1::uuid[], $2::boolean[], $3::boolean[], $4::boolean[], $5::timestamptz[], $6::boolean[], $7::boolean[],
                     $8::text[], $9::text[])
             AS new (id, is_test, is_owed, is_unused, retry_at, has_failed, is_disputed, status, used_at)
         WHERE orders.id = new.id AND orders.id = ANY ($1)",
    )
    .bind(column(&derived, |order| order.id))
    .bind(column(&derived, |order| order.is_test))
    .bind(column(&derived, |order| order.is_owed))
    .bind(column(&derived, |order| order.is_unused))
    .bind(column(&derived, |order| order.retry_at))
    .bind(column(&derived, |order| order.has_failed))
    .bind(column(&derived, |order| order.is_disputed))
    .bind(column(&derived, |order| <&str>::from(order.status_once_paid)))
    .bind(column(&derived, |order| format!("{{{}}}", column(&order.used_at, Uuid::to_string).join(","))))
    .execute(connection)
    .await?;
    Ok(())
}
