//! Challenges, and who takes part in them.

use plaza_api::{commands, queries};
use plaza_commands::challenges::erase_slot;
use plaza_domain::challenge::Challenge;
use plaza_domain::participation::Participation;
use plaza_projections::challenges::OWN_SLOTS;
use plaza_reactors::schedule::{self, Schedule};

use super::App;

/// These invariants all begin with the same query for the moves of participants.
macro_rules! on_moves {
    ($invariant:literal) => {
        concat!(include_str!("invariants/moves.sql"), include_str!(concat!("invariants/", $invariant, ".sql")))
    };
}

pub(super) fn register(app: &mut App) {
    app.aggregate::<Challenge>()
        .aggregate::<Participation>()
        .read_model(|models| &models.challenges().model)
        .cache(|models| &models.challenges().cache)
        .scheduler(schedule::NAME, |node| Schedule {
            commands: node.use_cases.challenges().clone(),
            challenges: node.read_models.challenges().clone(),
        })
        .personal_data(OWN_SLOTS, erase_slot)
        .invariant("challenges", on_moves!("slots"))
        .invariant("challenges", on_moves!("waiting_lists"))
        .invariant("challenges", on_moves!("participants"))
        .invariant("challenges", on_moves!("challenge_terms"))
        .commands(commands::challenges::routes)
        .commands(commands::participation::routes)
        .queries(queries::challenges::routes)
        .queries(queries::participation::routes);
}
