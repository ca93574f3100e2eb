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
mod order;
mod pages;
mod queries;
mod views;
mod visit;

use std::sync::Arc;

use axum::{Extension, Router};
use plaza_clock::Clock;
use plaza_domain::Language;

use self::failure::Failure;

#[derive(Clone)]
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
    /// The page for a short link that leads nowhere. Its request has the status as an extension. It reads nothing, as
    /// anyone can ask for it at any rate.
    pub fn dead_end(self) -> Router {
        let visits = axum::middleware::from_fn_with_state((Arc::new(self), Router::new()), visit::receive);
        Router::new().fallback(async |Extension(status)| Failure { status, ..Failure::NOT_FOUND }).layer(visits)
    }

    /// Its fallback is the page for an address that is not known.
    pub fn pages(self, queries: Router) -> Router {
        let visits = axum::middleware::from_fn_with_state((Arc::new(self), queries), visit::receive);
        pages::router().layer(visits).merge(assets::router())
    }
}
