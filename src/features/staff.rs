//! A place's staff, invitations to join it, and its API keys.

use plaza_api::{commands, queries};
use plaza_commands::staff::erase_role;
use plaza_domain::api_key::ApiKey;
use plaza_domain::invitation::Invitation;
use plaza_domain::staff::Staff;
use plaza_identity::invitations;
use plaza_projections::places::OWN_ROLES;
use plaza_reactors::staff_reviews::{self, StaffReviews};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Staff>()
        .aggregate::<ApiKey>()
        .aggregate::<Invitation>()
        .tidy(|node| async move { invitations::delete_expired(&node.stores.pool, node.clock.now()).await })
        .reactor(staff_reviews::SPEC, |node| StaffReviews { places: node.use_cases.places().clone() })
        .personal_data(OWN_ROLES, erase_role)
        .commands(commands::staff::routes)
        .commands(commands::api_keys::routes)
        .commands(commands::invitations::routes)
        .queries(queries::invitations::routes)
        .queries(queries::staff::routes)
        .queries(queries::api_keys::routes);
}
