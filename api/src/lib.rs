//! Plaza over HTTP. This crate defines the wire format. The web pages get the same answers through a [`Reader`].
//!
//! `GET` and `HEAD` belong to the query router, whose state has no engine. Every other method belongs to the command
//! router, whose state has no read model. The one exception is `/mcp`, which only reads.

mod access;
mod address;
mod body;
mod browser;
pub mod commands;
pub mod cookie;
mod invitation;
pub mod language;
mod limits;
mod observe;
mod openapi;
mod operations;
mod other_front_ends;
mod parameters;
mod path;
mod picture;
mod problem;
mod proof_of_work;
mod qr;
pub mod queries;
mod routes;
mod server;
mod spreadsheet;
mod user;
mod version;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use tower_service::Service;
use utoipa_axum::router::OpenApiRouter;

pub use access::Gate;
pub use address::TrustedProxies;
pub use browser::SessionCookie;
pub use commands::{CommandRoutes, CommandState, Uploads};
pub use invitation::Invitation;
pub use operations::{MetricsAccess, Operations};
pub use picture::Image;
pub use problem::{ApiResult, Problem, error_codes};
pub use proof_of_work::{ProofOfWork, ProofRule};
pub use queries::{Call, Cost, CostlyQueries, ExportSource, GuideState, QueryRoutes, QueryState, Reader, Redirects};
pub use routes::RouteRules;
pub use server::{listen, serve};
pub use user::{Me, TotpSetup};
pub use webhook::Webhook;

/// The routes of all features.
#[derive(Default)]
pub struct Api {
    pub commands: CommandRoutes,
    pub queries: QueryRoutes,
}

impl Api {
    /// Returns the rate limits and scopes that the routes have declared.
    pub fn rules(&self) -> RouteRules {
        let mut rules = self.commands.rules.clone();
        rules.add(self.queries.rules.clone());
        rules
    }

    pub fn export_source(&self) -> ExportSource {
        ExportSource::new(&self.queries)
    }
}

/// The state of each router that one node serves. Every node serves its operations routes.
pub struct NodeState {
    pub commands: Option<CommandState>,
    pub queries: Option<QueryState>,
    pub operations: Operations,
    /// Whether each request gets a span.
    pub is_traced: bool,
    /// The origins whose scripts may call the API.
    pub cors_origins: Vec<HeaderValue>,
}

/// Builds a node's router. `pages` receives the state of the query router, and returns the router of the web pages.
pub fn router(api: Api, state: NodeState, pages: impl FnOnce(queries::Queries) -> Router) -> Router {
    let NodeState { commands, queries, operations, is_traced, cors_origins } = state;
    let rules = api.rules();
    let roles = Roles { commands: commands.is_some(), queries: queries.is_some() };
    let queries = queries.map(Arc::new);
    let costly = |route: OpenApiRouter<_>, cost| match queries.clone() {
        Some(state) => route.route_layer(axum::middleware::from_fn_with_state((state, cost), queries::costly::run)),
        None => route,
    };
    let (command_router, command_document) = api.commands.router(|route, _| route).split_for_parts();
    let (query_router, query_document) = api.queries.router(costly).split_for_parts();

    let mut router = operations.router();
    if let Some(state) = commands {
        router = router.merge(command_router.with_state(Arc::new(state)));
    }
    let pages = queries.clone().map(pages);
    let queries = queries.map(|state| query_router.with_state(state));
    router = queries.into_iter().chain(pages.clone()).fold(router, Router::merge);
    if roles.commands || roles.queries {
        router = router.merge(openapi::router(command_document.merge_from(query_document), &rules));
    }
    router = router
        .fallback(async move |request: Request| match pages.filter(|_| wants_page(&request)) {
            Some(mut pages) => pages.call(request).await.into_response(),
            None => roles.unserved(request.method(), request.uri(), StatusCode::NOT_FOUND).into_response(),
        })
        .method_not_allowed_fallback(async move |method: Method, uri: Uri| {
            roles.unserved(&method, &uri, StatusCode::METHOD_NOT_ALLOWED)
        });
    if !cors_origins.is_empty() {
        router = router.layer(other_front_ends::cors(&cors_origins));
    }
    router.layer(observe::layer(is_traced))
}

fn wants_page(request: &Request) -> bool {
    request.method() == Method::GET
        && browser::wants_page(request.headers())
        && !request.uri().path().starts_with("/v1/")
}

#[derive(Clone, Copy)]
struct Roles {
    commands: bool,
    queries: bool,
}

impl Roles {
    fn unserved(self, method: &Method, uri: &Uri, status: StatusCode) -> Problem {
        let reads = [Method::GET, Method::HEAD].contains(method) || uri.path() == "/mcp";
        let (code, cause) = match status {
            StatusCode::NOT_FOUND => ("not_found", "there is no such route"),
            _ => ("method_not_allowed", "this route does not take that method"),
        };
        let hint = match (reads, self) {
            (true, Self { queries: false, .. }) => "this node does not have the queries role",
            (false, Self { commands: false, .. }) => "this node does not have the commands role",
            _ => "/docs lists them all",
        };
        Problem::new(status, code, format!("{cause}; {hint}"))
    }
}
