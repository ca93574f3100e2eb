//! Meilisearch with its default ranking and typo rules, asked for what Plaza's answer has.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::process::Process;
use crate::report::mib;
use crate::rig::Rig;

const JSON: &str = "content-type: application/json\r\n";
const SEARCHED: [&str; 7] = ["name", "other_names", "category", "keywords", "district", "dishes", "address"];
const PER_BATCH: usize = 100_000;
const INDEX_WITHIN: Duration = Duration::from_secs(7200);

pub async fn start(rig: &Rig, program: &Path, mut places: impl Iterator<Item = Value>) -> Result<Process> {
    let folder = tempfile::tempdir_in(rig.path(""))?.keep();
    let mut command = Command::new(program);
    command.current_dir(folder).args(["--no-analytics", "--log-level", "ERROR", "--http-payload-size-limit", "1GB"]);
    let log = std::fs::File::create(rig.path("meilisearch.log"))?;
    let server = Process::start_as(command, log, "--http-addr", "/health").await;
    let server = server.with_context(|| format!("cannot run {}; name it with --meilisearch", program.display()))?;
    let call = async |method: &str, path: &str, body: String| {
        let (status, answer) = server.call(method, path, JSON, &body).await?;
        ensure!(status < 300, "{path}: {answer}");
        Ok(serde_json::from_str::<Value>(&answer)?)
    };
    let settings = json!({"searchableAttributes": SEARCHED, "filterableAttributes": ["category", "district"]});
    call("PATCH", "/indexes/places/settings", settings.to_string()).await?;
    let started = Instant::now();
    loop {
        let batch: Vec<String> = places.by_ref().take(PER_BATCH).map(|place| place.to_string()).collect();
        if batch.is_empty() {
            break;
        }
        call("POST", "/indexes/places/documents?primaryKey=id", format!("[{}]", batch.join(","))).await?;
    }
    while call("GET", "/tasks?statuses=enqueued,processing", String::new()).await?["results"] != json!([]) {
        ensure!(started.elapsed() < INDEX_WITHIN, "Meilisearch is still indexing");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let failed = call("GET", "/tasks?statuses=failed", String::new()).await?;
    ensure!(failed["results"] == json!([]), "{failed}");
    let version = call("GET", "/version", String::new()).await?["pkgVersion"].clone();
    println!(
        "Meilisearch {version} indexed them in {:.0} s, with {} MiB.",
        started.elapsed().as_secs_f64(),
        mib(server.peak_mib())
    );
    Ok(server)
}

/// It is spared the highlights, which Plaza always makes.
pub fn request(text: &str) -> String {
    let shown = ["id", "name", "category", "district", "address", "rating", "lat", "lon"];
    let body =
        json!({"q": text, "limit": 20, "facets": ["category", "district"], "attributesToRetrieve": shown}).to_string();
    format!("POST /indexes/places/search HTTP/1.1\r\nhost: bench\r\n{JSON}content-length: {}\r\n\r\n{body}", body.len())
}
