//! The routes that an API key's scopes open, at its own place. It can call no other that needs a token.

use plaza_domain::api_key::Scope;

const ROUTES: [(Scope, &str, &str); 18] = [
    (Scope::Books, "GET", "/v1/places/{id}/books"),
    (Scope::Challenges, "POST", "/v1/challenges"),
    (Scope::Challenges, "PATCH", "/v1/challenges/{id}"),
    (Scope::Challenges, "DELETE", "/v1/challenges/{id}"),
    (Scope::Challenges, "GET", "/v1/challenges/{id}/participants"),
    (Scope::Challenges, "PUT", "/v1/challenges/{id}/results/{user_id}"),
    (Scope::Orders, "GET", "/v1/orders/{id}"),
    (Scope::Orders, "GET", "/v1/vouchers/{id}/orders"),
    (Scope::Orders, "GET", "/v1/places/{id}/orders/unused"),
    (Scope::Orders, "GET", "/v1/places/{id}/orders/owed"),
    (Scope::Redemptions, "POST", "/v1/redemptions"),
    (Scope::Redemptions, "DELETE", "/v1/redemptions/{id}"),
    (Scope::Refunds, "POST", "/v1/orders/{id}/refunds"),
    (Scope::Refunds, "POST", "/v1/orders/{id}/cancel"),
    (Scope::Refunds, "POST", "/v1/orders/{id}/refunds/retry"),
    (Scope::Refunds, "POST", "/v1/orders/{id}/void"),
    (Scope::Vouchers, "POST", "/v1/vouchers"),
    (Scope::Vouchers, "PATCH", "/v1/vouchers/{id}"),
];

pub(crate) fn needed(method: &str, route: &str) -> Option<Scope> {
    ROUTES.iter().find(|open| (open.1, open.2) == (method, route)).map(|open| open.0)
}
