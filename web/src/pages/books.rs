//! A place's books, by day and currency.

use askama::Template;
use chrono::Days;
use plaza_domain::Currency;
use plaza_domain::time::Day;
use serde::Deserialize;
use uuid::Uuid;

use super::manage::Desk;
use crate::chart::Chart;
use crate::failure::{Failure, Page, show};
use crate::visit::{Id, Visit};

#[derive(Deserialize)]
pub(super) struct Sum {
    pub count: i64,
    amount: i64,
}

#[derive(Deserialize)]
struct Line {
    day: Day,
    currency: Currency,
    sold: Sum,
    paid: Sum,
    refunded: Sum,
    redeemed: Sum,
    net_amount: i64,
    earned_amount: i64,
}

/// The sum of all days so far, in one currency.
#[derive(Deserialize)]
pub(super) struct Balance {
    currency: Currency,
    earned_amount: i64,
    pub unused: Sum,
    owed: Sum,
    disputed: Sum,
}

pub(super) async fn balances(v: &Visit, place: Uuid) -> Result<Vec<Balance>, Failure> {
    #[derive(Deserialize)]
    struct Books {
        balances: Vec<Balance>,
    }
    Ok(v.api.get::<Books>(format!("/v1/places/{place}/books?limit=1")).await?.balances)
}

/// The books in one currency. All but the balance are for the chosen period.
struct Ledger {
    balance: Balance,
    lines: Vec<Line>,
    chart: Chart,
    earned: i64,
    paid: i64,
    refunded: i64,
    net: i64,
}

impl Ledger {
    fn new(v: &Visit, from: Day, balance: Balance, lines: Vec<Line>) -> Self {
        let amounts =
            |day| lines.iter().find(|line| line.day == day).map_or([0, 0], |it| [it.paid.amount, it.refunded.amount]);
        let chart = Chart::new(
            from.iter_days().take_while(|day| *day <= v.today).map(|day| (v.day(&day), amounts(day))).collect(),
        );
        let total = |amount: fn(&Line) -> i64| lines.iter().map(amount).fold(0, i64::saturating_add);
        Self {
            earned: total(|line| line.earned_amount),
            paid: total(|line| line.paid.amount),
            refunded: total(|line| line.refunded.amount),
            net: total(|line| line.net_amount),
            balance,
            chart,
            lines,
        }
    }
}

#[derive(Template)]
#[template(path = "manage/books.html")]
struct BooksPage {
    v: Visit,
    desk: Desk,
    days: &'static str,
    /// Of the books for these days.
    path: String,
    ledgers: Vec<Ledger>,
}

pub(super) async fn books(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    let days = v.choice("days", &["30", "7", "90", "366"]);
    let from = v.today - Days::new(days.parse().unwrap_or(1) - 1);
    let path = format!("/v1/places/{id}/books?from={from}&to={}", v.today);
    let mut lines: Vec<Line> = v.api.all(&path).await?;
    let mut ledgers = Vec::new();
    for balance in balances(&v, id).await? {
        let (own, others) = lines.into_iter().partition(|line| line.currency == balance.currency);
        lines = others;
        ledgers.push(Ledger::new(&v, from, balance, own));
    }
    show(BooksPage { v, desk, days, path, ledgers })
}
