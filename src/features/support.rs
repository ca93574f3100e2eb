//! The support desk, the site's roles, and the record of who looked at personal data.

use plaza_api::{commands, queries};
use plaza_domain::data_view::DataView;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<DataView>().commands(commands::support::routes).queries(queries::support::routes);
}
