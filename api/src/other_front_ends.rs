//! What a front end needs that is not served by the site itself: CORS, and a way to send `PATCH` as `POST`.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, header};
use plaza_domain::Invalid;
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::observe::REQUEST_ID;
use crate::problem::POSITION;

const METHOD_OVERRIDE: HeaderName = HeaderName::from_static("x-http-method-override");
const PREFLIGHT_LASTS: Duration = Duration::from_secs(7200);

/// Lets scripts from these origins call the API with a bearer token.
///
/// It never allows credentials or the header `Plaza-Page`, so those scripts cannot act with a visitor's cookie.
pub(crate) fn cors(origins: &[HeaderValue]) -> CorsLayer {
    let own_headers = ["idempotency-key", "last-event-id", "traceparent"].map(HeaderName::from_static);
    let usual_headers = [header::AUTHORIZATION, header::CONTENT_TYPE, header::IF_MATCH, header::IF_NONE_MATCH];
    CorsLayer::new()
        .allow_origin(AllowOrigin::list(origins.iter().cloned()))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers([&own_headers[..], &usual_headers, &[POSITION, REQUEST_ID, METHOD_OVERRIDE]].concat())
        .expose_headers([
            POSITION,
            REQUEST_ID,
            header::RETRY_AFTER,
            header::ETAG,
            header::LOCATION,
            header::CONTENT_DISPOSITION,
        ])
        .max_age(PREFLIGHT_LASTS)
}

/// Gives a `POST` the method that its header `X-HTTP-Method-Override` names. It must run before the request is routed.
pub(crate) fn override_method<B>(request: &mut Request<B>) -> Result<(), Invalid> {
    if request.method() == Method::POST
        && let Some(named) = request.headers().get(METHOD_OVERRIDE)
    {
        let mut commands = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE].into_iter();
        let method = commands.find(|method| named.as_bytes().eq_ignore_ascii_case(method.as_str().as_bytes()));
        *request.method_mut() = method.ok_or(Invalid::new("X-HTTP-Method-Override", "must be PATCH, PUT or DELETE"))?;
    }
    Ok(())
}
