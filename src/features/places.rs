//! Places, their import and export, their districts, and favourites.

use plaza_api::{commands, queries};
use plaza_commands::places::erase_favorite;
use plaza_domain::closure::Closure;
use plaza_domain::district::Districts;
use plaza_domain::favorite::Favorite;
use plaza_domain::place::Place;
use plaza_identity::Directory;
use plaza_projections::places::OWN_FAVORITES;
use plaza_reactors::closures::{self, Closures};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Place>()
        .aggregate::<Closure>()
        .aggregate::<Favorite>()
        .aggregate::<Districts>()
        .read_model(|models| &models.places().model)
        .cache(|models| &models.places().cache)
        .reactor(closures::SPEC, |node| Closures {
            use_cases: node.use_cases.clone(),
            read_models: node.read_models.clone(),
            accounts: Directory { pool: node.stores.pool.clone() },
            log: node.stores.log.clone(),
        })
        .personal_data(OWN_FAVORITES, erase_favorite)
        .commands(commands::places::routes)
        .commands(commands::import::routes)
        .commands(commands::districts::routes)
        .queries(queries::districts::routes)
        .queries(queries::directions::routes)
        .queries(queries::place_export::routes)
        .queries(queries::crawlers::routes)
        .queries(queries::places::routes);
}
