//! `plaza replay`.

use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use plaza_infra::projection;
use plaza_projections::ReadModels;
use serde_json::json;

use super::output::{Output, progress_bar};
use crate::node::open_stores;
use crate::settings::Settings;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(super) struct Replay {
    /// The read models to rebuild
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Rebuild all of them
    #[arg(long)]
    all: bool,
}

impl Replay {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let stores = open_stores(&settings.database_url()?, &settings.redis_url()?, 2).await?;
        let models = ReadModels::new(&stores).all();
        let names: Vec<&str> = models.iter().map(|model| model.projection().spec().name).collect();
        let chosen = self.names.iter().map(|typed| {
            let index = names.iter().position(|name| name.eq_ignore_ascii_case(typed));
            index.with_context(|| format!("there is no read model \"{typed}\"; there are {}", names.join(", ")))
        });
        let chosen: Vec<usize> = if self.all { (0..models.len()).collect() } else { chosen.collect::<Result<_>>()? };

        let (reader, mut results, mut lines) = (plaza_projections::reader(stores.log), Vec::new(), Vec::new());
        for index in chosen {
            let (name, started) = (names[index], Instant::now());
            let bar = progress_bar(name, 0);
            let rebuilt = projection::rebuild(models[index].projection(), &reader, |position, target| {
                bar.set_length(target as u64);
                bar.set_position(position as u64);
            });
            let position = rebuilt.await.with_context(|| format!("{name} was not rebuilt, and stays as it was"))?;
            bar.finish_and_clear();
            let secs = started.elapsed().as_secs_f64();
            lines.push(format!("Rebuilt {name} up to position {position} in {secs:.1} s"));
            results.push(json!({ "name": name, "position": position, "secs": secs }));
        }
        output.print(&json!({ "rebuilt": results }), lines.join("\n"))
    }
}
