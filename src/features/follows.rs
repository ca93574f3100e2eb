//! Following and blocking people, and the feed.

use plaza_api::{commands, queries};
use plaza_commands::follows::erase_relationship;
use plaza_domain::follow::Follow;
use plaza_projections::posts::OWN_RELATIONSHIPS;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Follow>()
        .read_model(|models| &models.follows().stores.redis)
        .personal_data(OWN_RELATIONSHIPS, erase_relationship)
        .invariant("people", include_str!("invariants/relationships.sql"))
        .commands(commands::follows::routes)
        .queries(queries::people::routes);
}
