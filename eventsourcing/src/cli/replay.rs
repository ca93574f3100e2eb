//! The command `replay`.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Output, Steps};
use crate::projection::{self, ReadModel, on_nodes};
use crate::{Application, lease};

/// The arguments of `replay`.
#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(required = true, multiple = false)]
pub struct Replay {
    /// The read models to rebuild
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Rebuild all of them
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Rebuilt {
    name: &'static str,
    /// The node that has this read model, if each node has its own.
    node: Option<String>,
    position: i64,
    secs: f64,
    /// Whether the new generation was only filled, and waits for a worker to switch to it.
    #[serde(skip)]
    is_only_prepared: bool,
}

impl Replay {
    /// Rebuilds the chosen read models, one after another.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        let known = app.read_model_names();
        let find = |typed: &String| {
            let found = known.iter().find(|name| name.eq_ignore_ascii_case(typed)).copied();
            found.with_context(|| format!("there is no read model \"{typed}\"; there are {}", known.join(", ")))
        };
        let chosen = if self.all { known.clone() } else { self.names.iter().map(find).collect::<Result<_>>()? };

        let mut results = Vec::new();
        let mut lines = Vec::new();
        for name in chosen {
            let rebuilt = match app.read_models().iter().find(|model| model.name() == name) {
                Some(model) => vec![rebuild_or_prepare(app, model).await?],
                None => rebuild_on_nodes(app, name).await?,
            };
            if rebuilt.is_empty() {
                let none = format!("{name} lives inside the nodes that answer queries, and none is running");
                ensure!(self.all, none);
                lines.push(format!("Not rebuilt: {none}"));
            }
            lines.extend(rebuilt.iter().map(Rebuilt::line));
            results.extend(rebuilt);
        }
        output.print(&json!({ "rebuilt": results }), lines.join("\n"))
    }
}

impl Rebuilt {
    fn line(&self) -> String {
        let Self { name, position, secs, .. } = self;
        if self.is_only_prepared {
            return format!(
                "Prepared {name} up to position {position}; the first worker of this release switches to it"
            );
        }
        let on = self.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        format!("Rebuilt {name}{on} up to position {position} in {secs:.1} s")
    }
}

async fn rebuild_or_prepare(app: &Application, model: &ReadModel) -> Result<Rebuilt> {
    let name = model.name();
    let started = Instant::now();
    // A worker of an older release cannot keep a newer version current, so the switch waits for a worker that can.
    let is_only_prepared = projection::is_outdated(model.projection()).await && lease::any_held(app.pool()).await?;
    let position = if is_only_prepared {
        let steps = Steps::new();
        projection::prepare(model.projection(), &app.reader(), &|done, total| steps.report(name, done, total)).await?
    } else {
        rebuild(app, model).await?
    };
    Ok(Rebuilt { name, node: None, position, secs: started.elapsed().as_secs_f64(), is_only_prepared })
}

async fn rebuild_on_nodes(app: &Application, name: &'static str) -> Result<Vec<Rebuilt>> {
    let started = Instant::now();
    let steps = Steps::new();
    let answers = on_nodes::replay(app.pool(), name, &|done, total| steps.report(name, done, total)).await?;
    let secs = started.elapsed().as_secs_f64();
    let rebuilt = answers.into_iter().map(|(node, answer)| match answer {
        Ok(position) => Ok(Rebuilt { name, node: Some(node), position, secs, is_only_prepared: false }),
        Err(error) => Err(anyhow!("{name} was not rebuilt on {node}, and stays as it was: {error}")),
    });
    rebuilt.collect()
}

async fn rebuild(app: &Application, model: &ReadModel) -> Result<i64> {
    let name = model.name();
    let steps = Steps::new();
    let progress = |done, total| steps.report(name, done, total);
    let rebuilt = projection::rebuild(model.projection(), &app.reader(), &progress).await;
    rebuilt.with_context(|| format!("{name} was not rebuilt, and stays as it was"))
}

/// Rebuilds every read model after the log was replaced, so that the application can start at once. A rebuild that
/// fails is logged, and left to the workers.
pub async fn rebuild_all(app: &Application) {
    for model in app.read_models() {
        if let Err(error) = rebuild(app, model).await {
            tracing::warn!(error = format!("{error:#}"), "a worker will build what is missing");
        }
    }
}
