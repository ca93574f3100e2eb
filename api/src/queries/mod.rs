//! The query router.

pub mod accounts;
pub mod admin;
pub mod api_keys;
pub mod audit;
pub mod books;
pub mod chains;
pub mod challenges;
pub mod chats;
pub(crate) mod costly;
pub mod crawlers;
pub mod directions;
pub mod districts;
pub mod duplicates;
pub mod entries;
mod events;
pub mod export;
pub mod images;
pub mod invitations;
pub mod knowledge;
pub mod leaderboards;
pub mod link_stats;
pub mod links;
pub mod mcp;
pub mod moderation;
pub mod notifications;
pub mod orders;
pub mod participation;
pub mod payment_methods;
pub mod people;
pub mod place_export;
pub mod places;
pub mod posts;
pub mod proof_of_work;
pub mod proposals;
mod reader;
pub mod redirect;
mod request;
pub mod screening;
pub mod search;
pub mod settlement;
pub mod site;
pub mod staff;
pub mod support;
pub mod synonyms;
pub mod vouchers;
pub mod webhooks;

use std::sync::Arc;

use plaza_clock::Clock;
use plaza_commands::data_views::DataViews;
use plaza_domain::Language;
use plaza_domain::catalogue::Catalogue;
use plaza_eventsourcing::Application;
use plaza_identity::Directory;
use plaza_media::Files;
use plaza_projections::{ReadModels, Stores};
use tokio_util::sync::CancellationToken;

pub use costly::{Cost, CostlyQueries};
pub use export::ExportSource;
pub use mcp::GuideState;
pub use reader::{Call, Reader};
pub use redirect::Redirects;
pub(crate) use redirect::at_root;
pub use request::List;

use crate::access::{Gate, Gated};

pub struct QueryState {
    pub gate: Gate,
    pub costly: CostlyQueries,
    pub accounts: Directory,
    pub phone_region: plaza_identity::Region,
    pub proof_of_work: crate::ProofOfWork,
    pub data_views: DataViews,
    pub site_name: String,
    pub public_url: String,
    pub providers: plaza_payments::Providers,
    pub wechat: Arc<plaza_identity::wechat::Wechat>,
    /// Whether a screening service judges pictures. A picture that it has not seen yet is then only for its owner.
    pub screens_pictures: bool,
    /// Used to read the status of the projections and reactors, and to look up aggregate types.
    pub application: Application,
    pub catalogue: Arc<Catalogue>,
    pub export: ExportSource,
    pub read_models: ReadModels,
    pub stores: Stores,
    pub files: Files,
    pub redirects: Redirects,
    pub guide: GuideState,
    pub clock: Clock,
    /// The default language, for a user who has not chosen a language and whose client does not ask for one.
    pub language: Language,
    /// Cancelled when the node stops. This ends the streams of server-sent events, which would otherwise keep the node
    /// running.
    pub stopping: CancellationToken,
}

pub type Queries = Arc<QueryState>;
/// Routes that only read.
pub type QueryRoutes = crate::routes::Routes<Queries>;

impl Gated for Queries {
    fn gate(&self) -> &Gate {
        &self.gate
    }
}
