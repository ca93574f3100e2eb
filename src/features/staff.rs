//! A place's staff, and its API keys.

use plaza_api::{commands, queries};
use plaza_commands::staff::erase_role;
use plaza_domain::api_key::ApiKey;
use plaza_domain::staff::Staff;
use plaza_projections::places::OWN_ROLES;
use plaza_reactors::staff_reviews::{self, StaffReviews};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Staff>()
        .aggregate::<ApiKey>()
        .reactor(staff_reviews::SPEC, |node| StaffReviews { places: node.use_cases.places().clone() })
        .personal_data(OWN_ROLES, erase_role)
        .commands(commands::staff::routes)
        .commands(commands::api_keys::routes)
        .queries(queries::staff::routes)
        .queries(queries::api_keys::routes);
}
