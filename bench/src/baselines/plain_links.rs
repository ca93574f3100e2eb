//! The usual shortener: a redirect is one Redis `GET` or one `SELECT`, and a new link one `INSERT`. It counts no clicks.

use anyhow::Result;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use redis::AsyncCommands;
use serde_json::{Value, json};

use super::plain_read::Statement;

const SELECT: &str = "SELECT url FROM plain_links WHERE code = $1";
const INSERT: &str = "INSERT INTO plain_links VALUES (left(md5(random()::text), 14), $1) RETURNING code";

fn found(url: String) -> impl IntoResponse {
    (StatusCode::FOUND, [(header::LOCATION, url)])
}

pub async fn in_postgres(url: &str, connections: usize) -> Result<Router> {
    let select = Statement::prepare(url, connections, SELECT).await?;
    let insert = Statement::prepare(url, connections, INSERT).await?;
    let redirect = async move |Path(code): Path<String>| select.run(code).await.map(found);
    let create = async move |Json(link): Json<Value>| {
        let code = insert.run(link["url"].as_str().unwrap_or_default().to_owned()).await;
        code.map(|code| (StatusCode::CREATED, Json(json!({ "code": code }))))
    };
    Ok(Router::new()
        .route("/readyz", get(async || "ready"))
        .route("/s/{code}", get(redirect))
        .route("/v1/links", post(create)))
}

pub async fn in_redis(url: &str, connections: usize) -> Result<Router> {
    let client = redis::Client::open(url)?;
    let mut all = Vec::new();
    for _ in 0..connections {
        all.push(client.get_multiplexed_async_connection().await?);
    }
    let all = &*all.leak();
    let redirect = async move |Path(code): Path<String>| {
        let url = all[usize::from(code.as_bytes()[0]) % all.len()].clone().get(format!("plain:{code}")).await;
        url.map(found).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Ok(Router::new().route("/readyz", get(async || "ready")).route("/s/{code}", get(redirect)))
}
