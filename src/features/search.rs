//! Searching for places, vouchers, challenges and posts.

use plaza_api::{commands, queries};
use plaza_domain::synonyms::Synonyms;
use plaza_eventsourcing::Application;
use plaza_eventsourcing::projection::on_nodes;
use plaza_projections::{ReadModels, search};
use tokio_util::sync::CancellationToken;

use super::{App, Services};
use crate::settings::Role;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Synonyms>()
        .read_model(|models| &models.synonyms().model)
        .cache(|models| &models.synonyms().cache)
        .read_models_with(add_index)
        .graceful_task(&[Role::Queries], keep_own_index)
        .commands(commands::synonyms::routes)
        .queries(queries::synonyms::routes)
        .queries(queries::search::routes);
}

/// If the site has a search server, the workers maintain its index. Otherwise each node that answers queries maintains
/// its own index.
fn add_index(application: &mut Application, models: &ReadModels) {
    match models.search().filter(|search| !search.index.is_on_nodes()) {
        Some(on_server) => application.read_model(on_server.model.clone()),
        None => application.read_model_on_nodes(search::NAME),
    };
}

async fn keep_own_index(node: Services, stop: CancellationToken) {
    if let Some(search) = node.read_models.search().filter(|search| search.index.is_on_nodes()) {
        on_nodes::host(search.model.projection(), &node.subscription, &node.name, stop).await;
    }
}
