//! The test kit: [`Scenario`] for business rules, which needs no server, and [`TestDatabase`] for everything else.

mod database;
mod scenario;

pub use database::TestDatabase;
pub use scenario::{Outcome, Scenario};
