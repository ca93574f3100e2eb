//! The command router.

mod accounts;
mod admin;
mod answer;
mod api_keys;
mod body;
mod challenges;
mod chats;
mod follows;
mod images;
mod import;
mod knowledge;
mod links;
mod moderation;
mod notifications;
mod orders;
mod participation;
mod passwords;
mod payments;
mod places;
mod posts;
mod redemptions;
mod refunds;
mod request;
mod scans;
mod staff;
mod upload;
mod vouchers;
mod webhooks;

use std::path::PathBuf;
use std::sync::Arc;

use plaza_commands::revocations::Revocations;
use plaza_commands::{Engine, UseCases};
use plaza_identity::SignIn;
use plaza_infra::Site;
use plaza_infra::limiter::{Limit, Limiter};
use plaza_infra::log::Log;
use plaza_infra::reactor::DeadLetters;
use plaza_infra::webhooks::{Guard, Webhooks};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use body::{field_error, read as read_body};
pub use upload::Uploads;

use crate::access::Gate;
use crate::limits::Limits;
use crate::problem::{ApiResult, Problem};

pub struct CommandState {
    pub gate: Gate,
    pub limiter: Limiter,
    pub limits: Limits,
    pub site: Site,
    pub log: Log,
    pub sign_in: SignIn,
    pub phone_region: plaza_identity::Region,
    pub engine: Engine,
    pub use_cases: UseCases,
    /// A handler that takes access away has that recorded here before it answers.
    pub revocations: Revocations,
    pub dead_letters: DeadLetters,
    /// Those that a rebuild may be asked for.
    pub projection_names: Vec<&'static str>,
    pub webhooks: Webhooks,
    pub webhook_guard: Guard,
    /// Where a file waits while it is imported or decoded.
    pub dir: PathBuf,
    pub uploads: Uploads,
    pub local_currency: Option<plaza_domain::Currency>,
}

type Commands = Arc<CommandState>;

impl CommandState {
    async fn limit(&self, limit: Limit, subject: u128) -> ApiResult<()> {
        self.limiter.attempt(limit, subject).await?.map_or(Ok(()), |wait| Err(Problem::rate_limited(limit.name, wait)))
    }

    /// Limits by something personal, of which only a keyed hash reaches Redis.
    async fn limit_by(&self, limit: Limit, subject: &str) -> ApiResult<()> {
        self.limit(limit, self.site.digest("limit", &[subject.as_bytes()])).await
    }
}

pub(crate) fn router(sandbox: bool) -> OpenApiRouter<Commands> {
    let router = OpenApiRouter::new()
        .routes(routes!(accounts::send_code))
        .routes(routes!(accounts::sign_in))
        .routes(routes!(accounts::sign_out))
        .routes(routes!(accounts::sign_up))
        .routes(routes!(accounts::change_me, accounts::leave))
        .routes(routes!(accounts::erase_user))
        .routes(routes!(passwords::change_password))
        .routes(routes!(passwords::end_my_other_sessions))
        .routes(routes!(passwords::end_sessions))
        .routes(routes!(admin::retry_dead_letter))
        .routes(routes!(admin::rebuild_projection))
        .routes(routes!(scans::scan))
        .routes(routes!(places::create_place))
        .routes(routes!(places::change_place, places::close_place))
        .routes(routes!(places::reopen_place))
        .routes(routes!(places::add_favorite, places::remove_favorite))
        .routes(routes!(staff::appoint_staff, staff::remove_staff))
        .routes(routes!(import::import_places))
        .routes(routes!(vouchers::create_voucher))
        .routes(routes!(vouchers::change_voucher))
        .routes(routes!(orders::place_order))
        .routes(routes!(orders::cancel_order))
        .routes(routes!(refunds::refund_order))
        .routes(routes!(refunds::void_order))
        .routes(routes!(refunds::retry_refunds))
        .routes(routes!(refunds::settle_refunds))
        .routes(routes!(payments::start_payment))
        .routes(routes!(payments::stripe_webhook))
        .routes(routes!(payments::gateway_callback))
        .routes(routes!(redemptions::redeem))
        .routes(routes!(redemptions::undo_redemption))
        .routes(routes!(api_keys::create_key))
        .routes(routes!(api_keys::revoke_key))
        .routes(routes!(webhooks::create_webhook))
        .routes(routes!(webhooks::change_webhook, webhooks::delete_webhook))
        .routes(routes!(webhooks::replace_secret))
        .routes(routes!(webhooks::redeliver))
        .routes(routes!(challenges::create_challenge))
        .routes(routes!(challenges::change_challenge, challenges::cancel_challenge))
        .routes(routes!(participation::join_challenge, participation::leave_challenge))
        .routes(routes!(participation::record_result))
        .routes(routes!(notifications::read_notification))
        .routes(routes!(notifications::read_notifications))
        .routes(routes!(posts::publish_post))
        .routes(routes!(posts::delete_post))
        .routes(routes!(posts::like_post, posts::unlike_post))
        .routes(routes!(images::upload_image))
        .routes(routes!(images::set_avatar, images::remove_avatar))
        .routes(routes!(follows::follow_user, follows::unfollow_user))
        .routes(routes!(follows::block_user, follows::unblock_user))
        .routes(routes!(links::create_link))
        .routes(routes!(links::change_link, links::delete_link))
        .routes(routes!(links::add_favorite_link, links::remove_favorite_link))
        .routes(routes!(links::block_link, links::unblock_link))
        .routes(routes!(links::block_domain, links::unblock_domain))
        .routes(routes!(import::import_links))
        .routes(routes!(chats::start_chat))
        .routes(routes!(chats::rename_chat, chats::delete_chat))
        .routes(routes!(chats::send_message))
        .routes(routes!(chats::stop_chat))
        .routes(routes!(chats::forget_preference))
        .routes(routes!(knowledge::add_document))
        .routes(routes!(knowledge::remove_document))
        .routes(routes!(moderation::report_post))
        .routes(routes!(moderation::report_user))
        .routes(routes!(moderation::dismiss_reports))
        .routes(routes!(moderation::hide_post, moderation::restore_post))
        .routes(routes!(moderation::suspend_user, moderation::reinstate_user));
    if sandbox { router.routes(routes!(payments::confirm_sandbox_payment)) } else { router }
}
