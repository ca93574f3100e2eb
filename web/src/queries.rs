//! Calls the query router in process, with the visitor's own credentials.

use std::fmt::Display;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tower_service::Service;
use uuid::Uuid;

use crate::failure::Failure;
use crate::order::Order;
use crate::views::{List, Place, Post, Voucher};
use crate::visit::address;

const PASSED_ON: [&str; 4] = ["cookie", "authorization", "accept-language", "plaza-position"];
const MAX_ANSWER_BYTES: usize = 128 << 20;
/// Of 100 items each, where a page shows a whole list.
const MAX_PAGES: usize = 50;

#[derive(Clone)]
pub(crate) struct Queries {
    router: Router,
    headers: HeaderMap,
}

#[derive(Default, Deserialize)]
struct Problem {
    detail: String,
}

#[derive(Deserialize)]
pub(crate) struct Role {
    pub place_id: Uuid,
    pub user_id: Uuid,
    pub role: String,
}

impl Queries {
    pub fn new(router: Router, headers: &HeaderMap) -> Self {
        let passed = headers.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        Self { router, headers: passed.map(|(name, value)| (name.clone(), value.clone())).collect() }
    }

    /// Queries that do not wait for the visitor's last command to reach a read model.
    pub fn without_waiting(&self) -> Self {
        let mut queries = self.clone();
        queries.headers.insert("plaza-position", HeaderValue::from_static("0"));
        queries
    }

    pub async fn get<T: DeserializeOwned>(&self, path: impl AsRef<str>) -> Result<T, Failure> {
        serde_json::from_slice(&self.bytes(path.as_ref()).await?).map_err(Failure::fault)
    }

    async fn bytes(&self, path: &str) -> Result<axum::body::Bytes, Failure> {
        let mut request = Request::get(path).body(Body::empty()).map_err(|_| Failure::NOT_FOUND)?;
        *request.headers_mut() = self.headers.clone();
        let Ok(response) = self.router.clone().call(request).await;
        let status = response.status();
        let wait = response.headers().get(header::RETRY_AFTER).cloned();
        let body = to_bytes(response.into_body(), MAX_ANSWER_BYTES).await.map_err(Failure::fault)?;
        if status.is_success() {
            return Ok(body);
        }
        let Problem { detail } = serde_json::from_slice(&body).unwrap_or_default();
        Err(Failure { status, detail, wait })
    }

    /// `None` for what is not there, or is not for this visitor.
    pub async fn find<T: DeserializeOwned>(&self, path: impl AsRef<str>) -> Result<Option<T>, Failure> {
        match self.get(path).await {
            Err(Failure { status: StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn all<T: DeserializeOwned>(&self, path: impl Display) -> Result<Vec<T>, Failure> {
        let path = path.to_string();
        let mut items = Vec::new();
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let page: List<T> = self.get(address(&path, [("limit", "100"), ("cursor", &cursor)])).await?;
            items.extend(page.items);
            let Some(next) = page.next else { break };
            cursor = next;
        }
        Ok(items)
    }

    /// To name it beside something else, which is still shown without it.
    pub async fn place(&self, id: Option<Uuid>) -> Option<Place> {
        self.get(format!("/v1/places/{}", id?)).await.ok()
    }

    pub async fn voucher(&self, id: Uuid) -> Result<Voucher, Failure> {
        let voucher: Voucher = self.get(format!("/v1/vouchers/{id}")).await?;
        Ok(Voucher { place: self.place(Some(voucher.place_id)).await, ..voucher })
    }

    pub async fn vouchers(&self, path: impl AsRef<str>) -> Result<List<Voucher>, Failure> {
        let mut list: List<Voucher> = self.get(path).await?;
        join_all(list.items.iter_mut().map(async |it| it.place = self.place(Some(it.place_id)).await)).await;
        Ok(list)
    }

    pub async fn posts(&self, path: impl AsRef<str>) -> Result<List<Post>, Failure> {
        let mut list: List<Post> = self.get(path).await?;
        join_all(list.items.iter_mut().map(async |it| it.place = self.place(it.place_id).await)).await;
        Ok(list)
    }

    pub async fn orders(&self, path: impl AsRef<str>) -> Result<List<Order>, Failure> {
        let mut list: List<Order> = self.get(path).await?;
        join_all(list.items.iter_mut().map(async |it| it.place = self.place(Some(it.place_id)).await)).await;
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_whole_list_has_5000_items() {
        let page = serde_json::json!({"items": vec![0; 100], "next": "more"}).to_string();
        let endless = Queries::new(Router::new().fallback(async move || page), &HeaderMap::new());

        assert_eq!(endless.all::<u8>("/").now_or_never().unwrap().ok().unwrap().len(), 5000);
    }
}
