//! `plaza replay`.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use plaza_domain::AnyEvent;
use plaza_infra::feed::Reader;
use plaza_infra::lease;
use plaza_infra::postgres::Pool;
use plaza_infra::projection::{self, Projection, on_nodes};
use plaza_projections::ReadModels;
use serde_json::json;

use super::output::{Output, Steps};
use crate::node::{open_stores, open_stores_even_if_shared};
use crate::settings::Settings;

const CONNECTIONS: u32 = 3;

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
        let stores = open_stores(settings, CONNECTIONS).await?;
        let (models, names) = (ReadModels::new(&stores).all(), ReadModels::new(&stores).names());
        let chosen = self.names.iter().map(|typed| {
            let index = names.iter().position(|name| name.eq_ignore_ascii_case(typed));
            index.with_context(|| format!("there is no read model \"{typed}\"; there are {}", names.join(", ")))
        });
        let chosen: Vec<usize> = if self.all { (0..names.len()).collect() } else { chosen.collect::<Result<_>>()? };

        let (reader, mut results, mut lines) = (plaza_projections::reader(stores.log), Vec::new(), Vec::new());
        for index in chosen {
            let (name, started) = (names[index], Instant::now());
            // The running worker cannot keep a newer version current, so the switch waits for one that can.
            if let Some(model) = models.get(index)
                && projection::is_outdated(model.projection()).await
                && lease::any_held(&stores.pool).await?
            {
                let steps = Steps::new();
                let progress = |position, target| steps.report(name, position, target);
                let position = projection::prepare(model.projection(), &reader, &progress).await?;
                lines.push(format!(
                    "Prepared {name} up to position {position}; the first worker of this release switches to it"
                ));
                results.push(json!({ "name": name, "node": null, "position": position, "secs": started.elapsed().as_secs_f64() }));
                continue;
            }
            let rebuilt = match models.get(index) {
                Some(model) => vec![(None, rebuild(model.projection(), &reader).await?)],
                None => ask_nodes(&stores.pool, name).await?,
            };
            if rebuilt.is_empty() {
                let none = format!("{name} lives inside the nodes that answer queries, and none is running");
                ensure!(self.all, none);
                lines.push(format!("Not rebuilt: {none}"));
            }
            let secs = started.elapsed().as_secs_f64();
            for (node, position) in rebuilt {
                let on = node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
                lines.push(format!("Rebuilt {name}{on} up to position {position} in {secs:.1} s"));
                results.push(json!({ "name": name, "node": node, "position": position, "secs": secs }));
            }
        }
        output.print(&json!({ "rebuilt": results }), lines.join("\n"))
    }
}

async fn ask_nodes(pool: &Pool, name: &str) -> Result<Vec<(Option<String>, i64)>> {
    let steps = Steps::new();
    let answers = on_nodes::replay(pool, name, &|position, target| steps.report(name, position, target)).await?;
    let rebuilt = answers.into_iter().map(|(node, answer)| match answer {
        Ok(position) => Ok((Some(node), position)),
        Err(error) => Err(anyhow!("{name} was not rebuilt on {node}, and stays as it was: {error}")),
    });
    rebuilt.collect()
}

async fn rebuild(projection: &dyn Projection<AnyEvent>, reader: &Reader<AnyEvent>) -> Result<i64> {
    let (name, steps) = (projection.spec().name, Steps::new());
    let rebuilt =
        projection::rebuild(projection, reader, &|position, target| steps.report(name, position, target)).await;
    rebuilt.with_context(|| format!("{name} was not rebuilt, and stays as it was"))
}

/// After the log was replaced, so that the site can start at once. What fails here is left to the workers.
pub(super) async fn rebuild_all(settings: &Settings) {
    let warn =
        |error: anyhow::Error| tracing::warn!(error = format!("{error:#}"), "a worker will build what is missing");
    let Ok(stores) = open_stores_even_if_shared(settings, CONNECTIONS).await.map_err(warn) else { return };
    for model in ReadModels::new(&stores).all() {
        let _ = rebuild(model.projection(), &plaza_projections::reader(stores.log.clone())).await.map_err(warn);
    }
}
