//! Typed calls to the query handlers, for the web pages.
//!
//! A call runs the same handler and the same extractors as an HTTP request, so the same access checks apply. The call
//! returns the API's own Rust type, without converting it to JSON and back.

use std::fmt::Display;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode};
use futures_util::future::BoxFuture;

use super::{List, Queries};
use crate::observe::log_inner_failure;
use crate::problem::{ApiResult, POSITION, Problem};

const PASSED_ON: [&str; 5] = ["cookie", "authorization", "accept-language", "plaza-position", "user-agent"];
/// The most pages, of 100 items each, that [`Call::all`] reads.
const MAX_PAGES: usize = 50;

/// Calls the query handlers on behalf of one visitor. Each feature adds a method for each handler that its pages call.
#[derive(Clone)]
pub struct Reader {
    state: Queries,
    headers: HeaderMap,
}

/// Gives [`Reader`] a method for each of these handlers. The arguments are the values in the route's path.
macro_rules! calls {
    ($($handler:ident($($value:ident: $kind:ty),*) -> $answer:ty;)+) => {
        impl $crate::Reader {
            $(pub fn $handler(&self, $($value: $kind),*) -> $crate::Call<$answer> {
                let run: $crate::queries::reader::Run<$answer> =
                    |request, state| $crate::queries::reader::Handler::run($handler, request, state);
                self.call(stringify!($handler), $crate::path::GivenPath(($($value),*)), run)
            })+
        }
    };
}
pub(crate) use calls;

impl Reader {
    /// Creates a reader from the headers of the visitor's request for a page.
    pub fn new(state: Queries, headers: &HeaderMap) -> Self {
        let passed = headers.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        Self { state, headers: passed.map(|(name, value)| (name.clone(), value.clone())).collect() }
    }

    pub(crate) fn call<T>(&self, name: &'static str, path: impl Clone + Send + Sync + 'static, run: Run<T>) -> Call<T> {
        let (mut request, ()) = Request::new(()).into_parts();
        request.headers = self.headers.clone();
        request.extensions.insert(path);
        Call { name, request, parameters: Vec::new(), state: self.state.clone(), run }
    }
}

pub(crate) type Run<T> = fn(Parts, Queries) -> BoxFuture<'static, ApiResult<T>>;

/// A call to one handler. The handler runs when the call is awaited.
#[must_use]
pub struct Call<T> {
    name: &'static str,
    request: Parts,
    parameters: Vec<(&'static str, String)>,
    state: Queries,
    run: Run<T>,
}

impl<T> Clone for Call<T> {
    fn clone(&self) -> Self {
        Self { request: self.request.clone(), parameters: self.parameters.clone(), state: self.state.clone(), ..*self }
    }
}

impl<T: Send + 'static> Call<T> {
    /// Adds a query parameter, unless its value is empty.
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.parameters.extend(Some((name, value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    /// Makes the call answer at once, even if the visitor's last command has not reached the read model yet.
    pub fn without_waiting(mut self) -> Self {
        self.request.headers.insert(POSITION, HeaderValue::from_static("0"));
        self
    }

    /// Runs the call. Returns `None` if the handler answers 404 (not found), 301 (merged) or 401 (not signed in).
    pub async fn optional(self) -> ApiResult<Option<T>> {
        match self.await {
            Err(problem)
                if [StatusCode::NOT_FOUND, StatusCode::MOVED_PERMANENTLY, StatusCode::UNAUTHORIZED]
                    .contains(&problem.status()) =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Reads a list page by page, up to its end or to `MAX_PAGES` pages.
    pub async fn all<Item>(self) -> ApiResult<Vec<Item>>
    where
        T: Into<List<Item>>,
    {
        all_pages(|cursor| self.clone().with("limit", 100).with("cursor", cursor).into_future()).await
    }
}

async fn all_pages<Item, Page, Read>(read: impl Fn(String) -> Read) -> ApiResult<Vec<Item>>
where
    Page: Into<List<Item>>,
    Read: Future<Output = ApiResult<Page>>,
{
    let mut items = Vec::new();
    let mut cursor = String::new();
    for _ in 0..MAX_PAGES {
        let page: List<Item> = read(cursor).await?.into();
        items.extend(page.items);
        let Some(next) = page.next else { break };
        cursor = next;
    }
    Ok(items)
}

impl<T: Send + 'static> IntoFuture for Call<T> {
    type Output = ApiResult<T>;
    type IntoFuture = BoxFuture<'static, ApiResult<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { name, mut request, parameters, state, run } = self;
        Box::pin(async move {
            let address = form_urlencoded::Serializer::for_suffix("/?".to_owned(), 2).extend_pairs(parameters).finish();
            request.uri = address.parse().map_err(|_| Problem::unreadable("the address is too long"))?;
            run(request, state).await.inspect_err(|problem| log_inner_failure(name, problem.status(), problem.cause()))
        })
    }
}

/// A handler's return value, from which a [`Call`] can take the typed body.
pub(crate) trait Answer {
    type Value;

    fn value(self) -> ApiResult<Self::Value>;
}

impl<T> Answer for Json<T> {
    type Value = T;

    fn value(self) -> ApiResult<T> {
        Ok(self.0)
    }
}

impl<Headers, T> Answer for (Headers, Json<T>) {
    type Value = T;

    fn value(self) -> ApiResult<T> {
        let (_, Json(value)) = self;
        Ok(value)
    }
}

/// A query handler. Its first argument is the router's state, and its other arguments are `Extractors`.
pub(crate) trait Handler<Extractors, T> {
    fn run(self, request: Parts, state: Queries) -> BoxFuture<'static, ApiResult<T>>;
}

macro_rules! handler_with {
    ($($extractor:ident),+) => {
        impl<F, Running, A, $($extractor),+> Handler<($($extractor,)+), A::Value> for F
        where
            F: FnOnce(axum::extract::State<Queries>, $($extractor),+) -> Running + Send + 'static,
            Running: Future<Output = ApiResult<A>> + Send,
            A: Answer,
            $($extractor: FromRequestParts<Queries, Rejection: Into<Problem>> + Send),+
        {
            fn run(self, mut request: Parts, state: Queries) -> BoxFuture<'static, ApiResult<A::Value>> {
                Box::pin(async move {
                    let shared = axum::extract::State(state.clone());
                    self(shared, $($extractor::from_request_parts(&mut request, &state).await.map_err(Into::into)?),+)
                        .await?
                        .value()
                })
            }
        }
    };
}

handler_with!(E1);
handler_with!(E1, E2);
handler_with!(E1, E2, E3);
handler_with!(E1, E2, E3, E4);

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_whole_list_has_5000_items() {
        let endless = |_| async { Ok(List { items: vec![0_u8; 100], next: Some("more".into()) }) };

        assert_eq!(all_pages::<u8, _, _>(endless).now_or_never().unwrap().unwrap().len(), 5000);
    }
}
