//! Notifications, and their live stream.

use plaza_api::{commands, queries};
use plaza_domain::inbox::Inbox;
use plaza_domain::notice::Notice;

use super::App;
use crate::settings::Role;

pub(super) fn register(app: &mut App) {
    app.aggregate::<Inbox>()
        .aggregate::<Notice>()
        .read_model(|models| &models.notifications().model)
        .task(&[Role::Queries], |node| async move {
            node.read_models.notifications().wake_listeners(&node.subscription).await
        })
        .commands(commands::notifications::routes)
        .queries(queries::notifications::routes);
}
