//! A place's books, by day and currency.

use std::collections::BTreeMap;

use askama::Template;
use chrono::Days;
use plaza_domain::Currency;
use plaza_domain::time::Day;
use serde::Deserialize;

use super::manage::Desk;
use crate::chart::Chart;
use crate::failure::{Page, show};
use crate::visit::{Id, Visit};

#[derive(Deserialize)]
struct Sum {
    count: i64,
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
}

/// The books in one currency.
struct Ledger {
    currency: Currency,
    lines: Vec<Line>,
    chart: Chart,
    /// Paid, refunded and net.
    totals: [i64; 3],
}

impl Ledger {
    fn new(v: &Visit, from: Day, lines: Vec<Line>) -> Option<Self> {
        let amounts =
            |day| lines.iter().find(|line| line.day == day).map_or([0, 0], |it| [it.paid.amount, it.refunded.amount]);
        let chart = Chart::new(
            from.iter_days().take_while(|day| *day <= v.today).map(|day| (v.day(&day), amounts(day))).collect(),
        );
        let total = |amount: fn(&Line) -> i64| lines.iter().map(amount).fold(0, i64::saturating_add);
        let totals = [total(|it| it.paid.amount), total(|it| it.refunded.amount), total(|it| it.net_amount)];
        Some(Self { currency: lines.first()?.currency, chart, totals, lines })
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
    let (desk, days) = (Desk::open(&v, id).await?, v.choice("days", &["30", "7", "90", "366"]));
    let from = v.today - Days::new(days.parse().unwrap_or(1) - 1);
    let (path, mut by_currency) =
        (format!("/v1/places/{id}/books?from={from}&to={}", v.today), BTreeMap::<_, Vec<_>>::new());
    for line in v.api.all::<Line>(&path).await? {
        by_currency.entry(line.currency.to_string()).or_default().push(line);
    }
    let ledgers = by_currency.into_values().filter_map(|lines| Ledger::new(&v, from, lines)).collect();
    show(BooksPage { v, desk, days, path, ledgers })
}
