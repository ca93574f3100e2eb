//! Accounts, from signing up to deleting the account.

use plaza_api::{commands, queries};
use plaza_domain::account::Account;
use plaza_identity::Sessions;
use plaza_reactors::people::{self, People};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Account>()
        .cache(|models| &models.people().cache)
        .reactor(people::SPEC, |node| People {
            use_cases: node.use_cases.clone(),
            read_models: node.read_models.clone(),
            personal_data: node.personal_data.clone(),
        })
        .tidy(|node| async move { Sessions::delete_expired(&node.stores.pool, node.clock.now()).await })
        .after_import(plaza_identity::AFTER_IMPORT)
        .invariant("people", include_str!("invariants/deleted_accounts.sql"))
        .commands(commands::accounts::routes)
        .commands(commands::sessions::routes)
        .commands(commands::passwords::routes)
        .commands(commands::contacts::routes)
        .commands(commands::totp::routes)
        .queries(queries::accounts::routes)
        .queries(queries::proof_of_work::routes)
        .queries(queries::export::routes);
}
