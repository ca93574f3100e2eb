//! The fault test's clients and checker on `scripts/cluster`, through each failover and a rolling restart.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use plaza_local::Urls;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::client::{Client, Shared};
use super::cluster::NODES;
use super::providers::Providers;
use super::{BUYERS, outcome};
use crate::load::Connection;
use crate::rig::{Crowd, jetstream};

const STEPS: [(&str, &[&str]); 5] = [
    ("Nothing", &[]),
    ("Rolling restart", &["restart"]),
    ("Postgres failover", &["fail", "postgres"]),
    ("NATS leader lost", &["fail", "nats"]),
    ("Redis failover", &["fail", "redis"]),
];
const PROBE_EVERY: Duration = Duration::from_millis(50);
const PROBE_WITHIN: Duration = Duration::from_secs(1);
/// Watched after each step, since nodes may find the new primary later than its own cluster does.
const AFTERWARDS: Duration = Duration::from_secs(5);
const RECOVER_WITHIN: Duration = Duration::from_secs(180);

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..=20))]
    rounds: u32,

    #[arg(long, default_value = "30", value_parser = clap::value_parser!(u64).range(1..=1000))]
    clients: u64,
}

/// The script, with the settings that its nodes get. Dropping it stops the cluster.
struct Script(Vec<(&'static str, String)>);

impl Script {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("scripts/cluster");
        command.args(arguments).envs(self.0.clone());
        command
    }

    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(arguments);
        let output = tokio::task::spawn_blocking(move || command.stderr(Stdio::inherit()).output()).await??;
        ensure!(output.status.success(), "scripts/cluster {} failed", arguments.join(" "));
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).status();
    }
}

pub async fn run(plaza: &Path, options: &Options) -> Result<()> {
    ensure!(std::env::var_os("CLUSTER_DIR").is_some(), "run this as `bench/run cluster`");
    let providers = Providers::start().await?;
    let settings =
        [("CLUSTER_PLAZA", &*plaza.to_string_lossy()), ("PLAZA_RATE_LIMIT_SCALE", "1000"), ("PLAZA_LOG", "warn")]
            .map(|(name, value)| (name, value.to_owned()));
    let script = Script([settings.into(), providers.settings(0)].concat());
    let address: SocketAddr = script.run(&["start"]).await?.trim().trim_start_matches("http://").parse()?;
    let listed = script.run(&["urls"]).await?;
    let [database, redis, nats] =
        Vec::from_iter(listed.lines().map(str::to_owned)).try_into().ok().context("no URLs")?;
    let urls = Urls { database, redis, nats };
    let crowd = Crowd::open(|| script.command(&["plaza"]), BUYERS)?;
    let shared = Arc::new(Shared::new(crowd, Arc::new(watch::Sender::new([address; NODES])), providers.clone()));
    let mut history = Client::new(shared.clone(), 1, 0).open_shop().await?;
    let mut clients =
        JoinSet::from_iter((1..=options.clients).map(|number| Client::new(shared.clone(), 1, number).run()));

    let mut failed_in_restarts = 0;
    println!(
        "The longest pause in seconds of | Commands | Fresh reads | The stream | Codes by phone | Requests failed | Commands"
    );
    sleep(AFTERWARDS).await;
    for (name, arguments) in (0..options.rounds).flat_map(|_| STEPS) {
        let before = [&shared.failed, &shared.answered].map(|count| count.load(Relaxed));
        let step = async {
            if !arguments.is_empty() {
                script.run(arguments).await?;
            }
            sleep(AFTERWARDS).await;
            Ok(())
        };
        let pauses = pauses(&shared, address, &urls.nats, step).await.context(name)?;
        let [failed, answered] = [shared.failed.load(Relaxed) - before[0], shared.answered.load(Relaxed) - before[1]];
        failed_in_restarts += if arguments == ["restart"] { failed } else { 0 };
        println!(
            "{name} | {} | {failed} | {answered}",
            pauses.map(|pause| format!("{:.2}", pause.as_secs_f64())).join(" | ")
        );
    }
    shared.stop.store(true, Relaxed);
    while let Some(more) = clients.join_next().await {
        history.add(more?);
    }

    history.summary().iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    outcome::judge(&urls, &|arguments| script.command(&[&["plaza"], arguments].concat()), &providers, &history).await?;
    ensure!(failed_in_restarts == 0, "{failed_in_restarts} requests failed in a rolling restart");
    Ok(())
}

/// The longest time, during a step, without an answered command, a read of the newest position, a new message on the
/// stream, and a sign-in code, which needs Redis.
async fn pauses(
    shared: &Shared,
    address: SocketAddr,
    nats: &str,
    step: impl Future<Output = Result<()>>,
) -> Result<[Duration; 4]> {
    let over = watch::Sender::new(false);
    let jetstream = jetstream(nats).await?;
    let status = async |request: String| {
        Some(Connection::open(address).await.ok()?.exchange(request.as_bytes()).await.ok()?.status)
    };
    let mut answered = 0;
    let mut streamed = 0;
    let mut phone = 13_800_000_000_u64 + shared.answered.load(Relaxed);
    let commands = async || std::mem::replace(&mut answered, shared.answered.load(Relaxed)) != answered;
    let reads = async || {
        let token = &shared.crowd.admin_token;
        let seen = shared.highest_position.load(Relaxed);
        let headers = format!("host: faults\r\nauthorization: Bearer {token}\r\nplaza-position: {seen}");
        status(format!("GET /v1/me/orders HTTP/1.1\r\n{headers}\r\n\r\n")).await == Some(200)
    };
    let stream = async || {
        let Ok(stream) = jetstream.get_stream("PLAZA_EVENTS").await else { return false };
        std::mem::replace(&mut streamed, stream.cached_info().state.last_sequence) != streamed
    };
    let codes = async || {
        phone += 1;
        let body = format!(r#"{{"phone": "+86{phone}"}}"#);
        status(format!("POST /v1/auth/codes HTTP/1.1\r\nhost: faults\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
            .await
            == Some(202)
    };
    let step = async { step.await.map(|()| over.send_replace(true)) };
    let (_, commands, reads, stream, codes) = tokio::try_join!(
        step,
        longest(&over, commands),
        longest(&over, reads),
        longest(&over, stream),
        longest(&over, codes)
    )?;
    Ok([commands, reads, stream, codes])
}

/// Goes on until it works after the step is over.
async fn longest(over: &watch::Sender<bool>, mut works: impl AsyncFnMut() -> bool) -> Result<Duration> {
    let mut last = Instant::now();
    let mut longest = Duration::ZERO;
    loop {
        if timeout(PROBE_WITHIN, works()).await == Ok(true) {
            longest = longest.max(last.elapsed());
            last = Instant::now();
            if *over.borrow() {
                return Ok(longest);
            }
        }
        ensure!(last.elapsed() < RECOVER_WITHIN, "the cluster did not recover");
        sleep(PROBE_EVERY).await;
    }
}
