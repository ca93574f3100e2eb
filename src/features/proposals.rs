//! Suggestions of places and corrections, and merchants' claims.

use plaza_api::{commands, queries};
use plaza_commands::proposals::erase_proposal;
use plaza_domain::proposal::Proposal;
use plaza_projections::places::OWN_PROPOSALS;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Proposal>()
        .personal_data(OWN_PROPOSALS, erase_proposal)
        .invariant("people", include_str!("invariants/proposals.sql"))
        .commands(commands::proposals::routes)
        .queries(queries::proposals::routes);
}
