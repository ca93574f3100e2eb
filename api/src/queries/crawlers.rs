//! What search engines read first: `robots.txt` and the sitemap. Anyone may call both.

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use plaza_domain::Invalid;
use serde::Deserialize;

use super::request::Parameters;
use super::{Cost, Queries, QueryRoutes};
use crate::problem::ApiResult;

/// A sitemap may have 50,000 addresses. These two limits keep each part well below that.
const PLACES_IN_A_PART: i64 = 10_000;
const MAX_VOUCHERS: i64 = 2000;
const OVERVIEWS: [&str; 4] = ["/", "/vouchers", "/challenges", "/help"];
/// The pages that are private or endless, and the API. A crawler would also count as a click on a short link.
const NOT_FOR_CRAWLERS: [&str; 15] = [
    "/admin",
    "/checkout",
    "/guide",
    "/invitations",
    "/language",
    "/links",
    "/manage",
    "/me",
    "/notifications",
    "/orders",
    "/paid",
    "/s/",
    "/search",
    "/sign-in",
    "/v1/",
];

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .undocumented("/robots.txt", get(robots))
        .undocumented("/sitemap.xml", get(sitemap))
        .costly(Cost::List)
}

#[derive(Deserialize)]
struct SitemapQuery {
    /// Asks for one part of a large site's sitemap.
    after: Option<String>,
}

async fn robots(State(app): State<Queries>) -> String {
    let disallowed = NOT_FOR_CRAWLERS.map(|path| format!("Disallow: {path}\n")).concat();
    format!("User-agent: *\nAllow: /v1/images/\n{disallowed}\nSitemap: {}/sitemap.xml\n", app.public_url)
}

/// Lists the overviews, the deals and the open places. If the places need several parts, it lists the parts instead.
async fn sitemap(State(app): State<Queries>, Parameters(query): Parameters<SitemapQuery>) -> ApiResult<Response> {
    let site = app.public_url.replace('&', "&amp;");
    let places = app.read_models.places();
    let after =
        query.after.map(|typed| typed.parse().map_err(|_| Invalid::new("after", "must be a number"))).transpose()?;
    let starts = if after.is_none() { places.part_starts(PLACES_IN_A_PART).await? } else { Vec::new() };
    if !starts.is_empty() {
        let part = |after| format!("<sitemap><loc>{site}/sitemap.xml?after={after}</loc></sitemap>\n");
        return Ok(document("sitemapindex", [0].into_iter().chain(starts).map(part).collect()));
    }
    let after = after.unwrap_or(0);
    let mut paths = Vec::new();
    if after == 0 {
        let vouchers = app.read_models.vouchers().open(None, None, app.clock.now(), MAX_VOUCHERS).await?;
        paths.extend(OVERVIEWS.map(str::to_owned));
        paths.extend(vouchers.iter().map(|voucher| format!("/vouchers/{}", voucher.id)));
    }
    let mut entries = String::from_iter(paths.iter().map(|path| format!("<url><loc>{site}{path}</loc></url>\n")));
    for (id, changed_at) in places.part(after, PLACES_IN_A_PART).await? {
        entries += &format!("<url><loc>{site}/places/{id}</loc><lastmod>{}</lastmod></url>\n", changed_at.date_naive());
    }
    Ok(document("urlset", entries))
}

fn document(root: &str, entries: String) -> Response {
    let namespace = "http://www.sitemaps.org/schemas/sitemap/0.9";
    let text =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{root} xmlns=\"{namespace}\">\n{entries}</{root}>\n");
    ([(header::CONTENT_TYPE, "application/xml")], text).into_response()
}
