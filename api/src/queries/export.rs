//! Exporting all of a user's data as one JSON document.
//!
//! The export calls the query router for the user's own lists, one page at a time. So each list has the same format as
//! in the API, and no database connection is held while a slow client reads. To add a list to the export, mark its
//! route as `exported`.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::value::RawValue;
use tower_service::Service;
use utoipa_axum::routes;

use super::{Cost, Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::problem::{ApiResult, POSITION, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(export_me))
}

/// The query router, and the paths of the lists that an export includes.
#[derive(Clone)]
pub struct ExportSource {
    router: Router<Queries>,
    lists: Arc<[String]>,
}

impl ExportSource {
    pub(crate) fn new(routes: &QueryRoutes) -> Self {
        let log_causes = axum::middleware::map_response(crate::observe::log_cause);
        let router = Router::from(routes.router(|route, _| route)).route_layer(log_causes);
        Self { router, lists: routes.rules.exported.clone().into() }
    }
}

struct Export {
    app: Queries,
    /// The user whose data this is. Each page waits for that user's turn among the costly queries.
    client: u128,
    router: Router,
    lists: Vec<String>,
    headers: HeaderMap,
    /// The index in `lists` of the list that is being written. `cursor` names that list's next page.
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
    async fn call(&mut self, path: &str) -> Result<Response, axum::Error> {
        let mut request = Request::get(path).body(Body::empty()).map_err(axum::Error::new)?;
        *request.headers_mut() = self.headers.clone();
        let mut router = self.router.clone();
        let answered = self.app.costly.run(self.client, async move { router.call(request).await }).await;
        let answer = answered.map(|Ok(answer)| answer).into_response();
        Ok(answer)
    }

    async fn get(&mut self, path: &str) -> Result<Bytes, axum::Error> {
        let answer = self.call(path).await?;
        if !answer.status().is_success() {
            return Err(axum::Error::new(format!("{path} answered {}", answer.status())));
        }
        axum::body::to_bytes(answer.into_body(), usize::MAX).await
    }

    async fn next(mut self) -> Result<Option<(String, Self)>, axum::Error> {
        let Some(path) = self.lists.get(self.list).cloned() else { return Ok(None) };
        let mut text = match self.cursor {
            None => format!(",\n\"{}\": [", path.rsplit('/').next().unwrap_or_default()),
            Some(_) => String::new(),
        };
        let cursor = self.cursor.take().unwrap_or_default();
        let body = self.get(&format!("{path}?limit=100&cursor={cursor}")).await?;
        let Page { items, next } = serde_json::from_slice(&body).map_err(axum::Error::new)?;
        for item in items {
            text.extend([if std::mem::replace(&mut self.has_items, true) { ",\n  " } else { "\n  " }, item.get()]);
        }
        self.cursor = next;
        if self.cursor.is_none() {
            self.list += 1;
            self.has_items = false;
            text += if self.list == self.lists.len() { "]}\n" } else { "]" };
        }
        Ok(Some((text, self)))
    }
}

/// Export everything about me.
///
/// One JSON object: `user`, and then `posts`, `images`, `likes`, `following`, `followers`, `blocks`, `reports`,
/// `favorites`, `links`, `chats`, `messages`, `preferences`, `orders`, `challenges`, `points`, `roles`, `entries`,
/// `proposals`,
/// `notifications`, `sessions`, `wechat`, `invitations`, `holds` and `data-views`, each as its own route lists it.
/// Pictures are there by their paths. If a server fails halfway, the answer is cut off and is not valid JSON.
#[utoipa::path(get, path = "/v1/me/export", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "The document.", body = Object)))]
pub(super) async fn export_me(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    mut headers: HeaderMap,
) -> ApiResult<Response> {
    let client = me.id.0.as_u128();
    app.costly.admit(Cost::List, client)?;
    let head = app.stores.log.head().await?.position;
    headers.insert(POSITION, head.into());
    let lists = Vec::from_iter(app.export.lists.iter().map(|path| path.replace("{id}", &me.id.to_string())));
    let router = app.export.router.clone().with_state(app.clone());
    let mut export =
        Export { app, client, router, lists: lists.clone(), headers, list: 0, cursor: None, has_items: false };
    let away = |error| Problem::unavailable("unavailable", "the account cannot be read now").caused_by(error);
    // Check that every list can be read before streaming begins. After that, the response's status can no longer report
    // an error.
    for path in lists {
        let first = export.call(&format!("{path}?limit=1")).await.map_err(away)?;
        if !first.status().is_success() {
            return Ok(first);
        }
    }
    let start = format!("{{\"user\": {}", String::from_utf8_lossy(&export.get("/v1/me").await.map_err(away)?));
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"plaza-export.json\""),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(start)]).chain(stream::try_unfold(export, Export::next))))
        .into_response())
}
