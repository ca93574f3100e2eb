//! What each order event adds to the books.
//!
//! A reversal is booked on the day on which it happens, so the figures of a past day never change. The one exception is
//! an order that is marked as a test, which is removed from every day.

use std::collections::BTreeMap;

use plaza_domain::order::{OrderChange, Shares};
use plaza_domain::time::Day;
use plaza_domain::{Currency, Money};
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
    /// 1 for a normal booking, or -1 for a reversal.
    sign: i64,
    money: Money,
}

impl Booking {
    pub fn reversed(self) -> Self {
        Self { sign: -self.sign, ..self }
    }

    /// Returns the bookings of an event that do not depend on the order's earlier events.
    pub fn of_event(change: &OrderChange, price: Money, day: Day) -> Vec<Self> {
        let book = |heading, money| Self { day, heading, sign: 1, money };
        match *change {
            OrderChange::OrderPlaced { .. } => vec![book(Heading::Ordered, price)],
            OrderChange::OrderPaid { payment_id } => {
                let paid = payment_id.map(|_| book(Heading::Paid, price));
                [book(Heading::Sold, price), book(Heading::Unused, price)].into_iter().chain(paid).collect()
            }
            OrderChange::OrderSurplusReceived { received, .. } => vec![book(Heading::Paid, received)],
            OrderChange::OrderRefundConfirmed { refund } => vec![book(Heading::Refunded, refund.money)],
            OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => {
                vec![book(Heading::Refunded, refund.money).reversed()]
            }
            OrderChange::OrderRedeemed { value, .. } => vec![book(Heading::Redeemed, Money { amount: value, ..price })],
            OrderChange::OrderRedemptionUndone { value, .. } => {
                vec![book(Heading::Redeemed, Money { amount: value, ..price }).reversed()]
            }
            _ => Vec::new(),
        }
    }

    pub fn of_order_placed(price: Money, day: Day) -> Self {
        Self { day, heading: Heading::Ordered, sign: 1, money: price }
    }

    /// Returns the bookings for how a payment's money is divided. An event reverses the old division and books the new
    /// division.
    pub fn of_shares(
        Shares { currency, earned, unused, owed, disputed, .. }: Shares,
        day: Day,
    ) -> impl Iterator<Item = Self> {
        let unless_zero = |amount| Some(amount).filter(|amount| *amount != 0);
        let amounts = [
            (Heading::Earned, unless_zero(earned)),
            (Heading::Unused, unused),
            (Heading::Owed, unless_zero(owed)),
            (Heading::Disputed, unless_zero(disputed)),
        ];
        amounts.into_iter().filter_map(move |(heading, amount)| {
            Some(Self { day, heading, sign: 1, money: Money { amount: amount?, currency } })
        })
    }
}

/// The bookings of one batch: a count and an amount for each heading, by place, day, currency and voucher.
#[derive(Default)]
pub(super) struct Bookings(BTreeMap<(Uuid, Day, Currency, Uuid), [[i64; 2]; HEADINGS.len()]>);

impl Bookings {
    pub fn add(&mut self, place_id: Uuid, voucher_id: Uuid, bookings: impl IntoIterator<Item = Booking>) {
        for Booking { day, heading, sign, money } in bookings {
            let [count, amount] =
                &mut self.0.entry((place_id, day, money.currency, voucher_id)).or_default()[heading as usize];
            *count += sign;
            *amount += sign * money.amount;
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
