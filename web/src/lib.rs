//! Plaza's pages.
//!
//! A page reads its data by calling the API's query handlers on behalf of its visitor, so a page cannot show anything
//! that the API would refuse. Pages only read. To make a change, a page's script calls the command routes.

mod answer;
mod assets;
mod branches;
mod chart;
mod drafts;
mod failure;
mod labels;
mod locale;
mod middleware;
mod order;
mod pages;
mod proposal;
mod structured_data;
mod views;
mod visit;
mod voucher;

use std::sync::Arc;

use axum::extract::Request;
use axum::{Extension, Router};
use plaza_api::queries::Queries;
use plaza_clock::Clock;
use plaza_domain::Language;
use plaza_identity::wechat::Wechat;

use self::failure::Failure;
use self::visit::Visit;

#[derive(Clone)]
pub struct Site {
    pub name: String,
    pub public_url: String,
    pub clock: Clock,
    /// The default language, for a visitor who has not chosen a language and whose browser does not ask for one.
    pub language: Language,
    /// The site's country, as a code of two capital letters. The country decides the default currency and the date
    /// format.
    pub country: String,
    /// Whether the site uses the payment sandbox, in which no real money is paid.
    pub sandbox: bool,
    /// Whether the site sends sign-in codes to phones.
    pub has_sms: bool,
    pub has_mail: bool,
    pub wechat: Arc<Wechat>,
}

impl Site {
    /// Returns the router of the error page for a short link that cannot be followed. The request must have the status
    /// code as an extension. The page runs no query, because anyone can request it without a rate limit.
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
