//! Finding any order, for the site's staff.

use axum::Json;
use axum::extract::State;
use plaza_domain::data_view::Shown;
use plaza_domain::order::RedemptionCode;
use plaza_domain::{Caller, Invalid, UserId};
use plaza_projections::orders::{OrderView, OrdersOf};
use serde::Deserialize;
use utoipa::IntoParams;
use uuid::Uuid;

use super::{Order, OrdersQuery};
use crate::access::HandlesOrders;
use crate::parameters::{self, given};
use crate::problem::ApiResult;
use crate::queries::Queries;
use crate::queries::reader::calls;
use crate::queries::request::{List, Parameters, Seen};

calls! {
    find_any_orders() -> List<Order>;
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::queries) struct DeskQuery {
    /// Lists this person's orders.
    #[param(format = Uuid)]
    user_id: Option<String>,
    /// Finds one order by its redemption code, its id, the address of its page, or the id of one of its payments.
    q: Option<String>,
    /// With `user_id`, only orders with this status: `pending`, `paid`, `redeemed`, `cancelled`, `expired`,
    /// `refunded` or `voided`.
    status: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

async fn find(app: &Queries, caller: Caller, seen: Option<i64>, typed: &str) -> ApiResult<Option<OrderView>> {
    let models = &app.read_models;
    Ok(match (typed.split(['/', '?']).find_map(|part| part.parse::<Uuid>().ok()), RedemptionCode::parse(typed)) {
        (Some(id), _) => match models.order_with_payment(seen, caller, id.into()).await? {
            None => models.order_for(seen, caller, id.into()).await?,
            found => found,
        },
        (None, Ok(code)) => models.order_with_code(seen, caller, code).await?,
        (None, Err(_)) => None,
    })
}

/// List a person's orders, newest first, or find one order.
///
/// Only an admin gets their redemption codes. The call is recorded.
#[utoipa::path(get, path = "/v1/admin/orders", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"]), ("bearer" = ["support"])),
    params(DeskQuery), responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn find_any_orders(
    State(app): State<Queries>,
    HandlesOrders(caller): HandlesOrders,
    seen: Seen,
    Parameters(query): Parameters<DeskQuery>,
) -> ApiResult<Json<List<Order>>> {
    let DeskQuery { user_id, q, status, limit, cursor } = query;
    let orders = match (parameters::id::<UserId>("user_id", &user_id)?, given(&q)) {
        (Some(user), None) => {
            OrdersQuery { status, voucher_id: None, held: None, limit, cursor }
                .run(&app, caller, seen, OrdersOf::User(user))
                .await?
        }
        (None, Some(typed)) => {
            let found = find(&app, caller, seen.0, typed).await?;
            List { items: Vec::from_iter(found.map(|order| Order::new(order, app.clock.now()))), next: None }
        }
        _ => return Err(Invalid::new("user_id", "is required, or else q, but not both").into()),
    };
    app.data_views
        .record(caller, Vec::from_iter(orders.items.first().map(|order| order.user_id.into())), Shown::Orders)
        .await?;
    Ok(Json(orders))
}
