//! A place's books, by day and currency.

use askama::Template;
use chrono::Days;
use plaza_api::queries::books::{Balance, BooksLine};
use plaza_domain::time::Day;

use super::desk::Desk;
use crate::chart::Chart;
use crate::failure::{Page, show};
use crate::visit::{Api, Id, SiteStaff, Visit, address};

/// The books in one currency. The balance covers all time, and the other fields cover the chosen period.
struct Ledger {
    balance: Balance,
    lines: Vec<BooksLine>,
    chart: Chart,
    earned: i64,
    paid: i64,
    refunded: i64,
    net: i64,
}

impl Ledger {
    fn new(v: &Visit, from: Day, balance: Balance, lines: Vec<BooksLine>) -> Self {
        let amounts =
            |day| lines.iter().find(|line| line.day == day).map_or([0, 0], |it| [it.paid.amount, it.refunded.amount]);
        let days = from.iter_days().take_while(|day| *day <= v.today);
        let chart = Chart::of_days(v, days.map(|day| (day, amounts(day))).collect());
        let total = |amount: fn(&BooksLine) -> i64| lines.iter().map(amount).fold(0, i64::saturating_add);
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
    /// The API path of the books for the chosen period, for the download links.
    path: String,
    ledgers: Vec<Ledger>,
}

pub(super) async fn books(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let days = v.choice("days", &["30", "7", "90", "366"]);
    let from = v.today - Days::new(days.parse().unwrap_or(1) - 1);
    let path = format!("/v1/places/{id}/books?from={from}&to={}", v.today);
    let mut lines: Vec<BooksLine> = api.get_books(id).with("from", from).with("to", v.today).all().await?;
    let mut ledgers = Vec::new();
    for balance in api.get_books(id).with("limit", 1).await?.balances {
        let (own, others) = lines.into_iter().partition(|line| line.currency == balance.currency);
        lines = others;
        ledgers.push(Ledger::new(&v, from, balance, own));
    }
    show(BooksPage { v, desk, days, path, ledgers })
}

#[derive(Template)]
#[template(path = "admin/books.html")]
struct AllBooksPage {
    v: Visit,
    books: plaza_api::queries::books::Books,
}

impl AllBooksPage {
    fn spreadsheet(&self) -> String {
        let days = ["from", "to"].map(|name| (name, self.v.parameter(name)));
        address("/v1/admin/books?format=csv", days)
    }
}

pub(super) async fn all_books(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(AllBooksPage { books: v.passing(api.get_all_books().with("limit", 100), &["from", "to", "cursor"]).await?, v })
}
