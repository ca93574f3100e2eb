//! Finding duplicate places, and merging them.

use plaza_api::queries;
use plaza_reactors::merges::{self, Merges};

use super::App;

pub(super) fn register(app: &mut App) {
    app.reactor(merges::SPEC, |node| Merges {
        use_cases: node.use_cases.clone(),
        read_models: node.read_models.clone(),
    })
    .invariant("people", include_str!("invariants/merges.sql"))
    .queries(queries::duplicates::routes);
}
