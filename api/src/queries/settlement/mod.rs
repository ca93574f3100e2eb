//! Reading what the site and its merchants owe each other.

mod bills;
mod files;
mod statements;
mod terms;

use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, Duty, PlaceId};

pub use bills::{Bill, BillDifference, FailedSplit};
pub use statements::{Amounts, PlaceStatement, Statement, StatementLine, StatementTotals, Transfer};
pub use terms::{MerchantAccount, MerchantTerms, SiteCommission};

use super::{QueryRoutes, QueryState};
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    statements::routes().merge(files::routes()).merge(terms::routes()).merge(bills::routes())
}

/// Admits a place's owners and the site's finance, also after the place has closed.
async fn admit(app: &QueryState, caller: Caller, place: PlaceId) -> ApiResult<()> {
    let places = app.read_models.places();
    if !caller.has(Duty::Books) {
        StaffRole::Owner.admit(places.role_of(caller, place).await?)?;
    }
    places.has_ever_had(place).await?.then_some(()).ok_or_else(|| Problem::not_found("place"))
}
