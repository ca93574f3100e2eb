//! The list of deals, a deal's page, its draw, and the visitor's entries.

use askama::Template;
use futures_util::future::join_all;
use plaza_api::Reader;
use plaza_api::queries::List;
use plaza_api::queries::entries::{Draw, DrawnTicket, Entry};
use plaza_api::queries::places::Category;

use crate::branches::Branches;
use crate::failure::{Page, show};
use crate::order::Order;
use crate::visit::{Api, Id, Visit, address};
use crate::voucher::Voucher;

/// How many of the drawn tickets the draw's page lists. It links to the API for all of them.
const TICKETS_SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "deals/deals.html")]
struct DealsPage {
    v: Visit,
    status: &'static str,
    categories: Vec<Category>,
    vouchers: List<Voucher>,
}

impl DealsPage {
    fn is_filtered(&self) -> bool {
        ["category", "radius", "min", "max"].iter().any(|name| !self.v.is(name, ""))
    }

    fn offers_chosen_category(&self) -> bool {
        self.categories.iter().any(|category| self.v.is("category", &category.name))
    }

    /// Returns the URL of the same list without its location.
    fn anywhere(&self) -> String {
        address("/vouchers", ["status", "category", "min", "max"].map(|name| (name, self.v.parameter(name))))
    }
}

/// Converts a price in the site's currency to minor units. Text that is no price is left for the API to refuse.
fn minor_units(v: &Visit, name: &str) -> String {
    let decimals = v.currency.map_or(2, |currency| currency.decimals());
    let typed = v.parameter(name);
    typed.parse::<f64>().map_or(typed.to_owned(), |price| format!("{:.0}", price * 10_f64.powi(decimals.into())))
}

pub(super) async fn deals(v: Visit, Api(api): Api) -> Page {
    let status = v.choice("status", &["open", "upcoming"]);
    let on_sale = v
        .passing(api.list_on_sale(), &["category", "lat", "lon", "radius", "cursor"])
        .with("status", status)
        .with("sort", if status == "open" { v.parameter("sort") } else { "" })
        .with("min_price", minor_units(&v, "min"))
        .with("max_price", minor_units(&v, "max"));
    let (vouchers, categories) =
        futures_util::join!(Voucher::list(&api, on_sale), api.list_categories().with("limit", 12).into_future());
    show(DealsPage { v, status, categories: categories.unwrap_or_default().items, vouchers: vouchers? })
}

#[derive(Template)]
#[template(path = "deals/sale.html")]
struct SalePage {
    v: Visit,
    voucher: Voucher,
    branches: Branches,
    /// The visitor's orders of this voucher that are not over.
    held: List<Order>,
    entry: Option<Entry>,
    is_forfeited: bool,
    /// The commitment to the seed of a draw that is still to be held.
    commitment: Option<String>,
}

impl SalePage {
    fn has_open_entry(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| matches!(entry.status, "entered" | "waiting"))
    }

    /// Whether the visitor could enter a draw or join a waiting list. Each round of a sale has a new allowance.
    fn may_enter(&self) -> bool {
        let units: u32 = self.held.items.iter().map(|order| order.quantity - order.refunded_quantity).sum();
        let is_at_limit = self.voucher.repeat.is_none() && self.voucher.limit().is_some_and(|limit| units >= limit);
        !is_at_limit && !self.has_open_entry()
    }
}

/// Whether an entry won an order that was never paid.
async fn is_forfeited(api: &Reader, entry: Option<&Entry>) -> bool {
    let Some(id) = entry.and_then(|entry| entry.order_id) else { return false };
    api.get_order(id).await.is_ok_and(|order| order.status == "expired" || order.status == "cancelled")
}

/// This is the page of a rush. It asks about entries only if the sale has a draw or is sold out, and the sale goes on
/// even if the visitor's orders or entry cannot be read.
pub(super) async fn sale(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let voucher = Voucher::read(&api, api.get_voucher(id)).await?;
    let branches = Branches::first(&api, voucher.place.as_ref(), &voucher.branch_ids).await;
    let mut held = List::default();
    if v.me.is_some() && api.have_i_ordered(id).await.unwrap_or(false) {
        let own = api.list_my_orders().with("voucher_id", id).with("held", true).with("limit", 3).await;
        held = own.unwrap_or_default().map(Order::alone);
    }
    let may_have_entry = v.me.is_some() && (voucher.draw.is_some() || voucher.is_sold_out());
    let entry = if may_have_entry { api.get_entry(id).await.ok() } else { None };
    let draw = if voucher.draws_at().is_some() { api.get_draw(id).await.ok() } else { None };
    let is_forfeited = is_forfeited(&api, entry.as_ref()).await;
    show(SalePage { v, voucher, branches, held, entry, is_forfeited, commitment: draw.map(|draw| draw.commitment) })
}

#[derive(Template)]
#[template(path = "deals/draw.html")]
struct DrawPage {
    v: Visit,
    voucher: Voucher,
    draw: Draw,
    my_ticket: Option<u32>,
}

impl DrawPage {
    fn shown(&self) -> &[DrawnTicket] {
        self.draw.drawn.get(..TICKETS_SHOWN).unwrap_or(&self.draw.drawn)
    }

    fn is_mine(&self, drawn: &DrawnTicket) -> bool {
        self.my_ticket == Some(drawn.ticket)
    }
}

pub(super) async fn draw(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let draw = api.get_draw(id).await?;
    let voucher = Voucher::alone(api.get_voucher(id).await?);
    let my_ticket = api.get_entry(id).optional().await?.and_then(|entry| entry.ticket);
    show(DrawPage { v, voucher, draw, my_ticket })
}

#[derive(Template)]
#[template(path = "deals/entries.html")]
struct EntriesPage {
    v: Visit,
    entries: List<Entry>,
    /// For each entry, whether it won an order that was never paid.
    forfeited: Vec<bool>,
}

pub(super) async fn entries(v: Visit, Api(api): Api) -> Page {
    let entries: List<Entry> = v.paged(api.list_my_entries()).await?;
    let forfeited = join_all(entries.items.iter().map(|entry| is_forfeited(&api, Some(entry)))).await;
    show(EntriesPage { v, entries, forfeited })
}
