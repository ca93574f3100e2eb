//! Fetches a model from a hub, when the operator asks for it.

use std::path::Path;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::redirect::Policy;
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::local::FILES;

const MAX_FILE_BYTES: u64 = 4 << 30;
const FILE_WITHIN: Duration = Duration::from_secs(6 * 3600);
const SILENCE: Duration = Duration::from_secs(300);

/// Downloads a model's files. A file gets its final name only when it is complete. `progress` receives the file's name,
/// the bytes downloaded so far, and the file's size.
pub async fn download(hub: &str, name: &str, folder: &Path, progress: impl Fn(&str, u64, u64)) -> Result<(), String> {
    let client = plaza_http::builder(FILE_WITHIN).read_timeout(SILENCE).redirect(Policy::limited(5));
    let client =
        if hub.starts_with("http:") { client.no_proxy() } else { client }.build().map_err(plaza_http::cause)?;
    for file in FILES {
        let mut answer =
            client.get(format!("{hub}/{name}/resolve/main/{file}")).send().await.map_err(plaza_http::cause)?;
        match answer.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND if FILES[2..4].contains(&file) => continue,
            status => return Err(format!("the hub answered {status} for its {file}")),
        }
        let path = folder.join(file);
        let total = answer.content_length().unwrap_or(0);
        let draft = path.with_extension("part");
        let mut bytes = 0;
        let unwritable = |error: std::io::Error| format!("cannot write {}: {error}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(folder)).await.map_err(unwritable)?;
        let mut writer = fs::File::create(&draft).await.map_err(unwritable)?;
        while let Some(chunk) = answer.chunk().await.map_err(plaza_http::cause)? {
            bytes += chunk.len() as u64;
            if bytes.max(total) > MAX_FILE_BYTES {
                return Err(format!("its {file} is over 4 GiB"));
            }
            writer.write_all(&chunk).await.map_err(unwritable)?;
            progress(file, bytes, total);
        }
        writer.flush().await.and(writer.sync_all().await).map_err(unwritable)?;
        fs::rename(&draft, &path).await.map_err(unwritable)?;
    }
    Ok(())
}
