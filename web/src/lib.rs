//! Plaza's pages.
//!
//! A page reads through typed calls to the API's query handlers, as its visitor, so it can show nothing that the API
//! would refuse. A page changes nothing: its script calls the command routes.

mod assets;
mod chart;
mod drafts;
mod failure;
mod labels;
mod locale;
mod middleware;
mod order;
mod pages;
mod views;
mod visit;

use std::sync::Arc;

use axum::extract::Request;
use axum::{Extension, Router};
use plaza_api::queries::Queries;
use plaza_clock::Clock;
use plaza_domain::Language;

use self::failure::Failure;
use self::visit::Visit;

#[derive(Clone)]
pub struct Site {
    pub name: String,
    pub public_url: String,
    pub clock: Clock,
    /// The language for a visitor who asks for none.
    pub language: Language,
    /// The country's two capital letters. The country decides the usual currency, and how dates are written.
    pub country: String,
    /// Whether the site takes play money.
    pub sandbox: bool,
}

impl Site {
    /// Returns the page for a short link that leads nowhere. The request must have the status as an extension. The page
    /// reads nothing, because anyone can ask for it at any rate.
    pub fn dead_end(self) -> Router {
        let site = Arc::new(self);
        Router::new()
            .fallback(async move |Extension(status), request: Request| {
                let visit = Visit::new(site, &request, Err(Failure::FORBIDDEN));
                middleware::failure_page(Failure { status, ..Failure::NOT_FOUND }, visit)
            })
            .layer(axum::middleware::map_response(middleware::add_headers))
    }

    /// Returns the router of all pages. Its fallback is the page for an unknown address.
    pub fn pages(self, queries: Queries) -> Router {
        let visits = axum::middleware::from_fn_with_state((Arc::new(self), queries), middleware::receive);
        pages::router().layer(visits).merge(assets::router())
    }
}
