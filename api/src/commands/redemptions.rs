//! Redeeming vouchers.

use axum::extract::State;
use plaza_commands::redemptions::{Redeemed, ShownCode};
use plaza_domain::RedemptionId;
use plaza_domain::api_key::Scope;
use plaza_domain::order::{self, RedemptionCode};
use plaza_domain::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(redeem))
        .scope(Scope::Redemptions)
        .route(routes!(undo_redemption))
        .scope(Scope::Redemptions)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"code": "7K3M-Q9ZD-W40T"}))]
pub(super) struct NewRedemption {
    /// In any letter case, with or without its hyphens.
    code: String,
    /// Where it is shown, for someone who works at several places.
    place_id: Option<Uuid>,
    /// How many of the order's units to take.
    #[schema(default = 1, minimum = 1, maximum = 100)]
    quantity: Option<u32>,
    /// Refuses with `partly_redeemed` if a unit was taken before, so that a till can ask before it takes another.
    #[schema(default = false)]
    only_first: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Redemption {
    /// Undoes this redemption, and no other. For an order's first redemption it is the order's id.
    id: Uuid,
    order_id: Uuid,
    voucher_id: Uuid,
    /// The place that took it, which may be a branch.
    place_id: Uuid,
    /// As it was bought.
    title: String,
    /// The units that were taken now.
    quantity: u32,
    /// The order's units that have been taken so far, and those that are left.
    redeemed_quantity: u32,
    unused_quantity: u32,
    /// The price of the units that were taken now, without what has been refunded.
    amount: i64,
    /// The part of that price that has been refunded, or is being refunded.
    refunded_amount: i64,
    currency: String,
    /// How many of the amounts' digits are decimals in this currency.
    decimals: u16,
    #[schema(value_type = String, format = DateTime)]
    redeemed_at: Time,
}

impl Redemption {
    fn new(redeemed: Redeemed, quantity: u32) -> Self {
        let Redeemed { id, order_id, voucher_id, place_id, title, value, refunded, at, redeemed_before, unused } =
            redeemed;
        Self {
            id: id.map_or(order_id.0, Uuid::from),
            order_id: order_id.0,
            voucher_id: voucher_id.0,
            place_id: place_id.0,
            title,
            quantity,
            redeemed_quantity: redeemed_before + quantity,
            unused_quantity: unused,
            amount: value.amount,
            refunded_amount: refunded,
            currency: value.currency.into(),
            decimals: value.currency.decimals(),
            redeemed_at: at,
        }
    }
}

/// Redeem a voucher by its code.
///
/// Refused with `already_redeemed` or `partly_redeemed`, which have `redeemed_at`; `too_few_units`; `refunded`;
/// `voided`; `disputed`; `test_order`;
/// `not_yet_valid`, which has `valid_from`; or `out_of_date`, which has `valid_until`. Another place's code is a 403 `wrong_place`.
#[utoipa::path(post, path = "/v1/redemptions", tag = "Redemptions", security(("bearer" = ["cashier"])),
    request_body = NewRedemption, responses((status = 201, description = "It is used now.", body = Redemption)))]
pub(super) async fn redeem(
    State(app): State<Commands>,
    command: Command<SignedIn, NewRedemption>,
) -> ApiResult<Answer<Redemption>> {
    let NewRedemption { code, place_id, quantity, only_first } = &command.body;
    let shown = ShownCode {
        code: RedemptionCode::parse(code)?,
        counter: place_id.map(Into::into),
        units: order::quantity(*quantity)?,
        only_first: only_first.unwrap_or(false),
    };
    let redeemed = app.use_cases.redemptions().redeem(command.context(), command.who.0, shown).await?;
    Ok(Answer::created(redeemed.map(|redeemed| Redemption::new(redeemed, shown.units))))
}

/// Undo a redemption.
///
/// The code works again, and the order's `redemptions` keep who did what. Doing so again changes nothing. Refused with
/// `refunded`, `voided`, `too_many_undos`, or `redeemed_again` if the voucher has been used since.
#[utoipa::path(delete, path = "/v1/redemptions/{id}", tag = "Redemptions", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is unused.")))]
pub(super) async fn undo_redemption(
    State(app): State<Commands>,
    Id(id): Id<RedemptionId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.redemptions().undo(command.context(), command.who.0, id).await?))
}
