//! The providers' daily bills, their differences from the log, and the splits that have failed.

use askama::Template;
use chrono::{Days, TimeDelta};
use plaza_api::queries::List;
use plaza_api::queries::settlement::{Bill, BillDifference, FailedSplit};
use plaza_domain::time::Day;

use crate::failure::{Page, show};
use crate::visit::{Api, SiteStaff, Visit};

/// The providers count their days in Beijing time, whatever the site's zone is.
const BEIJING: TimeDelta = TimeDelta::hours(8);
/// From the start of a bill's day. The bill is ready at 10:00 on the next day.
const OVERDUE_AFTER: TimeDelta = TimeDelta::hours(24 + 10 + 24);

fn yesterday(v: &Visit) -> Day {
    (v.now + BEIJING).date_naive() - Days::new(1)
}

/// Whether a bill is still not matched a whole day after it should have been ready.
pub(super) fn is_overdue(v: &Visit, bill: &Bill) -> bool {
    bill.due_at.is_some() && bill.matched_at.is_none() && bill.day <= (v.now + BEIJING - OVERDUE_AFTER).date_naive()
}

#[derive(Template)]
#[template(path = "admin/bills.html")]
struct BillsPage {
    v: Visit,
    shows_open: bool,
    differences: List<BillDifference>,
    splits: List<FailedSplit>,
    bills: List<Bill>,
    /// The last day that can have a bill.
    yesterday: String,
}

impl BillsPage {
    fn is_fetching(&self) -> bool {
        self.bills.items.iter().any(|bill| bill.due_at.is_some_and(|at| at <= self.v.now))
    }
}

/// Each of the three lists has its own cursor.
pub(super) async fn bills(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let status = v.choice("status", &["open", "resolved"]);
    let differences = v.paged(api.list_differences().with("status", status)).await?;
    let splits = api.list_failed_splits().with("cursor", v.parameter("splits")).await?;
    let bills = api.list_bills().with("cursor", v.parameter("bills")).await?;
    let yesterday = yesterday(&v).to_string();
    show(BillsPage { v, shows_open: status == "open", differences, splits, bills, yesterday })
}
