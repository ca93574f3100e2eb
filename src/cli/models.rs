//! `plaza models`.

use anyhow::{Result, anyhow, ensure};
use clap::Subcommand;
use plaza_assistant::embedding::{Embedder, download};
use plaza_eventsourcing::cli::{Output, Steps};
use serde_json::json;

use crate::settings::{EmbeddingModel, Settings};

#[derive(Subcommand)]
pub(super) enum Models {
    /// Download the embedding model into this node's folder, where a running node finds it. The default is 480 MB
    Fetch {
        #[command(flatten)]
        model: EmbeddingModel,

        /// The model hub, or a mirror of it
        #[arg(long, env = "HF_ENDPOINT", default_value = "https://huggingface.co", value_name = "URL")]
        hub: String,
    },
}

impl Models {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let Self::Fetch { model, hub } = self;
        let (name, folder) = model.local(&settings.dir)?;
        let embedder = Embedder::local(&name, folder.clone());
        if !embedder.is_ready().await.unwrap_or(false) {
            ensure!(!name.starts_with('/'), "{name} is a folder and has no usable model; only a name can be fetched");
            let steps = Steps::new();
            let fetched = download(hub.trim_end_matches('/'), &name, &folder, |file, done, total| {
                steps.report(file, done as i64, total as i64)
            });
            fetched.await.map_err(|reason| anyhow!("cannot fetch {name}: {reason}"))?;
            embedder.is_ready().await?;
        }
        output.print(&json!({"model": name, "folder": folder}), format_args!("{name} is in {}", folder.display()))
    }
}
