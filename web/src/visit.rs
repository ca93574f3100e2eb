//! One request for a page: the visitor, their language, and the query parameters.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request};
use axum::http::request::Parts;
use plaza_api::queries::accounts::Visitor;
use plaza_api::queries::site::SiteInfo;
use plaza_api::{Call, Reader, language};
use plaza_domain::Duty;
use plaza_domain::site::Versions;
use plaza_domain::time::Time;
use uuid::Uuid;

use crate::failure::Failure;
use crate::locale::Locale;
use crate::{Site, assets};

#[derive(Clone)]
pub(crate) struct Visit {
    pub site: Arc<Site>,
    pub info: SiteInfo,
    pub me: Option<Visitor>,
    pub now: Time,
    pub path: String,
    /// Whether money is owed to any buyer. This is looked up only for the admin pages.
    pub is_money_owed: bool,
    /// Why the visitor's account could not be read.
    unknown: Option<Failure>,
    locale: Locale,
    /// The page's query parameters. Empty parameters are left out.
    parameters: BTreeMap<String, String>,
}

impl Deref for Visit {
    type Target = Locale;

    fn deref(&self) -> &Locale {
        &self.locale
    }
}

impl Visit {
    pub fn new(site: Arc<Site>, request: &Request, account: Result<Visitor, Failure>) -> Self {
        let unknown = account.as_ref().err().cloned();
        let me = account.ok();
        let of_account = me.as_ref().and_then(|me| me.language);
        let language = language::wanted(request.headers(), of_account).unwrap_or(site.language);
        let now = site.clock.now();
        let locale = Locale::new(language, &site.country, site.clock.zone(), now);
        let parameters = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned();
        let parameters = parameters.filter(|(_, value)| !value.trim().is_empty()).collect();
        let path = request.uri().path().to_owned();
        Self { site, info: SiteInfo::default(), me, now, path, is_money_owed: false, unknown, locale, parameters }
    }

    pub fn signed_in(&self) -> Result<&Visitor, Failure> {
        self.me.as_ref().ok_or_else(|| self.unknown.clone().unwrap_or(Failure::FORBIDDEN))
    }

    pub fn is_me(&self, id: &Uuid) -> bool {
        self.me.as_ref().is_some_and(|me| me.id == *id)
    }

    pub fn is_admin(&self) -> bool {
        self.has(Duty::Operate)
    }

    pub fn has(&self, duty: Duty) -> bool {
        self.me.as_ref().is_some_and(|me| me.role.has(duty))
    }

    pub fn is_site_staff(&self) -> bool {
        self.me.as_ref().is_some_and(|me| me.role.is_site_staff())
    }

    pub fn moderates(&self) -> bool {
        self.has(Duty::Moderate)
    }

    pub fn may_suspend(&self) -> bool {
        self.has(Duty::Suspend)
    }

    pub fn supports(&self) -> bool {
        self.has(Duty::Support)
    }

    /// Returns the present versions of the site's policies as JSON, unless the visitor has accepted them or there are none.
    pub fn policies_to_accept(&self) -> Option<String> {
        let present = Versions { terms_version: self.info.terms_version, privacy_version: self.info.privacy_version };
        let is_accepted = present == Versions::default() || self.me.as_ref().is_some_and(|me| me.accepted == present);
        serde_json::to_string(&present).ok().filter(|_| !is_accepted)
    }

    pub fn logo(&self) -> String {
        self.info.logo_url.clone().unwrap_or_else(|| format!("{}/logo.svg", self.assets()))
    }

    /// Returns a query parameter's value, or an empty string if the parameter was not given.
    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", |value| value.trim())
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.parameter(name) == value
    }

    /// Returns a query parameter's value if that value is among `choices`, and otherwise the first choice.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> &'static str {
        choices.iter().find(|choice| **choice == self.parameter(name)).or(choices.first()).unwrap_or(&"")
    }

    /// Passes the named query parameters of this page on to a call.
    pub fn passing<T: Send + 'static>(&self, call: Call<T>, names: &[&'static str]) -> Call<T> {
        names.iter().fold(call, |call, name| call.with(name, self.parameter(name)))
    }

    /// Passes this page's `cursor` parameter on to a call for a list.
    pub fn paged<T: Send + 'static>(&self, call: Call<T>) -> Call<T> {
        self.passing(call, &["cursor"])
    }

    pub fn here(&self) -> String {
        address(&self.path, self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// Returns this page's URL with one parameter changed. An empty value removes the parameter. The cursor is dropped,
    /// so that the page's list starts from the beginning.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        self.changed(name, value.to_string(), "cursor")
    }

    /// Like [`Self::with`], but keeps the cursor.
    pub fn keeping(&self, name: &str, value: impl Display) -> String {
        self.changed(name, value.to_string(), name)
    }

    fn changed(&self, name: &str, value: String, without: &str) -> String {
        let others = self.parameters.iter().filter(|(other, _)| ![name, without].contains(&other.as_str()));
        address(&self.path, others.map(|(name, value)| (name.as_str(), value.as_str())).chain([(name, &*value)]))
    }

    /// Returns the path in the parameter `next`, to which the visitor is redirected, for example after signing in.
    /// Returns `/` if the path could lead to another site.
    pub fn next(&self) -> &str {
        let next = self.parameter("next");
        let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        // A browser reads `//host` as another site. Two slashes are refused anywhere in the path, because resolving a
        // path such as `/.//host` moves them to the start.
        let path = next.split('?').next().unwrap_or_default();
        if is_plain && path.starts_with('/') && !path.contains("//") { next } else { "/" }
    }

    /// If this is the address of a person or a post, returns the API path under which the visitor can report it.
    pub fn reportable(&self) -> Option<String> {
        let (pages, id) = self.path.rsplit_once('/')?;
        let id = id.parse().ok().filter(|id| self.me.is_some() && !self.is_me(id))?;
        match pages {
            "/people" => Some(format!("/v1/users/{id}")),
            "/posts" => Some(format!("/v1/posts/{id}")),
            _ => None,
        }
    }

    pub fn sign_in(&self) -> String {
        address("/sign-in", [("next", &*self.here())])
    }

    pub fn assets(&self) -> &'static str {
        &assets::FOLDER
    }
}

/// Returns a path with a query string. Empty parameters are left out.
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

/// An extractor for the [`Reader`] that calls the API on behalf of the visitor.
pub(crate) struct Api(pub Reader);

impl<S: Send + Sync> FromRequestParts<S> for Api {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        request.extensions.get().cloned().map(Self).ok_or_else(|| Failure::fault("a page is served without its layer"))
    }
}

/// An extractor for the [`Visit`] that refuses everyone but the site's staff. The page's API calls check their duties.
pub(crate) struct SiteStaff(pub Visit);

impl<S: Send + Sync> FromRequestParts<S> for SiteStaff {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Failure> {
        let visit = Visit::from_request_parts(request, state).await?;
        visit.signed_in()?;
        if !visit.is_site_staff() {
            return Err(Failure::FORBIDDEN);
        }
        if !visit.has(Duty::Orders) {
            return Ok(Self(visit));
        }
        // Admins repair a stuck read model on these pages, so the pages must load even if the orders' read model is
        // stuck. The call therefore does not wait, and its errors are ignored.
        let Api(api) = Api::from_request_parts(request, state).await?;
        let owed = api.list_all_owed_orders().with("limit", 1).without_waiting().await;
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
