//! Chains of places.

use plaza_api::{commands, queries};
use plaza_domain::chain::Chains;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Chains>()
        .invariant("orders", include_str!("invariants/branches.sql"))
        .commands(commands::chains::routes)
        .queries(queries::chains::routes);
}
