//! The query router.

mod accounts;
mod admin;
mod api_keys;
mod audit;
mod books;
mod challenges;
mod chats;
mod events;
mod export;
mod images;
mod knowledge;
mod leaderboards;
mod link_stats;
mod links;
mod mcp;
mod moderation;
mod notifications;
mod orders;
mod participation;
mod people;
mod places;
mod posts;
mod redirect;
mod request;
mod search;
mod staff;
mod vouchers;
mod webhooks;

use std::sync::Arc;

use plaza_domain::Language;
use plaza_identity::Accounts;
use plaza_infra::{Clock, Files};
use plaza_projections::{ReadModels, Stores};
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use mcp::GuideState;
pub use redirect::Redirects;
pub(crate) use redirect::at_root;

use crate::access::{Gate, Gated};

pub struct QueryState {
    pub gate: Gate,
    pub accounts: Accounts,
    pub read_models: ReadModels,
    pub stores: Stores,
    pub files: Files,
    pub redirects: Redirects,
    pub guide: GuideState,
    pub clock: Clock,
    /// For a user who has chosen none, and whose client asks for none.
    pub language: Language,
    /// Ends live streams, which would otherwise keep the node from stopping.
    pub stopping: CancellationToken,
}

type Queries = Arc<QueryState>;

impl Gated for Queries {
    fn gate(&self) -> &Gate {
        &self.gate
    }
}

pub(crate) fn router() -> OpenApiRouter<Queries> {
    OpenApiRouter::new()
        .routes(routes!(accounts::get_me))
        .routes(routes!(export::export_me))
        .routes(routes!(admin::list_projections))
        .routes(routes!(admin::list_dead_letters))
        .routes(routes!(audit::get_stream))
        .routes(routes!(audit::list_events))
        .routes(routes!(audit::list_causes))
        .routes(routes!(places::list_places))
        .routes(routes!(places::get_place))
        .routes(routes!(places::list_categories))
        .routes(routes!(places::list_favorites))
        .routes(routes!(places::get_favorite))
        .routes(routes!(staff::list_staff))
        .routes(routes!(staff::list_my_roles))
        .routes(routes!(search::search_all))
        .routes(routes!(search::suggest))
        .routes(routes!(vouchers::get_voucher))
        .routes(routes!(vouchers::list_vouchers))
        .routes(routes!(vouchers::list_on_sale))
        .routes(routes!(orders::get_order))
        .routes(routes!(orders::get_order_qr))
        .routes(routes!(books::get_books))
        .routes(routes!(books::get_all_books))
        .routes(routes!(api_keys::list_keys))
        .routes(routes!(webhooks::list_webhooks))
        .routes(routes!(webhooks::get_webhook))
        .routes(routes!(webhooks::list_deliveries))
        .routes(routes!(orders::list_my_orders))
        .routes(routes!(orders::list_voucher_orders))
        .routes(routes!(orders::list_unused_orders))
        .routes(routes!(orders::list_owed_orders))
        .routes(routes!(orders::list_all_owed_orders))
        .routes(routes!(challenges::list_challenges))
        .routes(routes!(challenges::get_challenge))
        .routes(routes!(participation::list_participants))
        .routes(routes!(participation::get_participation))
        .routes(routes!(participation::list_my_challenges))
        .routes(routes!(participation::list_my_points))
        .routes(routes!(leaderboards::top_users))
        .routes(routes!(leaderboards::my_rank))
        .routes(routes!(leaderboards::top_places))
        .routes(routes!(leaderboards::top_vouchers))
        .routes(routes!(notifications::list_notifications))
        .routes(routes!(notifications::count_unread))
        .routes(routes!(notifications::stream_notifications))
        .routes(routes!(posts::list_posts))
        .routes(routes!(posts::get_post))
        .routes(routes!(posts::list_likers))
        .routes(routes!(posts::get_feed))
        .routes(routes!(posts::list_my_posts))
        .routes(routes!(posts::list_my_likes))
        .routes(routes!(people::get_user))
        .routes(routes!(people::list_followers))
        .routes(routes!(people::list_following))
        .routes(routes!(people::list_common_follows))
        .routes(routes!(people::list_my_blocks))
        .routes(routes!(images::get_image))
        .routes(routes!(images::get_avatar))
        .routes(routes!(images::list_my_images))
        .routes(routes!(links::list_links))
        .routes(routes!(links::get_link))
        .routes(routes!(links::get_link_qr))
        .routes(routes!(links::find_link))
        .routes(routes!(links::list_blocked_domains))
        .routes(routes!(link_stats::get_link_stats))
        .routes(routes!(link_stats::export_link_stats))
        .routes(routes!(redirect::redirect))
        .route("/s/{code}/", axum::routing::get(redirect::redirect))
        .routes(routes!(chats::list_chats))
        .routes(routes!(chats::get_chat))
        .routes(routes!(chats::list_messages))
        .routes(routes!(chats::stream::stream_turn))
        .routes(routes!(chats::list_my_messages))
        .routes(routes!(chats::list_preferences))
        .routes(routes!(knowledge::list_documents))
        .route("/mcp", axum::routing::post(mcp::serve))
        .routes(routes!(moderation::list_cases))
        .routes(routes!(moderation::list_my_reports))
}
