//! Posts, reviews, comments and likes, and their moderation.

use plaza_api::{commands, queries};
use plaza_commands::moderation::erase_reports;
use plaza_commands::posts::{erase_like, erase_post};
use plaza_domain::like::Like;
use plaza_domain::post::Post;
use plaza_domain::report::Report;
use plaza_domain::reviews::Reviews;
use plaza_projections::posts::{OWN_LIKES, OWN_POSTS, OWN_REPORTED_POSTS};

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Post>()
        .aggregate::<Like>()
        .aggregate::<Reviews>()
        .aggregate::<Report>()
        .read_model(|models| &models.posts().model)
        .cache(|models| &models.posts().cache)
        .personal_data(OWN_POSTS, erase_post)
        .personal_data(OWN_REPORTED_POSTS, erase_reports)
        .personal_data(OWN_LIKES, erase_like)
        .invariant("people", include_str!("invariants/ratings.sql"))
        .invariant("people", include_str!("invariants/comments.sql"))
        .commands(commands::posts::routes)
        .commands(commands::moderation::routes)
        .queries(queries::posts::routes)
        .queries(queries::moderation::routes);
}
