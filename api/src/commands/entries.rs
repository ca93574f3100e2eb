//! Entering and leaving draws and waiting lists.

use axum::extract::State;
use axum::http::Method;
use plaza_commands::phone_rule::Activity;
use plaza_domain::VoucherId;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::orders::BUY;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(enter, withdraw_entry)).limit(BUY).rushed(Method::PUT)
}

#[derive(Serialize, ToSchema)]
pub(super) struct NewEntry {
    /// `entered` for a draw that is still to be held, and otherwise `waiting`.
    status: &'static str,
    /// My number in that draw.
    ticket: Option<u32>,
}

/// Enter a sale's draw, or join the waiting list of a sale that is sold out.
///
/// An entry is for one unit. When my turn comes, I get an order to pay. Entering again changes nothing. Refused with
/// `not_sold_out`, `entries_closed`, `too_many_entries`, `limit_reached`, `not_started`, `paused`, `ended`,
/// `phone_required` or `account_too_new`.
#[utoipa::path(put, path = "/v1/vouchers/{id}/entry", tag = "Vouchers", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "My entry is stored.", body = NewEntry)))]
pub(super) async fn enter(
    State(app): State<Commands>,
    Id(voucher): Id<VoucherId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<NewEntry>> {
    app.use_cases.resources().phone_rule.admit(command.who.0, Activity::Orders)?;
    let entered = app.use_cases.entries().enter(command.context(), command.who.0, voucher).await?;
    Ok(Answer::ok(
        entered.map(|ticket| NewEntry { status: if ticket.is_some() { "entered" } else { "waiting" }, ticket }),
    ))
}

/// Leave a draw or a waiting list.
///
/// An order that I have won stays.
#[utoipa::path(delete, path = "/v1/vouchers/{id}/entry", tag = "Vouchers", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "I no longer wait.")))]
pub(super) async fn withdraw_entry(
    State(app): State<Commands>,
    Id(voucher): Id<VoucherId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.entries().withdraw(command.context(), command.who.0.id, voucher).await?))
}
