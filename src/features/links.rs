//! Short links, and their clicks.

use plaza_api::{commands, queries};
use plaza_cache::CacheSettings;
use plaza_commands::links::erase_link;
use plaza_domain::blocklist::Blocklist;
use plaza_domain::clicks::Clicks;
use plaza_domain::link::Link;
use plaza_projections::links::OWN_LINKS;

use super::App;
use crate::settings::Role;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Link>()
        .aggregate::<Blocklist>()
        .aggregate::<Clicks>()
        .read_model(|models| &models.links().model)
        .read_model(|models| &models.links().clicks.model)
        .task(&[Role::Queries], |node| async move {
            let cache =
                CacheSettings { entries: node.settings.links.link_cache_entries as usize, ..node.cache_settings() };
            node.read_models
                .links()
                .keep_caches_current(&node.subscription, &node.stores.redis, &node.clock, cache)
                .await;
        })
        .task(&[Role::Workers], |node| async move { node.use_cases.clicks().receive(&node.bus).await })
        .personal_data(OWN_LINKS, erase_link)
        .commands(commands::links::routes)
        .queries(queries::links::routes)
        .queries(queries::link_stats::routes)
        .queries(queries::redirect::routes);
}
