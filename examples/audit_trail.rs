//! Keeps an audit trail: a line of JSON for each event, which says who did what, and when.
//!
//! ```sh
//! PLAZA_NATS_URL=nats://user:password@host:4222 cargo run --example audit_trail -- trail.jsonl [--once]
//! ```
//!
//! The trail's last line is its checkpoint, so it can be killed at any time. Positions have no gaps, so a trail that
//! goes up by one has missed nothing. With `--once` it stops at the stream's present end.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::{self, stream::Stream};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

/// The attributes of a CloudEvent that the trail keeps.
#[derive(Serialize, Deserialize)]
struct Line {
    id: String,
    commitid: String,
    time: String,
    actor: String,
    r#type: String,
    subject: String,
    correlationid: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("name the trail's file")?;
    let once = std::env::args().any(|argument| argument == "--once");
    let file = File::options().read(true).append(true).create(true).open(path)?;
    let last = last_whole_line(&file)?;
    let start = last.as_ref().map_or(Ok(0), |last| last.id.parse())?;

    let stream = connect().await?;
    let state = &stream.cached_info().state;
    ensure!(state.last_sequence >= start, "the stream has another history, or is still being refilled");
    // A restore reuses positions, and only the commit's id tells.
    if let Some(last) = last.filter(|_| start >= state.first_sequence) {
        let again: Line = serde_json::from_slice(&stream.get_raw_message(start).await?.payload)?;
        ensure!(again.commitid == last.commitid, "the stream has another history at position {start}");
    }

    // It ends with its stream, where an ordered consumer would go on in one that was made anew.
    let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: start + 1 };
    let config = pull::Config { deliver_policy, ack_policy: AckPolicy::None, ..Default::default() };
    let consumer = stream.create_consumer(config).await?;
    let mut batches = consumer.stream().heartbeat(Duration::from_secs(5)).messages().await?.ready_chunks(1000);
    let mut trail = BufWriter::new(&file);
    let mut position = start;
    while !(once && position >= state.last_sequence) {
        for message in batches.next().await.context("the subscription has ended")? {
            let line: Line = serde_json::from_slice(&message?.payload)?;
            position += 1;
            ensure!(line.id == position.to_string(), "missed position {position}; the log in Postgres has it");
            writeln!(trail, "{}", serde_json::to_string(&line)?)?;
        }
        trail.flush()?;
        file.sync_data()?;
    }
    println!(r#"{{"position": {position}, "read": {}}}"#, position - start);
    Ok(())
}

async fn connect() -> Result<Stream> {
    let url: url::Url = std::env::var("PLAZA_NATS_URL").context("set PLAZA_NATS_URL")?.parse()?;
    let options = match url.password() {
        Some(password) => async_nats::ConnectOptions::with_user_and_password(url.username().into(), password.into()),
        None => async_nats::ConnectOptions::new(),
    };
    Ok(jetstream::new(options.connect(url.as_str()).await?).get_stream("PLAZA_EVENTS").await?)
}

/// Checks that the trail is complete so far, and cuts off a line that a crash left unfinished.
fn last_whole_line(file: &File) -> Result<Option<Line>> {
    let mut reader = BufReader::new(file);
    let mut text = Vec::new();
    let mut whole = 0;
    let mut last = None;
    for position in 1_u64.. {
        text.clear();
        if reader.read_until(b'\n', &mut text)? == 0 || !text.ends_with(b"\n") {
            break;
        }
        let line: Line = serde_json::from_slice(&text).with_context(|| format!("line {position} of the trail"))?;
        ensure!(line.id == position.to_string(), "the trail has missed position {position}");
        whole += text.len() as u64;
        last = Some(line);
    }
    file.set_len(whole)?;
    Ok(last)
}
