//! The admin's view of the log, of projections and of dead letters.

use plaza_api::{commands, queries};

use super::App;

pub(super) fn register(app: &mut App) {
    app.commands(commands::admin::routes).queries(queries::admin::routes).queries(queries::audit::routes);
}
