//! Plaza's pages.
//!
//! A page reads by calling the query router in process, as its visitor, so it can show nothing that the API would not.
//! It changes nothing: its script calls the command routes.

mod assets;
mod chart;
mod drafts;
mod failure;
mod labels;
mod locale;
mod pages;
mod queries;
mod views;
mod visit;

use std::sync::Arc;

use axum::Router;
use plaza_domain::Language;
use plaza_infra::Clock;

pub struct Site {
    pub name: String,
    pub public_url: String,
    pub clock: Clock,
    /// For a visitor who asks for none.
    pub language: Language,
    /// Its two capital letters. It decides the usual currency, and how dates are written.
    pub country: String,
    /// Whether it takes play money.
    pub sandbox: bool,
}

impl Site {
    /// Its fallback is the page for an address that is not known.
    pub fn pages(self, queries: Router) -> Router {
        let visits = axum::middleware::from_fn_with_state((Arc::new(self), queries), visit::receive);
        pages::router().layer(visits).merge(assets::router())
    }
}
