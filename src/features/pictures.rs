//! Uploaded pictures, and avatars.

use plaza_api::{commands, queries};
use plaza_commands::images::erase_image;
use plaza_domain::image::Image;
use plaza_projections::posts::OWN_IMAGES;
use plaza_reactors::pictures::{self, Pictures, Unused};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Image>()
        .reactor(pictures::SPEC, |node| Pictures { images: node.use_cases.images().clone() })
        .scheduler(pictures::UNUSED_NAME, |node| Unused {
            images: node.use_cases.images().clone(),
            posts: node.read_models.posts().clone(),
        })
        .personal_data(OWN_IMAGES, erase_image)
        .commands(commands::images::routes)
        .queries(queries::images::routes);
}
