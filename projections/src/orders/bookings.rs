//! What each order event adds to the books.
//!
//! A reversal is booked on the day on which it happens, so the figures of a past day never change. The one exception is
//! an order that is marked as a test, which is removed from every day.

use std::collections::BTreeMap;

use plaza_domain::order::{Ledger, OrderChange, Shares};
use plaza_domain::time::Day;
use plaza_domain::{Currency, Money, PlaceId};
use plaza_eventsourcing::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::column;

/// The categories of the books, in the order of the table's columns.
#[derive(Clone, Copy)]
pub enum Heading {
    Ordered,
    Sold,
    Paid,
    Refunded,
    Redeemed,
    Earned,
    Unused,
    Owed,
    Disputed,
}

pub(super) const HEADINGS: [&str; 9] =
    ["ordered", "sold", "paid", "refunded", "redeemed", "earned", "unused", "owed", "disputed"];

#[derive(Clone, Copy)]
pub(super) struct Booking {
    day: Day,
    heading: Heading,
    /// Both are negative for a reversal.
    count: i64,
    money: Money,
    /// The place whose books get it, if that is not the place that sold the voucher.
    branch_id: Option<PlaceId>,
}

impl Booking {
    fn new(day: Day, heading: Heading, count: u32, money: Money) -> Self {
        Self { day, heading, count: count.into(), money, branch_id: None }
    }

    pub fn reversed(self) -> Self {
        Self { count: -self.count, money: Money { amount: -self.money.amount, ..self.money }, ..self }
    }

    /// Returns the bookings of an event that do not depend on the order's earlier events. `price` is that of all
    /// `quantity` units.
    pub fn of_event(change: &OrderChange, price: Money, quantity: u32, day: Day) -> Vec<Self> {
        let book = |heading, money| Self::new(day, heading, 1, money);
        let of_units = |heading| Self::new(day, heading, quantity, price);
        let redeemed = |units, amount, branch_id| Self {
            branch_id,
            ..Self::new(day, Heading::Redeemed, units, Money { amount, ..price })
        };
        match *change {
            OrderChange::OrderPlaced { .. } => vec![Self::of_order_placed(price, quantity, day)],
            OrderChange::OrderPaid { payment_id } => {
                let paid = payment_id.map(|_| book(Heading::Paid, price));
                [of_units(Heading::Sold), of_units(Heading::Unused)].into_iter().chain(paid).collect()
            }
            OrderChange::OrderSurplusReceived { received, .. } => vec![book(Heading::Paid, received)],
            OrderChange::OrderRefundConfirmed { refund } => vec![book(Heading::Refunded, refund.money)],
            OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => {
                vec![book(Heading::Refunded, refund.money).reversed()]
            }
            OrderChange::OrderRedeemed { value, units, branch_id, .. } => vec![redeemed(units, value, branch_id)],
            OrderChange::OrderRedemptionUndone { value, units, branch_id, .. } => {
                vec![redeemed(units, value, branch_id).reversed()]
            }
            _ => Vec::new(),
        }
    }

    pub fn of_order_placed(price: Money, quantity: u32, day: Day) -> Self {
        Self::new(day, Heading::Ordered, quantity, price)
    }

    /// Returns the bookings for how an order's money is divided. An event reverses the old division and books the new
    /// division.
    pub fn of_ledger(ledger: &Ledger, day: Day) -> Vec<Self> {
        let mut bookings = Vec::new();
        for Shares { currency, earned, unused, unused_units, owed, disputed, .. } in ledger.shares() {
            let book = |heading, count, amount| Self::new(day, heading, count, Money { amount, currency });
            let amounts = [(Heading::Earned, earned), (Heading::Owed, owed), (Heading::Disputed, disputed)];
            bookings.extend(
                amounts
                    .into_iter()
                    .filter(|(_, amount)| *amount != 0)
                    .map(|(heading, amount)| book(heading, 1, amount)),
            );
            bookings.extend(unused.map(|amount| book(Heading::Unused, unused_units, amount)));
        }
        for (branch_id, money) in ledger.earned_by_branches() {
            let earned = Self::new(day, Heading::Earned, 0, money);
            bookings.extend([earned.reversed(), Self { branch_id: Some(branch_id), ..earned }]);
        }
        bookings
    }
}

/// The bookings of one batch: a count and an amount for each heading, by place, day, currency and voucher.
#[derive(Default)]
pub(super) struct Bookings(BTreeMap<(Uuid, Day, Currency, Uuid), [[i64; 2]; HEADINGS.len()]>);

impl Bookings {
    pub fn add(&mut self, place_id: Uuid, voucher_id: Uuid, bookings: impl IntoIterator<Item = Booking>) {
        for Booking { day, heading, count: more, money, branch_id } in bookings {
            let place_id = branch_id.map_or(place_id, Uuid::from);
            let [count, amount] =
                &mut self.0.entry((place_id, day, money.currency, voucher_id)).or_default()[heading as usize];
            *count += more;
            *amount += money.amount;
        }
    }

    pub async fn write(self, connection: &mut PgConnection) -> Result<()> {
        let rows = self.0;
        if rows.is_empty() {
            return Ok(());
        }
        let figures = Vec::from_iter(HEADINGS.iter().flat_map(|it| [format!("{it}_count"), format!("{it}_amount")]));
        let arrays = String::from_iter((5..5 + figures.len()).map(|number| format!(", ${number}::bigint[]")));
        let sums =
            Vec::from_iter(figures.iter().map(|figure| format!("{figure} = books.{figure} + excluded.{figure}")));
        let upsert = format!(
            "INSERT INTO books SELECT * FROM unnest($1::uuid[], $2::date[], $3::text[], $4::uuid[]{arrays})
             ON CONFLICT (place_id, day, currency, voucher_id) DO UPDATE SET {}",
            sums.join(", ")
        );
        let mut add = sqlx::query(&upsert)
            .bind(column(rows.keys(), |(place_id, ..)| place_id))
            .bind(column(rows.keys(), |(_, day, ..)| day))
            .bind(column(rows.keys(), |(_, _, currency, _)| currency.as_str()))
            .bind(column(rows.keys(), |(.., voucher_id)| voucher_id));
        for figure in 0..figures.len() {
            add = add.bind(column(rows.values(), |sums| sums.as_flattened()[figure]));
        }
        add.execute(connection).await?;
        Ok(())
    }
}
