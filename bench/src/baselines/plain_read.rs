//! A read straight from Postgres: one prepared statement that takes the id in the path, and whose JSON goes out as it
//! comes.
//!
//! Each connection has its own task, as in [`super::conditional_update`].

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::routing::get;
use sqlx::{Connection, PgConnection};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use crate::load::CONNECTIONS;

type Read = (Uuid, oneshot::Sender<sqlx::Result<String>>);

pub async fn router(url: &str, connections: usize, select: String) -> Result<Router> {
    let (mut queues, select) = (Vec::new(), &*select.leak());
    for _ in 0..connections {
        let (mut connection, (sender, mut queue)) = (PgConnection::connect(url).await?, mpsc::channel(CONNECTIONS));
        queues.push(sender);
        tokio::spawn(async move {
            while let Some::<Read>((id, answer)) = queue.recv().await {
                let select = sqlx::query_scalar(select).bind(id);
                let _ = answer.send(select.fetch_one(&mut connection).await);
            }
        });
    }
    let shared = Arc::new((queues, AtomicUsize::new(0)));
    let read = async move |Path((_, id)): Path<(String, Uuid)>| {
        let ((queues, turn), (answer, answered)) = (&*shared, oneshot::channel());
        let _ = queues[turn.fetch_add(1, Ordering::Relaxed) % queues.len()].send((id, answer)).await;
        let body = answered.await.ok().and_then(Result::ok).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok::<_, StatusCode>(([(header::CONTENT_TYPE, "application/json")], body))
    };
    Ok(Router::new().route("/readyz", get(async || "ready")).route("/v1/{kind}/{id}", get(read)))
}
