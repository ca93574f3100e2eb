//! The middleware of every page. It identifies the visitor, renders error pages, and adds the security headers.

use std::sync::Arc;

use askama::Template;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use plaza_api::Reader;
use plaza_api::queries::Queries;

use crate::failure::{Failure, show};
use crate::visit::Visit;
use crate::{Site, pages};

const HEADERS: [(HeaderName, &str); 4] = [
    // The QR code of a payment is a `data:` picture.
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // WeChat Pay's H5 page refuses a buyer without a `Referer`. Another site learns only this site's origin.
    (header::REFERRER_POLICY, "strict-origin-when-cross-origin"),
    // The browser's Back button must not show what someone saw before they signed out.
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    v: Visit,
    status: u16,
    detail: String,
}

pub(crate) async fn receive(
    State((site, queries)): State<(Arc<Site>, Queries)>,
    mut request: Request,
    next: Next,
) -> Response {
    let api = Reader::new(queries.clone(), request.headers());
    let me = api.get_visitor().await.map_err(Failure::from);
    let mut visit = Visit::new(site, &request, me);
    // A page is still worth showing without its footer.
    visit.info = api.get_site().without_waiting().await.unwrap_or_default();
    request.extensions_mut().insert(visit.clone());
    request.extensions_mut().insert(api);

    let cost = pages::cost(request.extensions().get().map(MatchedPath::as_str));
    let mut response = match cost {
        Some(cost) => queries.run_costly(cost, request, next).await.map_err(Failure::from).into_response(),
        None => next.run(request).await,
    };

    if let Some(failure) = response.extensions_mut().remove::<Failure>() {
        response = failure_page(failure, visit);
    }
    add_headers(response).await
}

pub(crate) async fn add_headers(mut response: Response) -> Response {
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub(crate) fn failure_page(Failure { status, detail, wait }: Failure, v: Visit) -> Response {
    if status == StatusCode::UNAUTHORIZED {
        return Redirect::to(&v.sign_in()).into_response();
    }
    let mut response = (status, show(FailurePage { v, status: status.as_u16(), detail })).into_response();
    response.headers_mut().extend(wait.map(|wait| (header::RETRY_AFTER, wait)));
    response
}
