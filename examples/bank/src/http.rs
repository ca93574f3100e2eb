//! The HTTP API. It has no sign-in, so anyone who can reach it may call every route.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use plaza_eventsourcing::{CommandError, Committed, Context, Idempotency, Timed, Uuid, sqlx};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Bank;
use crate::account::{self, Account, Command, Refusal};

type Answer = Result<Json<Value>, (StatusCode, String)>;

pub fn router(bank: Bank) -> Router {
    Router::new()
        .route("/accounts/{id}", get(balance).put(open))
        .route("/accounts/{id}/deposits", post(deposit))
        .route("/transfers", post(transfer))
        .with_state(bank)
}

async fn open(State(bank): State<Bank>, Path(id): Path<Uuid>) -> Answer {
    answer(bank.engine.run(Context::default(), move |work| work.execute::<Account>(id, Command::Open)).await)
}

async fn deposit(State(bank): State<Bank>, Path(id): Path<Uuid>, Json(amount): Json<u32>) -> Answer {
    answer(bank.engine.run(Context::default(), move |work| work.execute::<Account>(id, Command::Deposit(amount))).await)
}

#[derive(Deserialize)]
struct Transfer {
    /// The client chooses it. A repeat with the same key gets the first answer, and moves no money.
    key: String,
    from: Uuid,
    to: Uuid,
    amount: u32,
}

async fn transfer(State(bank): State<Bank>, Json(Transfer { key, from, to, amount }): Json<Transfer>) -> Answer {
    let idempotency = Idempotency::new(format!("{from} {key}"), format!("{to} {amount}"));
    let context = Context { idempotency: Some(idempotency), ..Context::default() };
    answer(bank.engine.run(context, move |work| account::transfer(work, from, to, amount)).await)
}

#[derive(Deserialize)]
struct Seen {
    /// The position of a command that the balance must include.
    position: Option<i64>,
}

async fn balance(State(bank): State<Bank>, Path(id): Path<Uuid>, Query(seen): Query<Seen>) -> Answer {
    let select = || sqlx::query_scalar::<_, i64>("SELECT balance FROM balances WHERE id = $1").bind(id);
    match bank.balances.find(seen.position, |pool| select().fetch_optional(pool).timed()).await {
        Ok(Some(balance)) => Ok(Json(json!({ "balance": balance }))),
        Ok(None) => Err((StatusCode::NOT_FOUND, Refusal::NotOpen.to_string())),
        Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    }
}

fn answer<T>(result: Result<Committed<T>, CommandError<Refusal>>) -> Answer {
    match result {
        Ok(committed) => Ok(Json(json!({ "position": committed.position }))),
        Err(error @ (CommandError::Refused { .. } | CommandError::KeyReused)) => {
            Err((StatusCode::CONFLICT, error.to_string()))
        }
        Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    }
}
