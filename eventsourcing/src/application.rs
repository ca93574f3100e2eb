//! The list of an application's aggregates, read models, reactors and jobs.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::log::{Log, Nudge};
use crate::postgres::{self, Database, Pool};
use crate::projection::{self, PostgresModel, PostgresProjection, ReadModel};
use crate::reactor::{self, Reactor, Scheduler, SchedulerRunner};
use crate::subscription::Reader;
use crate::{AggregateType, Aggregates, Clock, Decide, Engine, EngineSettings, Namespace, Refusal, Result, migrations};

const CONNECTIONS: u32 = 10;

pub(crate) type Job = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

/// Queries that `verify` runs and reports under one name.
#[derive(Clone)]
pub(crate) struct Invariant {
    pub name: &'static str,
    pub queries: Vec<&'static str>,
}

/// An application's database, together with all that the application has registered.
///
/// What is registered here is run by [`Self::run_workers`], rebuilt by `replay`, checked by `verify` and shown by
/// `status`. Nothing else needs a list.
#[derive(Clone)]
pub struct Application {
    log: Log,
    clock: Clock,
    pub(crate) nudge: Nudge,
    aggregates: Aggregates,
    read_models: Vec<Arc<ReadModel>>,
    node_read_models: Vec<&'static str>,
    pub(crate) reactor_specs: Vec<reactor::Spec>,
    pub(crate) reactors: Vec<Arc<dyn Reactor>>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) invariants: Vec<Invariant>,
    pub(crate) after_import: Vec<&'static str>,
}

impl Application {
    /// Connects to a database, and checks that it is fit for a log. It does not need to have been migrated yet.
    pub async fn connect(namespace: &Namespace, database_url: &str) -> Result<Self> {
        postgres::connect(database_url, namespace).await?;
        let clock = Clock::default();
        let pool = Database::new(database_url, namespace)?.watched(&clock).pool(CONNECTIONS);
        clock.set_by(&pool).await?;
        Ok(Self::new(pool, clock, Aggregates::default()))
    }

    /// Returns an application on a pool of your own. `clock` says when the tasks of reactors and schedulers are due.
    pub fn new(pool: Pool, clock: Clock, aggregates: Aggregates) -> Self {
        Self {
            log: Log::new(pool),
            clock,
            nudge: Nudge::default(),
            aggregates,
            read_models: Vec::new(),
            node_read_models: Vec::new(),
            reactor_specs: Vec::new(),
            reactors: Vec::new(),
            jobs: Vec::new(),
            invariants: Vec::new(),
            after_import: Vec::new(),
        }
    }

    /// Brings the library's tables up to date, and returns how many migrations that took.
    pub async fn migrate(&self) -> Result<usize> {
        let mut connection = self.pool().acquire().await?.detach();
        migrations::apply(&mut connection).await
    }

    /// Starts an engine with the default settings. Start one for each process, and clone it.
    pub fn engine<R: Refusal>(&self) -> Engine<R> {
        Engine::start(self.pool().database(), EngineSettings::default(), self.nudge.clone())
    }

    /// Registers a type of aggregate, so that projections, reactors, `verify` and `import` can read its events.
    pub fn aggregate<A: Decide>(&mut self) -> &mut Self {
        self.aggregates.add::<A>();
        self
    }

    /// Registers a projection into Postgres, and returns the read model to query it through.
    ///
    /// # Panics
    ///
    /// As [`Self::read_model`] does.
    pub fn projection<M: PostgresModel + 'static>(&mut self) -> Arc<ReadModel> {
        let projection = Arc::new(PostgresProjection::<M>::new(self.pool().clone()));
        let read_model = Arc::new(ReadModel::new(projection, self.log.clone()));
        self.read_model(read_model.clone());
        read_model
    }

    /// Registers a read model that you have made yourself, such as one in Redis.
    ///
    /// # Panics
    ///
    /// If it subscribes to an aggregate that is not registered yet, if its name has anything but small letters, digits
    /// and `_`, or if its name or that of one of its tables is taken.
    pub fn read_model(&mut self, read_model: Arc<ReadModel>) -> &mut Self {
        let spec = read_model.projection().spec();
        let name = spec.name;
        self.require_aggregates(name, spec.aggregates);
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        assert!(is_plain, "the name of the read model {name} may have only small letters, digits and _");
        assert!(!self.read_model_names().contains(&name), "two read models are named {name}");
        for table in read_model.projection().tables() {
            assert!(!migrations::has_table(table), "the read model {name} has a table {table}, as the library has");
            if let Some(other) = self.read_models.iter().find(|other| other.projection().tables().contains(table)) {
                panic!("the read models {} and {name} both have a table {table}", other.name());
            }
        }
        self.read_models.push(read_model);
        self
    }

    /// Registers the name of a read model of which each node has its own. See
    /// [`on_nodes`](crate::projection::on_nodes).
    pub fn read_model_on_nodes(&mut self, name: &'static str) -> &mut Self {
        self.node_read_models.push(name);
        self
    }

    /// Registers a reactor.
    ///
    /// # Panics
    ///
    /// If it subscribes to an aggregate that is not registered yet.
    pub fn reactor(&mut self, reactor: Arc<dyn Reactor>) -> &mut Self {
        self.require_aggregates(reactor.spec().name, reactor.spec().aggregates);
        self.declare_reactor(reactor.spec());
        self.reactors.push(reactor);
        self
    }

    /// Tells of a reactor without making it, in a process that runs no workers. An import must know of every reactor.
    pub fn declare_reactor(&mut self, spec: reactor::Spec) -> &mut Self {
        self.reactor_specs.retain(|known| known.name != spec.name);
        self.reactor_specs.push(spec);
        self
    }

    /// Registers a scheduler, which acts when deadlines pass.
    pub fn scheduler(&mut self, scheduler: Arc<dyn Scheduler>) -> &mut Self {
        let runner = Arc::new(SchedulerRunner::new(scheduler, self.pool().clone(), self.clock.clone()));
        self.reactor(runner.clone());
        self.job(move || runner.clone().run())
    }

    /// Registers a background job that one worker at a time runs. Its future should never end. It is dropped when the
    /// worker stops or loses its lease.
    pub fn job<F>(&mut self, start: impl Fn() -> F + Send + Sync + 'static) -> &mut Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.jobs.push(Arc::new(move || start().boxed()));
        self
    }

    /// Registers a rule for `verify`. The query reads the table `events` up to the position `$1`, and each row that it
    /// returns describes one violation in a single text column. Queries with the same name are reported together.
    ///
    /// Rules are in SQL so that they share no code, and therefore no mistake, with the aggregates that keep them.
    pub fn invariant(&mut self, name: &'static str, query: &'static str) -> &mut Self {
        match self.invariants.iter_mut().find(|invariant| invariant.name == name) {
            Some(invariant) => invariant.queries.push(query),
            None => self.invariants.push(Invariant { name, queries: vec![query] }),
        }
        self
    }

    /// Registers a statement that brings a table of your own in line with imported events. It runs in the import's
    /// transaction, and gets as `$1` the position after which the new events begin.
    pub fn after_import(&mut self, statement: &'static str) -> &mut Self {
        self.after_import.push(statement);
        self
    }

    /// Rebuilds a read model beside its live generation, and switches to it. Returns the position at the switch.
    pub async fn rebuild(&self, read_model: &ReadModel) -> Result<i64> {
        projection::rebuild(read_model.projection(), &self.reader(), &|_, _| ()).await
    }

    fn require_aggregates(&self, subscriber: &str, types: &[AggregateType]) {
        for name in types.iter().map(|subscribed| subscribed.name()) {
            let is_registered = self.aggregates.all().any(|kind| kind.name() == name);
            assert!(is_registered, "{subscriber} subscribes to the aggregate {name}; call `aggregate` for it first");
        }
    }

    /// Returns the application's pool of connections.
    pub fn pool(&self) -> &Pool {
        self.log.pool()
    }

    /// Returns the log.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Returns the clock that all nodes agree on.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Returns the application's namespace.
    pub fn namespace(&self) -> &Namespace {
        self.log.namespace()
    }

    /// Returns the registered aggregates.
    pub fn aggregates(&self) -> &Aggregates {
        &self.aggregates
    }

    /// Returns a reader that decodes the events of the registered aggregates.
    pub fn reader(&self) -> Reader {
        Reader::new(self.log.clone(), self.aggregates.clone())
    }

    /// Returns the read models that the workers keep current.
    pub fn read_models(&self) -> &[Arc<ReadModel>] {
        &self.read_models
    }

    /// Returns the names of the read models of which each node has its own.
    pub fn read_models_on_nodes(&self) -> &[&'static str] {
        &self.node_read_models
    }

    /// Returns the names of all read models that can be rebuilt.
    pub fn read_model_names(&self) -> Vec<&'static str> {
        self.read_models.iter().map(|model| model.name()).chain(self.node_read_models.iter().copied()).collect()
    }
}
