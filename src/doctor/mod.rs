//! Checks an installation, and says what is wrong and how to repair it.

pub mod backups;
pub mod payments;
pub mod public;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::postgres::{self, Pool};
use plaza_eventsourcing::status::Status;
use plaza_eventsourcing::{Redis, Timed};
use plaza_projections::{ReadModels, Stores};
use serde::Serialize;

use crate::features;

/// A lag of this many events is reported. Under heavy load, a lag of a few thousand is normal.
const MUCH_LAG: i64 = 50_000;
const FAILURE_LINGERS_SECS: u32 = 6;
const MUCH_SKEW_MS: i64 = 1000;
/// Postgres needs this much for its next file of the write-ahead log.
const FULL_DISK_MIB: u64 = 16;
const LOW_DISK_MIB: u64 = 1024;
const MODEL_TRIAL_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// Something does not work, or a guarantee does not hold.
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub level: Level,
    pub detail: String,
}

/// The results of one check.
#[derive(Default)]
pub struct Notes(Vec<(Level, String)>);

impl Notes {
    fn ok(detail: String) -> Self {
        Self(vec![(Level::Ok, detail)])
    }

    fn warn_if(&mut self, is_so: bool, detail: impl ToString) {
        self.0.extend(is_so.then(|| (Level::Warning, detail.to_string())));
    }

    fn fail_if(&mut self, is_so: bool, detail: impl ToString) {
        self.0.extend(is_so.then(|| (Level::Problem, detail.to_string())));
    }
}

/// Converts the results of a check to findings. A check that failed to run is itself a problem.
pub fn findings(subject: &'static str, look: Result<Notes>) -> impl Iterator<Item = Finding> {
    let Notes(notes) = look.unwrap_or_else(|error| Notes(vec![(Level::Problem, format!("{error:#}"))]));
    notes.into_iter().map(move |(level, detail)| Finding { subject, level, detail })
}

fn is_older(version: &str, oldest: [u32; 2]) -> bool {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse::<u32>().ok());
    numbers.lt(oldest)
}

#[derive(sqlx::FromRow)]
struct Server {
    version: String,
    now: DateTime<Utc>,
    is_standby: bool,
    unsafe_settings: Vec<String>,
    may_create: bool,
    connections: i64,
    max_connections: i64,
    old_transactions: i64,
}

pub async fn postgres(pool: &Pool) -> Result<Notes> {
    let server: Server = sqlx::query_as(include_str!("postgres.sql")).fetch_one(pool).timed().await?;
    let Server { version, connections, max_connections, old_transactions, .. } = &server;
    let skew_ms = (Utc::now() - server.now).num_milliseconds().abs();
    let mut notes = Notes::ok(format!("version {version}, with {connections} of {max_connections} connections in use"));
    notes.fail_if(is_older(version, [14, 0]), "it is too old; use 14 or later");
    notes.fail_if(server.is_standby, "it is a standby; point PLAZA_DATABASE_URL at the primary");
    for setting in &server.unsafe_settings {
        notes.fail_if(true, format!("{setting} is off, so a crash can lose what was answered; turn it on"));
    }
    notes.fail_if(
        !server.may_create,
        "this user needs CREATE and TEMPORARY on the database, for read models and `verify`",
    );
    notes.warn_if(
        connections * 5 > max_connections * 4,
        "few connections are left; raise max_connections, or shrink the pools",
    );
    notes.warn_if(
        *old_transactions > 0,
        format!("{old_transactions} transactions are over an hour old, and hold up vacuum"),
    );
    notes.warn_if(
        skew_ms > MUCH_SKEW_MS,
        format!("its clock and this machine's differ by {skew_ms} ms; Plaza goes by that of Postgres, so see that it is right"),
    );
    if let Err(error) = postgres::require_space(pool).await
        && !server.is_standby
        && server.may_create
    {
        notes.fail_if(true, error);
    }
    Ok(notes)
}

/// Checks the disk that holds this folder. The folder need not exist yet.
pub fn disk(folder: &Path) -> Result<Notes> {
    let free_mib = plaza_local::free_bytes(folder)? >> 20;
    let folder = folder.display();
    if free_mib < FULL_DISK_MIB {
        anyhow::bail!("the disk of {folder} is full, with {free_mib} MiB free, so writes fail; free some space there");
    }
    let mut notes = Notes::ok(format!("{free_mib} MiB are free for {folder}"));
    notes.warn_if(free_mib < LOW_DISK_MIB, "that is little; when the disk is full, nothing can be sold");
    Ok(notes)
}

pub async fn redis(redis: &Redis) -> Result<Notes> {
    redis.check().await.map_err(|error| match error.is_temporary() {
        true => anyhow::anyhow!("{error}; see that it runs and can be reached"),
        false => error.into(),
    })?;
    let primaries = redis.info().await?;
    let [versions, roles] = ["redis_version", "role"]
        .map(|name| Vec::from_iter(primaries.iter().filter_map(|info| info.get::<String>(name))));
    let [used, most] = ["used_memory", "maxmemory"]
        .map(|name| Vec::from_iter(primaries.iter().map(|info| info.get::<u64>(name).unwrap_or(0))));
    let version = versions.iter().min().map_or("unknown", String::as_str);
    let spread = if primaries.len() > 1 { format!(" on {} primaries", primaries.len()) } else { String::new() };
    let mut notes = Notes::ok(format!("version {version}, using {} MiB{spread}", used.iter().sum::<u64>() >> 20));
    notes.fail_if(is_older(version, [6, 2]), "it is too old; use 6.2 or later");
    notes.fail_if(roles.iter().any(|role| role == "slave"), "it is a replica; point PLAZA_REDIS_URL at the primary");
    let is_nearly_full = used.iter().zip(most).any(|(used, most)| most > 0 && used * 5 > most * 4);
    notes.warn_if(is_nearly_full, "it is near its maxmemory; raise that");
    Ok(notes)
}

/// Checks NATS. The stream is checked only if there is a log to compare it with.
pub async fn nats(bus: &Bus, stores: Option<&Stores>) -> Result<Notes> {
    let version = bus
        .server_version()
        .await
        .map_err(|error| anyhow::anyhow!("{error}; see that it runs, can be reached, and has JetStream on"))?;
    let mut notes = Notes::ok(format!("version {version}, with JetStream"));
    notes.fail_if(is_older(&version, [2, 9]), "it is too old; use 2.9 or later");
    let Some(Stores { log, site, .. }) = stores else { return Ok(notes) };
    let Some(end) = bus.stream_end(site).await? else {
        notes.warn_if(true, "there is no stream; a worker makes it");
        return Ok(notes);
    };
    let lag = log.head().await?.position - end.sequence;
    let is_foreign = !log.contains([end.event.map(|last| last.checkpoint()).unwrap_or_default(); 2]).await?;
    notes.warn_if(lag < 0 || is_foreign, "the stream holds another history; a worker makes it anew");
    notes.warn_if(lag > MUCH_LAG, format!("the stream is {lag} events behind the log"));
    Ok(notes)
}

pub async fn pictures(files: &plaza_media::Files) -> Result<Notes> {
    let path = format!("doctor-{}", uuid::Uuid::new_v4());
    files.put(&path, "?".into()).await?;
    anyhow::ensure!(files.get(&path).await?.is_some(), "a file that was written cannot be read");
    files.delete(&path).await?;
    Ok(Notes::ok("a file can be written, read and deleted".to_owned()))
}

pub async fn workers(stores: &Stores) -> Result<Notes> {
    let application = features::all().on_read_models(&ReadModels::new(stores));
    let mut status = Status::read(&application).await?;
    // A failure stays in the status for some seconds after its cause has been repaired.
    for _ in 0..FAILURE_LINGERS_SECS {
        if status.relay_error.is_some()
            || status.reactors.iter().any(|it| it.waiting == 0 && it.error.is_some())
            || status.projections.iter().any(|it| it.position.is_some() && it.error.is_some())
        {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            status = Status::read(&application).await?;
        }
    }
    let mut notes = Notes::default();
    notes.fail_if(!status.has_worker, "none is running, so no read model moves; start a node with the role workers");
    status.job_errors.iter().for_each(|(job, error)| notes.fail_if(true, format!("the job {job} is failing: {error}")));
    if let Some(error) = &status.relay_error {
        notes.fail_if(true, format!("the relay is failing: {error}"));
    }
    if let Some(reason) = &status.effects_paused {
        notes.warn_if(true, format!("outside effects are paused, as {reason}; run `plaza effects resume`"));
    }
    for projection in &status.projections {
        let name = projection.title();
        match (&projection.error, projection.lag) {
            (Some(error), _) => notes.fail_if(
                true,
                format!("the projection {name} is failing: {error}; if its server is up, try `plaza verify --repair`"),
            ),
            (None, None) => notes.warn_if(true, format!("the projection {name} is not built yet")),
            (None, Some(lag)) => notes.warn_if(lag > MUCH_LAG, format!("the projection {name} is {lag} events behind")),
        }
    }
    for reactor in &status.reactors {
        let name = &reactor.name;
        let lag = reactor.lag;
        let parked = reactor.dead_letters;
        notes.fail_if(
            parked > 0,
            format!("the reactor {name} has dead letters ({parked}); see `plaza dead-letters list`"),
        );
        notes.warn_if(lag > MUCH_LAG, format!("the reactor {name} is {lag} events behind"));
        if let Some(error) = &reactor.error {
            notes.warn_if(true, format!("the reactor {name} is trying again after: {error}"));
        }
    }
    let all_well = || Notes::ok(format!("all follow the log, which is at position {}", status.head));
    Ok(if notes.0.is_empty() { all_well() } else { notes })
}

pub async fn model(model: &plaza_assistant::Model) -> Result<Notes> {
    let trial = tokio::time::timeout(MODEL_TRIAL_WITHIN, model.try_out()).await;
    let trial = trial.unwrap_or_else(|_| Err("it did not finish in two minutes".to_owned())).map_err(|cause| {
        let takes_no_tools = cause.contains("/responses") || cause.contains("reasoning_effort");
        let cure = if takes_no_tools { "; choose a model that takes tools at chat/completions" } else { "" };
        anyhow::anyhow!("{cause}{cure}")
    })?;
    let mut notes = Notes::ok("it answers".to_owned());
    notes.fail_if(
        !trial.has_called_tool,
        "it did not call the tool that it was asked to; choose a model that calls tools",
    );
    notes.fail_if(
        trial.has_cut_prompt,
        "it read only a part of the prompt; give it a context of 32,000 tokens, for Ollama with OLLAMA_CONTEXT_LENGTH",
    );
    Ok(notes)
}
