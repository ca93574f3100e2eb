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
use sqlx::{Connection, Encode, PgConnection, Postgres, Type};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use crate::load::CONNECTIONS;

type Read<T> = (T, oneshot::Sender<sqlx::Result<String>>);

/// One statement, which takes one value and gives one text.
pub struct Statement<T> {
    queues: Vec<mpsc::Sender<Read<T>>>,
    turn: AtomicUsize,
}

impl<T: for<'q> Encode<'q, Postgres> + Type<Postgres> + Send + 'static> Statement<T> {
    pub async fn prepare(url: &str, connections: usize, sql: &'static str) -> Result<Arc<Self>> {
        let mut queues = Vec::new();
        for _ in 0..connections {
            let mut connection = PgConnection::connect(url).await?;
            let (sender, mut queue) = mpsc::channel(CONNECTIONS);
            queues.push(sender);
            tokio::spawn(async move {
                while let Some::<Read<T>>((value, answer)) = queue.recv().await {
                    let _ = answer.send(sqlx::query_scalar(sql).bind(value).fetch_one(&mut connection).await);
                }
            });
        }
        Ok(Self { queues, turn: AtomicUsize::new(0) }.into())
    }

    pub async fn run(&self, value: T) -> Result<String, StatusCode> {
        let (answer, answered) = oneshot::channel();
        let _ = self.queues[self.turn.fetch_add(1, Ordering::Relaxed) % self.queues.len()].send((value, answer)).await;
        answered.await.ok().and_then(Result::ok).ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

pub async fn router(url: &str, connections: usize, select: String) -> Result<Router> {
    let select = Statement::prepare(url, connections, select.leak()).await?;
    let read = async move |Path((_, id)): Path<(String, Uuid)>| {
        let body = select.run(id).await?;
        Ok::<_, StatusCode>(([(header::CONTENT_TYPE, "application/json")], body))
    };
    Ok(Router::new().route("/readyz", get(async || "ready")).route("/v1/{kind}/{id}", get(read)))
}
