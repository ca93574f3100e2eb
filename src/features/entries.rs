//! Draws and waiting lists.

use plaza_api::{commands, queries};
use plaza_commands::entries::erase_entry;
use plaza_projections::vouchers::OWN_ENTRIES;
use plaza_reactors::awards::{self, Awards};

use super::App;

pub(super) fn register(app: &mut App) {
    app.scheduler(awards::NAME, |node| Awards {
        entries: node.use_cases.entries().clone(),
        vouchers: node.read_models.vouchers().clone(),
        pool: node.stores.pool.clone(),
    })
    .cache(|models| &models.vouchers().entrants)
    .personal_data(OWN_ENTRIES, erase_entry)
    .invariant("stock", include_str!("invariants/draws.sql"))
    .invariant("stock", include_str!("invariants/entries.sql"))
    .commands(commands::entries::routes)
    .queries(queries::entries::routes);
}
