//! The AI guide: its chats, what it knows, and its tools over MCP.

use plaza_api::{commands, queries};
use plaza_commands::chats::{erase_chat, erase_preference};
use plaza_domain::chat::Chat;
use plaza_domain::knowledge::Knowledge;
use plaza_domain::preferences::Preferences;
use plaza_projections::chats::{OWN_CHATS, OWN_PREFERENCES};
use plaza_reactors::guide;

use super::{App, Services};
use crate::settings::Role;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Chat>()
        .aggregate::<Preferences>()
        .aggregate::<Knowledge>()
        .read_model(|models| &models.chats().model)
        .read_model(|models| &models.passages().knowledge)
        .read_model(|models| &models.passages().profiles)
        .read_model(|models| &models.passages().reviews)
        .shared_reactor(guide::SPEC, |node| node.guide.clone())
        .job(|node| async move { node.guide.run(&node.stores.pool).await })
        .task(&[Role::Queries, Role::Workers], keep_indexes)
        .personal_data(OWN_CHATS, erase_chat)
        .personal_data(OWN_PREFERENCES, erase_preference)
        .commands(commands::chats::routes)
        .commands(commands::knowledge::routes)
        .queries(queries::chats::routes)
        .queries(queries::knowledge::routes)
        .queries(queries::mcp::routes);
}

/// A worker with a language model builds its indexes before the first turn. Other nodes build an index when they first
/// need it.
async fn keep_indexes(node: Services) {
    let tools = &node.guide.tools;
    let is_eager = node.roles.contains(&Role::Workers) && node.guide.model.is_some();
    tokio::join!(tools.retrieval.keep(is_eager), tools.read_models.chats().wake_waiters(&node.subscription));
}
