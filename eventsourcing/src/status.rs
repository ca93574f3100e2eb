//! How far each consumer of the log has come.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::projection::on_nodes::{self, NodeModel};
use crate::{Application, Namespace, Result, effects, faults, lease, reactor};

/// The name of the job that copies the log to NATS.
pub(crate) const RELAY: &str = "relay";

#[derive(Debug, Serialize)]
pub struct Status {
    pub head: i64,
    /// Without a worker, nothing below moves.
    pub has_worker: bool,
    /// Why outside effects wait, if they do.
    pub effects_paused: Option<String>,
    /// Why the log is not reaching NATS.
    pub relay_error: Option<String>,
    /// Why each of the jobs is failing that have no row below.
    pub job_errors: BTreeMap<String, String>,
    pub projections: Vec<Projection>,
    pub reactors: Vec<Reactor>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Projection {
    pub name: String,
    /// The address of the node that it lives in, if it does.
    pub node: Option<String>,
    /// `None` while it has no live generation, or its store does not answer.
    pub position: Option<i64>,
    /// In events.
    pub lag: Option<i64>,
    /// The position of a rebuild that has begun and not yet taken over.
    pub rebuilt_to: Option<i64>,
    pub error: Option<String>,
}

impl Projection {
    pub fn title(&self) -> String {
        self.node.as_ref().map_or(self.name.clone(), |node| format!("{} on {node}", self.name))
    }
}

#[derive(Debug, Serialize)]
pub struct Reactor {
    pub name: String,
    pub position: i64,
    pub lag: i64,
    /// Events before its position whose work is still to do, apart from dead letters.
    pub waiting: i64,
    pub dead_letters: i64,
    pub error: Option<String>,
}

impl Status {
    pub async fn read(app: &Application) -> Result<Self> {
        let mut generations = Vec::new();
        for model in app.read_models() {
            generations.push((model.projection().spec().name, model.projection().generations().await));
        }
        let reactors = reactor::progress(app.pool()).await?;
        let faults = faults::current(app.pool()).await?;
        let on_nodes = on_nodes::all(app.pool()).await?;
        // Read last, so that nothing is ahead of it.
        let head = app.log().head().await?.position;

        let lag = |position: Option<i64>| position.map(|position| head - position);
        let projections = generations.into_iter().map(|(name, generations)| {
            let error = generations.as_ref().err().map(ToString::to_string).or_else(|| faults.get(name).cloned());
            let generations = generations.unwrap_or_default();
            let [position, rebuilt_to] = [generations.live, generations.next].map(|it| Some(it?.checkpoint.position));
            Projection { name: name.to_owned(), node: None, position, lag: lag(position), rebuilt_to, error }
        });
        let on_nodes = on_nodes.into_iter().map(|NodeModel { name, node, position, rebuilt_to }| {
            let error = faults.get(&name).filter(|_| lag(position) != Some(0)).cloned();
            Projection { name, node: Some(node), position, lag: lag(position), rebuilt_to, error }
        });
        let reactors =
            reactors.into_iter().map(|reactor::Progress { name, position, waiting, dead_letters, error }| {
                let error = faults.get(&name).cloned().or(error);
                Reactor { name, position, lag: head - position, waiting, dead_letters, error }
            });
        let projections = Vec::from_iter(projections.chain(on_nodes));
        let reactors = Vec::from_iter(reactors);
        let has_row = |job: &String| {
            projections.iter().map(|it| &it.name).chain(reactors.iter().map(|it| &it.name)).any(|name| name == job)
        };
        let others = faults.iter().filter(|(job, _)| !has_row(job) && *job != RELAY);
        Ok(Self {
            job_errors: others.map(|(job, error)| (job.clone(), error.clone())).collect(),
            head,
            has_worker: lease::any_held(app.pool()).await?,
            effects_paused: effects::paused(app.pool()).await?.map(|pause| pause.reason),
            relay_error: faults.get(RELAY).cloned(),
            projections,
            reactors,
        })
    }

    /// Sets this node's gauges.
    pub fn record(&self, namespace: &Namespace) {
        let flag = |is: bool| f64::from(u8::from(is));
        metrics::gauge!(namespace.metric("log_head")).set(self.head as f64);
        metrics::gauge!(namespace.metric("effects_paused")).set(flag(self.effects_paused.is_some()));
        // Of one that lives in nodes, the worst counts.
        for same in self.projections.chunk_by(|left, right| left.name == right.name) {
            let name = &same[0].name;
            let lag = same.iter().map(|it| it.lag.unwrap_or(self.head)).max().unwrap_or(0);
            metrics::gauge!(namespace.metric("projection_lag"), "projection" => name.clone()).set(lag as f64);
            metrics::gauge!(namespace.metric("projection_failing"), "projection" => name.clone())
                .set(flag(same.iter().any(|it| it.error.is_some())));
        }
        for Reactor { name, lag, waiting, dead_letters, .. } in &self.reactors {
            metrics::gauge!(namespace.metric("reactor_lag"), "reactor" => name.clone()).set(*lag as f64);
            metrics::gauge!(namespace.metric("reactor_waiting"), "reactor" => name.clone()).set(*waiting as f64);
            metrics::gauge!(namespace.metric("dead_letters"), "reactor" => name.clone()).set(*dead_letters as f64);
        }
    }
}
