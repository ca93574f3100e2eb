//! How far each consumer of the log has come.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::projection::on_nodes::{self, NodeModel};
use crate::{Application, Namespace, Result, effects, faults, lease, reactor};

/// The progress and the errors of all projections, reactors and jobs at one moment.
#[derive(Debug, Serialize)]
pub struct Status {
    /// The position of the log's last event.
    pub head: i64,
    /// Whether a worker is running. Without a worker, projections and reactors make no progress.
    pub has_worker: bool,
    /// Why outside effects are paused, if they are.
    pub effects_paused: Option<String>,
    /// Why the relay cannot copy the log to NATS, if it is failing.
    pub relay_error: Option<String>,
    /// The errors of all other failing jobs, by the job's name.
    pub job_errors: BTreeMap<String, String>,
    /// The status of each read model. A read model that lives in nodes has one entry for each node.
    pub projections: Vec<Projection>,
    /// The status of each reactor that has run at least once.
    pub reactors: Vec<Reactor>,
}

/// The status of one read model.
#[derive(Clone, Debug, Serialize)]
pub struct Projection {
    /// The name of the read model.
    pub name: String,
    /// The address of the node, if each node has its own copy of the read model.
    pub node: Option<String>,
    /// The position of the live generation. It is `None` while there is none, or while the store does not answer.
    pub position: Option<i64>,
    /// How many events the live generation is behind the log's head.
    pub lag: Option<i64>,
    /// The position of the next generation, if a rebuild has begun and has not yet switched to it.
    pub rebuilt_to: Option<i64>,
    /// Why the projection is failing, if it is.
    pub error: Option<String>,
}

impl Projection {
    /// Returns the name to show, which includes the node if there is one.
    pub fn title(&self) -> String {
        self.node.as_ref().map_or(self.name.clone(), |node| format!("{} on {node}", self.name))
    }
}

/// The status of one reactor.
#[derive(Debug, Serialize)]
pub struct Reactor {
    /// The name of the reactor.
    pub name: String,
    /// The position up to which the reactor's tasks are done or recorded.
    pub position: i64,
    /// How many events that position is behind the log's head.
    pub lag: i64,
    /// How many tasks are still to do, apart from dead letters.
    pub waiting: i64,
    /// How many tasks are dead letters.
    pub dead_letters: i64,
    /// Why the reactor or one of its waiting tasks is failing, if either is.
    pub error: Option<String>,
}

impl Status {
    /// Reads the current status of an application.
    pub async fn read(app: &Application) -> Result<Self> {
        let mut generations = Vec::new();
        for model in app.read_models() {
            generations.push((model.projection().spec().name, model.projection().generations().await));
        }
        let reactors = reactor::progress(app.pool()).await?;
        let faults = faults::current(app.pool()).await?;
        let on_nodes = on_nodes::all(app.pool()).await?;
        // The head is read last, so that no consumer appears to be ahead of it.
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
        let others = faults.iter().filter(|(job, _)| !has_row(job) && *job != faults::RELAY);
        Ok(Self {
            job_errors: others.map(|(job, error)| (job.clone(), error.clone())).collect(),
            head,
            has_worker: lease::any_held(app.pool()).await?,
            effects_paused: effects::paused(app.pool()).await?.map(|pause| pause.reason),
            relay_error: faults.get(faults::RELAY).cloned(),
            projections,
            reactors,
        })
    }

    /// Sets this node's gauges.
    pub fn record(&self, namespace: &Namespace) {
        let flag = |is: bool| f64::from(u8::from(is));
        metrics::gauge!(namespace.metric("log_head")).set(self.head as f64);
        metrics::gauge!(namespace.metric("effects_paused")).set(flag(self.effects_paused.is_some()));
        // For a read model that lives in nodes, the gauges show the worst node.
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
