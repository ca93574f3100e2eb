//! The operator's details, the logo, the terms and the privacy policy.

use plaza_api::{commands, queries};
use plaza_domain::site::SiteProfile;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<SiteProfile>()
        .cache(|models| &models.site().cache)
        .commands(commands::site::routes)
        .queries(queries::site::routes);
}
