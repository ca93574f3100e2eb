//! A feature's routes and their rules: the rate limit, the scope that an API key needs, and whether the route is part
//! of a user's export.

use std::collections::HashMap;

use axum::http::Method;
use axum::routing::MethodRouter;
use plaza_domain::api_key::Scope;
use plaza_limiter::Limit;
use utoipa::openapi::path::{Operation, PathItem};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::limits::OTHER_COMMANDS;

/// A list of routes. [`Self::limit`], [`Self::scope`] and [`Self::exported`] apply to the route that was added last.
pub struct Routes<S> {
    pub(crate) router: OpenApiRouter<S>,
    pub(crate) rules: RouteRules,
    /// The path and the methods of the route that was added last.
    last: Vec<(String, Method)>,
}

/// The rules that the routes have declared. A route is identified by its path pattern, such as `/v1/places/{id}`.
#[derive(Clone, Debug, Default)]
pub struct RouteRules {
    limits: HashMap<String, Limit>,
    /// The rate limits that are applied by a handler or its use case, rather than by path.
    other_limits: Vec<Limit>,
    scopes: Vec<(String, Method, Scope)>,
    pub(crate) exported: Vec<String>,
}

impl<S: Clone + Send + Sync + 'static> Default for Routes<S> {
    fn default() -> Self {
        Self { router: OpenApiRouter::new(), rules: RouteRules::default(), last: Vec::new() }
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Adds the handlers of one path, as `utoipa_axum::routes!` gives them.
    pub(crate) fn route(mut self, route: UtoipaMethodRouter<S>) -> Self {
        let mut paths = route.1.clone();
        self.last.clear();
        for (path, item) in &mut paths.paths {
            self.last.extend(operations(item).map(|(method, _)| (path.clone(), method)));
        }
        self.router = self.router.routes(route);
        self
    }

    /// Adds a route that the OpenAPI document leaves out.
    pub(crate) fn undocumented(mut self, path: &str, handler: MethodRouter<S>) -> Self {
        self.last.clear();
        self.router = self.router.route(path, handler);
        self
    }

    /// Gives a command its own rate limit. The limit counts per user, or per IP address if the caller is not signed in.
    pub(crate) fn limit(mut self, limit: Limit) -> Self {
        self.rules.limits.extend(self.last.iter().map(|(path, _)| (path.clone(), limit)));
        self
    }

    /// Declares rate limits that a handler or its use case applies, so that an operator can configure them by name.
    pub(crate) fn applies(mut self, limits: impl IntoIterator<Item = Limit>) -> Self {
        self.rules.other_limits.extend(limits);
        self
    }

    /// Allows API keys with this scope to call the route, for the place that the key belongs to. A route that needs a
    /// token and has no scope refuses all API keys.
    pub(crate) fn scope(mut self, scope: Scope) -> Self {
        self.rules.scopes.extend(self.last.iter().map(|(path, method)| (path.clone(), method.clone(), scope)));
        self
    }

    /// Includes this route's list in every user's export, named after the last segment of the path. An `{id}` in the
    /// path is replaced by the user's id.
    pub(crate) fn exported(mut self) -> Self {
        self.rules.exported.extend(self.last.iter().map(|(path, _)| path.clone()));
        self
    }

    /// Adds another feature's routes.
    pub fn merge(mut self, other: Self) -> Self {
        self.router = self.router.merge(other.router);
        self.rules.add(other.rules);
        self
    }
}

impl RouteRules {
    pub(crate) fn add(&mut self, other: Self) {
        self.limits.extend(other.limits);
        self.other_limits.extend(other.other_limits);
        self.scopes.extend(other.scopes);
        self.exported.extend(other.exported);
    }

    /// Returns every rate limit with its default value, sorted by name.
    pub fn default_limits(&self) -> Vec<Limit> {
        let mut all = Vec::from_iter(self.limits.values().chain(&self.other_limits).chain([&OTHER_COMMANDS]).copied());
        all.sort_by_key(|limit| limit.name);
        all.dedup();
        all
    }

    pub(crate) fn limit_of(&self, path: &str) -> Limit {
        self.limits.get(path).copied().unwrap_or(OTHER_COMMANDS)
    }

    pub(crate) fn scope_of(&self, method: &Method, path: &str) -> Option<Scope> {
        let found = self.scopes.iter().find(|(own_path, own_method, _)| own_path == path && own_method == method);
        found.map(|(_, _, scope)| *scope)
    }
}

/// Returns the OpenAPI operations of a path, each with its HTTP method.
pub(crate) fn operations(item: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let all = [
        (Method::GET, &mut item.get),
        (Method::POST, &mut item.post),
        (Method::PUT, &mut item.put),
        (Method::PATCH, &mut item.patch),
        (Method::DELETE, &mut item.delete),
    ];
    all.into_iter().filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}
