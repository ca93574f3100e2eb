//! Finding the places that are nearest to a point.

use super::App;

pub(super) fn register(app: &mut App) {
    app.read_model(|models| &models.places().nearby.stores.redis);
}
