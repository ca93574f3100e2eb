//! How long Plaza takes before a model's first token, with a model that answers at once.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Json;
use plaza_stand_ins::openai;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::Process;
use crate::report::{median, verdict};

const TURNS_PER_ROUND: u32 = 10;
const WORD: &str = "Certainly";
const SEARCH: &str = "Search";

/// It searches first if it is told to.
pub async fn model() -> Result<String> {
    let answer = async |Json(request): Json<Value>| {
        let last = request["messages"].as_array().and_then(|messages| messages.last()).cloned().unwrap_or_default();
        let events = match last["content"] == SEARCH {
            true => openai::events("", &[("search_places", r#"{"query": "roast duck near the park"}"#)]),
            false => openai::events(WORD, &[]),
        };
        ([("content-type", "text/event-stream")], events.concat())
    };
    Ok(plaza_stand_ins::serve(axum::Router::new().fallback(answer)).await?)
}

/// Sends a request, and reads until the model's word has come.
async fn hear(address: SocketAddr, request: &str) -> Result<()> {
    let mut connection = TcpStream::connect(address).await?;
    let mut heard = Vec::new();
    connection.write_all(request.as_bytes()).await?;
    while !String::from_utf8_lossy(&heard).contains(WORD) {
        ensure!(connection.read_buf(&mut heard).await? > 0, "it ended with {}", String::from_utf8_lossy(&heard));
    }
    Ok(())
}

pub async fn measure(node: &Process, model: &str, tokens: &[String], rounds: u32) -> Result<()> {
    let model = model.trim_start_matches("http://").parse()?;
    let mut times = [const { Vec::new() }; 3];
    let direct = "POST / HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}";
    for token in tokens.iter().cycle().take((rounds * TURNS_PER_ROUND) as usize) {
        let user = format!("authorization: Bearer {token}\r\n");
        for (text, times) in [None, Some("Hello"), Some(SEARCH)].into_iter().zip(&mut times) {
            let chat: Value = serde_json::from_str(&node.call("POST", "/v1/chats", &user, "").await?.1)?;
            let chat = format!("/v1/chats/{}", chat["id"].as_str().context("no chat was made")?);
            // As long as a person takes at the least.
            tokio::time::sleep(Duration::from_millis(200)).await;
            let started = Instant::now();
            if let Some(text) = text {
                node.call("POST", &format!("{chat}/messages"), &user, &json!({ "text": text }).to_string()).await?;
                hear(node.address, &format!("GET {chat}/stream HTTP/1.1\r\nhost: bench\r\n{user}\r\n")).await?;
            } else {
                hear(model, direct).await?;
            }
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let alone = median(times[0].clone()).unwrap_or_default();
    println!("\n| To the first token | p50 ms | p95 ms | Added at p50 | Under 100 ms |\n|---|--:|--:|--:|---|");
    for (name, mut times) in
        ["The model, asked directly", "Through Plaza", "… after a search with an embedding"].into_iter().zip(times)
    {
        times.sort_by(f64::total_cmp);
        let [p50, p95] = [50, 95].map(|percent| times[times.len() * percent / 100]);
        println!("| {name} | {p50:.1} | {p95:.1} | {:.1} | {} |", p50 - alone, verdict(p50 - alone < 100.0));
    }
    Ok(())
}
