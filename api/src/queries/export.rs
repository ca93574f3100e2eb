//! Everything about me, in one document.
//!
//! It is made by asking this router for my own lists, a page at a time. So each part has the form that the API gives
//! it, nothing is held while a slow client reads, and a new kind of data joins by a line in [`LISTS`].

use std::sync::LazyLock;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use plaza_domain::UserId;
use serde::Deserialize;
use serde_json::value::RawValue;
use tower_service::Service;

use super::Queries;
use crate::access::SignedIn;
use crate::problem::{ApiResult, POSITION, Problem};

/// Each is named by the end of its path.
const LISTS: [&str; 17] = [
    "/v1/me/posts",
    "/v1/me/images",
    "/v1/me/likes",
    "/v1/users/{id}/following",
    "/v1/users/{id}/followers",
    "/v1/me/blocks",
    "/v1/me/reports",
    "/v1/me/favorites",
    "/v1/links",
    "/v1/chats",
    "/v1/me/messages",
    "/v1/me/preferences",
    "/v1/me/orders",
    "/v1/me/challenges",
    "/v1/me/points",
    "/v1/me/roles",
    "/v1/me/notifications",
];

static ROUTER: LazyLock<Router<Queries>> = LazyLock::new(|| {
    Router::from(super::router()).route_layer(axum::middleware::map_response(crate::observe::log_cause))
});

struct Export {
    router: Router,
    headers: HeaderMap,
    user: UserId,
    /// Where it has come to: an index of [`LISTS`], and within that list.
    list: usize,
    cursor: Option<String>,
    has_items: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
    next: Option<String>,
}

impl Export {
    async fn get(&mut self, path: &str) -> Result<Bytes, axum::Error> {
        let mut request = Request::get(path).body(Body::empty()).map_err(axum::Error::new)?;
        *request.headers_mut() = self.headers.clone();
        let Ok(answer) = self.router.call(request).await;
        if !answer.status().is_success() {
            return Err(axum::Error::new(format!("{path} answered {}", answer.status())));
        }
        axum::body::to_bytes(answer.into_body(), usize::MAX).await
    }

    async fn next(mut self) -> Result<Option<(String, Self)>, axum::Error> {
        let Some(route) = LISTS.get(self.list) else { return Ok(None) };
        let mut text = match self.cursor {
            None => format!(",\n\"{}\": [", route.rsplit('/').next().unwrap_or_default()),
            Some(_) => String::new(),
        };
        let (path, cursor) = (route.replace("{id}", &self.user.to_string()), self.cursor.take().unwrap_or_default());
        let body = self.get(&format!("{path}?limit=100&cursor={cursor}")).await?;
        let Page { items, next } = serde_json::from_slice(&body).map_err(axum::Error::new)?;
        for item in items {
            text.extend([if std::mem::replace(&mut self.has_items, true) { ",\n  " } else { "\n  " }, item.get()]);
        }
        self.cursor = next;
        if self.cursor.is_none() {
            (self.list, self.has_items) = (self.list + 1, false);
            text += if self.list == LISTS.len() { "]}\n" } else { "]" };
        }
        Ok(Some((text, self)))
    }
}

/// Export everything about me.
///
/// One JSON object: `user`, and then `posts`, `images`, `likes`, `following`, `followers`, `blocks`, `reports`,
/// `favorites`, `links`, `chats`, `messages`, `preferences`, `orders`, `challenges`, `points`, `roles` and
/// `notifications`, each as its own route lists it.
/// Pictures are there by their paths. If a server fails halfway, the answer is cut off and is not valid JSON.
#[utoipa::path(get, path = "/v1/me/export", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "The document.", body = Object)))]
pub(super) async fn export_me(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    mut headers: HeaderMap,
) -> ApiResult<impl IntoResponse> {
    let head = app.stores.log.head().await?.position;
    // A read model that is behind is refused now, while that can still be said.
    app.read_models.reach(head).await?;
    headers.insert(POSITION, head.into());
    let router = ROUTER.clone().with_state(app);
    let mut export = Export { router, headers, user: me.id, list: 0, cursor: None, has_items: false };
    let away = |error| Problem::unavailable("unavailable", "the account cannot be read now").caused_by(error);
    let start = format!("{{\"user\": {}", String::from_utf8_lossy(&export.get("/v1/me").await.map_err(away)?));
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"plaza-export.json\""),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(start)]).chain(stream::try_unfold(export, Export::next)))))
}
