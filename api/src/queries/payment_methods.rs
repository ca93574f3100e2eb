//! The ways in which an order can be paid.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use plaza_domain::{Currency, OrderId};
use plaza_payments::{Method, PaymentProvider};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, Seen};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::parameters::browser;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_payment_methods))
}

calls! {
    list_payment_methods(order: Uuid) -> List<PaymentMethod>;
}

#[derive(Serialize, ToSchema)]
pub struct PaymentMethod {
    pub provider: &'static str,
    pub method: &'static str,
    /// For `jsapi`: WeChat's page that comes back to the order's page at once, with a `code` and `state=pay`. Send that
    /// code as `wechat_code`.
    pub consent_url: Option<String>,
}

/// List the ways to pay an order that work in the caller's browser.
///
/// The browser is told by its `User-Agent`. The first way is the one that a payment without a choice takes.
#[utoipa::path(get, path = "/v1/orders/{id}/payment-methods", tag = "Payments", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "All of them.", body = List<PaymentMethod>)))]
pub(super) async fn list_payment_methods(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<OrderId>,
    headers: HeaderMap,
) -> ApiResult<Json<List<PaymentMethod>>> {
    let order = app.read_models.order_for(seen, caller, id).await?.ok_or_else(|| Problem::not_found("order"))?;
    let currency = Currency::try_from(order.currency.clone()).map_err(Problem::fault)?;
    let offered = app.providers.offered();
    // The accounts are read only if they matter, so that paying does not depend on the read model of the settlement.
    let needs_account = |provider: &dyn PaymentProvider| {
        app.providers.obstacle(provider, currency, false) != app.providers.obstacle(provider, currency, true)
    };
    let accounts = match offered.iter().any(|provider| needs_account(&**provider)) {
        true => app.read_models.merchant_accounts(seen, order.seller_id()).await?,
        false => Vec::new(),
    };
    let consent_url = app.wechat.silent_consent_url(&format!("{}/orders/{id}", app.public_url), "pay");
    let mut items = Vec::new();
    for provider in offered {
        let has_account = accounts.iter().any(|account| account.provider == provider.name());
        if app.providers.obstacle(&**provider, currency, has_account).is_some() {
            continue;
        }
        let methods = provider.methods(browser(&headers)).into_iter();
        items.extend(methods.filter(|method| *method != Method::Jsapi || consent_url.is_some()).map(|method| {
            let consent_url = consent_url.clone().filter(|_| method == Method::Jsapi);
            PaymentMethod { provider: provider.name(), method: method.into(), consent_url }
        }));
    }
    Ok(Json(List { items, next: None }))
}
