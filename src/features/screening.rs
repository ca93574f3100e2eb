//! The word list, and the texts that wait for a moderator.

use plaza_api::{commands, queries};
use plaza_commands::screening::holds::erase_hold;
use plaza_domain::hold::Hold;
use plaza_domain::word_list::WordList;
use plaza_projections::oversight::OWN_HOLDS;

use super::App;

pub(super) fn register(app: &mut App) {
    app.aggregate::<WordList>()
        .aggregate::<Hold>()
        .read_model(|models| &models.oversight().model)
        .personal_data(OWN_HOLDS, erase_hold)
        .commands(commands::screening::routes)
        .queries(queries::screening::routes);
}
