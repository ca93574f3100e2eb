//! Plaza over HTTP. This is the only crate that knows the wire format.
//!
//! `GET` and `HEAD` belong to the query router, whose state has no engine. Every other method belongs to the command
//! router, whose state has no read model. The one exception is `/mcp`, which only reads.

mod access;
mod address;
mod commands;
mod limits;
mod observe;
mod openapi;
mod operations;
mod parameters;
mod path;
mod picture;
mod problem;
mod qr;
mod queries;
mod scopes;
mod server;
mod spreadsheet;
mod user;
mod version;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};

pub use access::Gate;
pub use address::TrustedProxies;
pub use commands::{CommandState, Uploads};
pub use limits::Limits;
pub use operations::Operations;
pub use queries::{GuideState, QueryState, Redirects};
pub use server::{listen, serve};

use self::problem::Problem;

/// What one node serves. Every node serves its operations routes.
pub struct Routes {
    pub commands: Option<CommandState>,
    pub queries: Option<QueryState>,
    pub operations: Operations,
    /// Whether the payment provider is the sandbox, which has routes of its own.
    pub sandbox: bool,
}

pub fn router(routes: Routes) -> Router {
    let Routes { commands, queries, operations, sandbox } = routes;
    let (command_router, command_document) = commands::router(sandbox).split_for_parts();
    let (query_router, query_document) = queries::router(sandbox).split_for_parts();
    let roles = Roles { commands: commands.is_some(), queries: queries.is_some() };

    let mut router = operations.router();
    if let Some(state) = commands {
        router = router.merge(command_router.with_state(Arc::new(state)));
    }
    if let Some(state) = queries {
        router = router.merge(query_router.with_state(Arc::new(state)));
    }
    if roles.commands || roles.queries {
        router = router.merge(openapi::router(command_document.merge_from(query_document)));
    }
    router
        .fallback(async move |method: Method, uri: Uri| roles.unserved(&method, &uri, StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(async move |method: Method, uri: Uri| {
            roles.unserved(&method, &uri, StatusCode::METHOD_NOT_ALLOWED)
        })
        .layer(axum::middleware::from_fn_with_state(Arc::default(), observe::observe))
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
