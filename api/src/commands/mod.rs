//! The command router.

pub mod accounts;
pub mod admin;
mod answer;
pub mod api_keys;
pub mod callbacks;
pub mod chains;
pub mod challenges;
pub mod chats;
pub mod contacts;
pub mod districts;
pub mod entries;
pub mod follows;
pub mod images;
pub mod import;
pub mod invitations;
pub mod knowledge;
pub mod links;
pub mod moderation;
pub mod notifications;
pub mod orders;
pub mod participation;
pub mod passwords;
pub mod payments;
pub mod places;
pub mod posts;
pub mod proposals;
pub mod redemptions;
pub mod refunds;
mod request;
pub mod scans;
pub mod screening;
pub mod sessions;
pub mod settlement;
pub mod site;
pub mod staff;
pub mod support;
pub mod synonyms;
pub mod totp;
mod upload;
pub mod vouchers;
pub mod webhooks;

use std::path::PathBuf;
use std::sync::Arc;

use plaza_commands::revocations::Revocations;
use plaza_commands::{Engine, UseCases};
use plaza_domain::catalogue::Catalogue;
use plaza_eventsourcing::Site;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::reactor::DeadLetters;
use plaza_identity::SignIn;
use plaza_limiter::SiteLimiter;
use plaza_messaging::webhooks::{Guard, Webhooks};

pub use upload::Uploads;

use crate::access::Gate;

pub struct CommandState {
    pub gate: Gate,
    pub limiter: SiteLimiter,
    pub site: Site,
    pub log: Log,
    pub sign_in: SignIn,
    pub proof_of_work: crate::ProofOfWork,
    pub phone_region: plaza_identity::Region,
    pub engine: Engine,
    /// The same engine, with the queue that a rush may fill.
    pub rush_engine: Engine,
    pub use_cases: UseCases,
    /// A handler that takes access away records the revocation here before it answers.
    pub revocations: Revocations,
    pub dead_letters: DeadLetters,
    /// The names of the projections that an admin can ask to rebuild.
    pub projection_names: Vec<&'static str>,
    pub catalogue: Arc<Catalogue>,
    pub webhooks: Webhooks,
    pub webhook_guard: Guard,
    /// The folder that holds an uploaded file while the file is imported or decoded.
    pub dir: PathBuf,
    pub uploads: Uploads,
    pub public_url: String,
}

pub type Commands = Arc<CommandState>;
/// Routes that change something.
pub type CommandRoutes = crate::routes::Routes<Commands>;
