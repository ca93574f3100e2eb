//! One request for a page: who asks, in which language, and the headers that every page has.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use plaza_api::cookie;
use plaza_domain::Language;
use plaza_domain::time::Time;
use serde::de::IgnoredAny;
use uuid::Uuid;

use crate::failure::Failure;
use crate::locale::Locale;
use crate::queries::Queries;
use crate::views::{List, Me};
use crate::{Site, assets};

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    // Going back must not show what someone saw before they signed out.
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Clone)]
pub(crate) struct Visit {
    pub site: Arc<Site>,
    pub api: Queries,
    pub me: Option<Me>,
    pub now: Time,
    pub path: String,
    /// Whether money is owed to any buyer. It is looked up only for the pages of the console.
    pub is_money_owed: bool,
    /// Why it is not known who this is, if it is not.
    unknown: Option<Failure>,
    locale: Locale,
    /// Without those that are empty.
    parameters: BTreeMap<String, String>,
}

pub(crate) async fn receive(
    State((site, router)): State<(Arc<Site>, Router)>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let now = site.clock.now();
    let api = Queries::new(router, headers);
    let (me, unknown) = match api.get::<Me>("/v1/me").await {
        Ok(me) => (Some(me), None),
        Err(failure) => (None, Some(failure)),
    };
    let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| Language::accepted(value.to_str().ok()?));
    let own = me.as_ref().and_then(|me| me.language.as_ref()?.parse().ok());
    let locale = Locale::new(
        chosen(headers).or(own).or(accepted).unwrap_or(site.language),
        &site.country,
        site.clock.zone(),
        now,
    );
    let parameters = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned();
    let parameters = parameters.filter(|(_, value)| !value.trim().is_empty()).collect();
    let path = request.uri().path().to_owned();
    let visit = Visit { site, api, me, now, path, is_money_owed: false, unknown, locale, parameters };
    request.extensions_mut().insert(visit.clone());

    let mut response = next.run(request).await;

    if let Some(failure) = response.extensions_mut().remove::<Failure>() {
        response = failure.page(visit);
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn chosen(headers: &HeaderMap) -> Option<Language> {
    cookie::get(headers, cookie::LANGUAGE)?.parse().ok()
}

impl Deref for Visit {
    type Target = Locale;

    fn deref(&self) -> &Locale {
        &self.locale
    }
}

impl Visit {
    pub fn signed_in(&self) -> Result<Me, Failure> {
        self.me.clone().ok_or_else(|| self.unknown.clone().unwrap_or(Failure::FORBIDDEN))
    }

    pub fn is_me(&self, id: &Uuid) -> bool {
        self.me.as_ref().is_some_and(|me| me.id == *id)
    }

    pub fn is_admin(&self) -> bool {
        self.me.as_ref().is_some_and(|me| me.role == "admin")
    }

    /// Empty if it was not given.
    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", |value| value.trim())
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.parameter(name) == value
    }

    /// The first of these, unless the parameter names another.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> &'static str {
        choices.iter().find(|choice| **choice == self.parameter(name)).or(choices.first()).unwrap_or(&"")
    }

    /// A path of the API, with those of this page's parameters that are named.
    pub fn passing(&self, path: impl Display, names: &[&str]) -> String {
        address(path, names.iter().map(|name| (*name, self.parameter(name))))
    }

    pub fn here(&self) -> String {
        address(&self.path, self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// This page from its start, with one parameter changed, or removed if it is empty.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        self.changed(name, value.to_string(), "cursor")
    }

    /// The same, but as far on as it is now.
    pub fn keeping(&self, name: &str, value: impl Display) -> String {
        self.changed(name, value.to_string(), name)
    }

    fn changed(&self, name: &str, value: String, without: &str) -> String {
        let others = self.parameters.iter().filter(|(other, _)| ![name, without].contains(&other.as_str()));
        address(&self.path, others.map(|(name, value)| (name.as_str(), value.as_str())).chain([(name, &*value)]))
    }

    /// Where to go on to. It is always on this site.
    pub fn next(&self) -> &str {
        let next = self.parameter("next");
        let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        // Two slashes anywhere in a path can end up at its start, where they name a host.
        let path = next.split('?').next().unwrap_or_default();
        if is_plain && path.starts_with('/') && !path.contains("//") { next } else { "/" }
    }

    pub fn sign_in(&self) -> String {
        address("/sign-in", [("next", &*self.here())])
    }

    pub fn assets(&self) -> &'static str {
        &assets::FOLDER
    }
}

/// Leaves out the parameters that are empty.
pub(crate) fn address<'a>(path: impl Display, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let path = path.to_string();
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path,
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        request.extensions.remove().ok_or_else(|| Failure::fault("a page is served without its layer"))
    }
}

/// The visit of an admin.
pub(crate) struct Admin(pub Visit);

impl<S: Send + Sync> FromRequestParts<S> for Admin {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Failure> {
        let visit = Visit::from_request_parts(request, state).await?;
        visit.signed_in()?;
        if !visit.is_admin() {
            return Err(Failure::FORBIDDEN);
        }
        // The console is where a stuck read model gets repaired, so it must not depend on this one.
        let owed = visit.api.without_waiting().get::<List<IgnoredAny>>("/v1/admin/orders/owed?limit=1").await;
        Ok(Self(Visit { is_money_owed: owed.is_ok_and(|orders| !orders.items.is_empty()), ..visit }))
    }
}

/// The `{id}` of the path.
pub(crate) struct Id(pub Uuid);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Failure> {
        let parts = Path::<BTreeMap<String, String>>::from_request_parts(request, state).await.ok();
        parts.and_then(|Path(parts)| parts.get("id")?.parse().ok()).map(Self).ok_or(Failure::NOT_FOUND)
    }
}
