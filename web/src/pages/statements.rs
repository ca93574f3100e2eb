//! The monthly statements: a place's own, and those of all places.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use plaza_api::Reader;
use plaza_api::queries::List;
use plaza_api::queries::search::Hit;
use plaza_api::queries::settlement::{
    MerchantAccount, MerchantTerms, PlaceStatement, Statement, StatementLine, StatementTotals, Transfer,
};
use plaza_domain::month::Month;
use plaza_domain::{Currency, Duty};
use uuid::Uuid;

use super::desk::Desk;
use crate::failure::{Failure, Page, show};
use crate::views::Place;
use crate::visit::{Api, Id, SiteStaff, Visit, address};

const ROWS_SHOWN: u32 = 50;
const PLACES_FOUND: u32 = 10;

/// The month that a page shows.
#[derive(Clone, Copy)]
struct Period {
    month: Month,
    present: Month,
}

impl Period {
    /// It is the present month, unless the parameter `month` names an earlier one.
    fn of(v: &Visit) -> Self {
        let present = Month::of(v.today);
        Self { month: Month::parse(v.parameter("month")).map_or(present, |month| month.min(present)), present }
    }

    fn is_present(&self) -> bool {
        self.month == self.present
    }

    fn name(&self, v: &Visit) -> String {
        v.month(&self.month.first_day())
    }

    fn previous(&self) -> Self {
        Self { month: self.month.previous(), ..*self }
    }

    fn next(&self) -> Option<Self> {
        (!self.is_present()).then(|| Self { month: self.month.next(), ..*self })
    }

    /// Returns the address of a page for this month.
    fn at(&self, path: &str) -> String {
        address(path, [("month", &*self.month.to_string())])
    }
}

/// All that the page of one place's statement shows.
struct Sheet {
    place_id: Uuid,
    period: Period,
    statement: Statement,
    lines: List<StatementLine>,
    transfers: Vec<Transfer>,
    terms: MerchantTerms,
    /// The head of the place's chain, if that is another place. The accounts are set there.
    head_id: Option<Uuid>,
    /// Whether the visitor may record transfers and set the commission. The two fields below are empty otherwise.
    is_finance: bool,
    /// The present month's totals, whose balances already count the transfers that were made for the shown month.
    today: Vec<StatementTotals>,
    /// The indexes of the transfers that still count.
    withdrawable: BTreeSet<usize>,
}

impl Sheet {
    async fn read(v: &Visit, api: &Reader, place: &Place) -> Result<Self, Failure> {
        let period = Period::of(v);
        let month = period.month.to_string();
        let statement = api.get_statement(place.id, month.clone()).await?;
        let lines = v.paged(api.list_statement_lines(place.id, month.clone()).with("limit", ROWS_SHOWN)).await?;
        let transfers: Vec<Transfer> = api.list_transfers(place.id, month).all().await?;
        let terms = api.get_merchant_terms(place.id).await?;
        let chain = match place.chain_id {
            Some(id) => api.get_chain(id).optional().await?,
            None => None,
        };
        let head_id = chain.map(|chain| chain.head_id).filter(|head| *head != place.id);
        let is_finance = v.has(Duty::Books);
        let mut today = Vec::new();
        let mut withdrawable = BTreeSet::new();
        if is_finance {
            today = api.get_statement(place.id, period.present.to_string()).await?.items;
            withdrawable = still_counting(api, place.id, period, &transfers).await?;
        }
        let place_id = place.id;
        Ok(Self { place_id, period, statement, lines, transfers, terms, head_id, is_finance, today, withdrawable })
    }

    fn account(&self, provider: &str) -> Option<&MerchantAccount> {
        self.terms.accounts.iter().find(|account| account.provider == provider)
    }

    fn may_withdraw(&self, index: &usize) -> bool {
        self.withdrawable.contains(index)
    }

    /// Returns the currency in which a transfer is most likely to be made.
    fn currency(&self) -> Option<Currency> {
        let largest = self.today.iter().max_by_key(|totals| totals.outstanding_balance.unsigned_abs())?;
        Currency::parse("currency", &largest.currency).ok()
    }

    /// A branch's staff cannot open an order that another place has sold. Only the seller's line has payments.
    fn may_open(&self, line: &StatementLine) -> bool {
        let amounts = line.amounts;
        self.is_finance || [amounts.paid_amount, amounts.refunded_amount, amounts.unused_amount] != [0; 3]
    }
}

/// Returns the indexes of a month's transfers that have not been withdrawn since. A transfer that is recorded again
/// keeps its id, so withdrawing an older entry would take back its correction.
async fn still_counting(
    api: &Reader,
    place_id: Uuid,
    mut period: Period,
    transfers: &[Transfer],
) -> Result<BTreeSet<usize>, Failure> {
    let mut counting = BTreeMap::new();
    for (index, transfer) in transfers.iter().enumerate() {
        match transfer.withdrawal {
            true => counting.remove(&transfer.id),
            false => counting.insert(transfer.id, index),
        };
    }
    while let Some(later) = period.next().filter(|_| !counting.is_empty()) {
        period = later;
        for transfer in api.list_transfers(place_id, period.month.to_string()).all::<Transfer>().await? {
            counting.remove(&transfer.id);
        }
    }
    Ok(counting.into_values().collect())
}

#[derive(Template)]
#[template(path = "manage/statement.html")]
struct OwnStatementPage {
    v: Visit,
    desk: Desk,
    sheet: Sheet,
}

pub(super) async fn own(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    show(OwnStatementPage { sheet: Sheet::read(&v, &api, &desk.place).await?, desk, v })
}

#[derive(Template)]
#[template(path = "admin/statement.html")]
struct StatementPage {
    v: Visit,
    place: Place,
    sheet: Sheet,
}

pub(super) async fn of_place(SiteStaff(v): SiteStaff, Api(api): Api, Id(id): Id) -> Page {
    let place = Place(api.get_place_for_finance(id).await?);
    show(StatementPage { sheet: Sheet::read(&v, &api, &place).await?, place, v })
}

#[derive(Template)]
#[template(path = "admin/statements.html")]
struct StatementsPage {
    v: Visit,
    period: Period,
    statement: Statement,
    places: List<PlaceStatement>,
    commission_bps: i32,
    /// The places that match the parameter `q`. This leads to a place that has sold nothing yet.
    found: Option<Vec<Hit>>,
}

pub(super) async fn of_all_places(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let period = Period::of(&v);
    let statement = api.get_site_statement(period.month.to_string()).await?;
    let places = v.paged(api.list_statements(period.month.to_string()).with("limit", ROWS_SHOWN)).await?;
    let commission_bps = api.get_site_commission().await?.bps;
    let found = match v.parameter("q") {
        "" => None,
        text => Some(api.search_all().with("q", text).with("type", "place").with("limit", PLACES_FOUND).await?.items),
    };
    show(StatementsPage { v, period, statement, places, commission_bps, found })
}
