//! The registry of features. A node builds its event-sourcing [`Application`], its routes and its background tasks from
//! what the features register here.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plaza_api::{Api, CommandRoutes, QueryRoutes};
use plaza_cache::{Cache, Source};
use plaza_commands::account_deletion::Erase;
use plaza_domain::NAMESPACE;
use plaza_domain::catalogue::Catalogue;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::reactor::{Reactor, Scheduler, Spec};
use plaza_eventsourcing::{Aggregates, Application, Clock, Decide, Result, Versions, retry};
use plaza_projections::{PersonalData, ReadModels};
use schemars::JsonSchema;
use tokio_util::sync::CancellationToken;

use super::Services;
use crate::settings::Role;

const TIDY_EVERY: Duration = Duration::from_secs(60);

/// A function that adds one part to an application. `From` is what the function needs to build that part.
type Step<From> = Box<dyn Fn(&mut Application, &From) + Send + Sync>;
type StartUp = Box<dyn Fn(Services) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// Background work that runs on every node that has one of the given roles.
pub struct Task {
    pub roles: &'static [Role],
    pub run: Box<dyn Fn(Services, CancellationToken) -> BoxFuture<'static, ()> + Send + Sync>,
}

/// Everything that the features have registered. Read models, reactors and routes are stored as functions that build
/// them, so a CLI command builds only the parts that it uses.
#[derive(Default)]
pub struct App {
    pub aggregates: Aggregates,
    pub catalogue: Catalogue,
    pub personal_data: Vec<(PersonalData, Erase)>,
    pub tasks: Vec<Task>,
    pub before_serving: Vec<StartUp>,
    /// The steps that need only Postgres.
    of_log: Vec<Step<()>>,
    of_read_models: Vec<Step<ReadModels>>,
    of_workers: Vec<Step<Services>>,
    commands: Vec<fn() -> CommandRoutes>,
    sandbox_commands: Vec<fn() -> CommandRoutes>,
    queries: Vec<fn() -> QueryRoutes>,
}

/// The methods that a feature's `register` function can call.
impl App {
    /// Registers an aggregate. Its events appear in histories and in the event catalogue, and can be imported, verified
    /// and sent to webhooks.
    pub(super) fn aggregate<A: Decide<Event: JsonSchema + Versions>>(&mut self) -> &mut Self {
        self.aggregates.add::<A>();
        self.catalogue.add::<A>();
        self
    }

    /// Registers a read model. The workers keep it up to date, and `replay`, `verify`, `status` and the metrics cover
    /// it.
    pub(super) fn read_model(&mut self, of: fn(&ReadModels) -> &Arc<ReadModel>) -> &mut Self {
        self.read_models_with(move |application, models| {
            application.read_model(of(models).clone());
        })
    }

    /// Like [`Self::read_model`], for a read model that depends on the settings.
    pub(super) fn read_models_with(
        &mut self,
        add: impl Fn(&mut Application, &ReadModels) + Send + Sync + 'static,
    ) -> &mut Self {
        self.of_read_models.push(Box::new(add));
        self
    }

    /// Registers a cache. Each node that answers queries fills the cache and invalidates its stale entries.
    pub(super) fn cache<S: Source>(&mut self, of: fn(&ReadModels) -> &Arc<Cache<S>>) -> &mut Self {
        self.task(&[Role::Queries], move |node| async move {
            of(&node.read_models).run(&node.subscription, &node.stores.redis, &node.clock, node.cache_settings()).await;
        })
    }

    /// Registers a reactor. Its failed tasks are retried, and become dead letters if they keep failing. The reactor is
    /// paused after a restore, and skips imported events.
    pub(super) fn reactor<R: Reactor + 'static>(&mut self, spec: Spec, make: fn(&Services) -> R) -> &mut Self {
        self.shared_reactor(spec, move |node| Arc::new(make(node)))
    }

    /// Like [`Self::reactor`], for a reactor that other parts of the node also use.
    pub(super) fn shared_reactor<R: Reactor + 'static>(
        &mut self,
        spec: Spec,
        get: impl Fn(&Services) -> Arc<R> + Send + Sync + 'static,
    ) -> &mut Self {
        self.of_workers.push(Box::new(move |application, node| {
            application.reactor(get(node));
        }));
        self.declare_reactor(spec)
    }

    /// Registers a scheduler, which acts when deadlines pass.
    pub(super) fn scheduler<S: Scheduler + 'static>(
        &mut self,
        name: &'static str,
        make: fn(&Services) -> S,
    ) -> &mut Self {
        self.of_workers.push(Box::new(move |application, node| {
            application.scheduler(Arc::new(make(node)));
        }));
        self.declare_reactor(Spec::of_scheduler(name))
    }

    /// Registers a background job that never ends. Only one of the site's workers runs the job at a time.
    pub(super) fn job<F>(&mut self, run: impl Fn(Services) -> F + Copy + Send + Sync + 'static) -> &mut Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.of_workers.push(Box::new(move |application, node| {
            let node = node.clone();
            application.job(move || run(node.clone()));
        }));
        self
    }

    /// Registers a job that deletes old rows once a minute.
    pub(super) fn tidy<F>(&mut self, tidy: fn(Services) -> F) -> &mut Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.job(move |node| async move {
            let round = || async {
                tidy(node.clone()).await?;
                tokio::time::sleep(TIDY_EVERY).await;
                Ok(())
            };
            retry::forever(&NAMESPACE, "tidying", round).await;
        })
    }

    /// Registers a background task that never ends, for every node that has one of these roles. The task is dropped
    /// when the node stops.
    pub(super) fn task<F>(
        &mut self,
        roles: &'static [Role],
        run: impl Fn(Services) -> F + Send + Sync + 'static,
    ) -> &mut Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.graceful_task(roles, move |node, stop| stop.run_until_cancelled_owned(run(node)).map(drop))
    }

    /// Like [`Self::task`], but the task must end by itself once the token is cancelled. A stopping node waits for the
    /// task to end.
    pub(super) fn graceful_task<F>(
        &mut self,
        roles: &'static [Role],
        run: impl Fn(Services, CancellationToken) -> F + Send + Sync + 'static,
    ) -> &mut Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.tasks.push(Task { roles, run: Box::new(move |node, stop| run(node, stop).boxed()) });
        self
    }

    /// Registers work that a worker runs at startup, before the node begins to serve. The worker waits only for a
    /// limited time and ignores errors, so the feature must also register a job that finishes the work.
    pub(super) fn before_serving<F>(&mut self, run: fn(Services) -> F) -> &mut Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.before_serving.push(Box::new(move |node| run(node).boxed()));
        self
    }

    /// Registers a rule that `verify` checks. The fault test runs `verify` too. See [`Application::invariant`].
    pub(super) fn invariant(&mut self, name: &'static str, query: &'static str) -> &mut Self {
        self.of_log.push(Box::new(move |application, ()| {
            application.invariant(name, query);
        }));
        self
    }

    /// Registers an SQL statement that runs after events are imported. See [`Application::after_import`].
    pub(super) fn after_import(&mut self, statement: &'static str) -> &mut Self {
        self.of_log.push(Box::new(move |application, ()| {
            application.after_import(statement);
        }));
        self
    }

    /// Registers a kind of personal data, and the function that erases it when its owner's account is deleted.
    pub(super) fn personal_data(&mut self, data: PersonalData, erase: Erase) -> &mut Self {
        self.personal_data.push((data, erase));
        self
    }

    /// Registers command routes. They appear in the OpenAPI document, and the access test, the metrics and the traces
    /// cover them.
    pub(super) fn commands(&mut self, routes: fn() -> CommandRoutes) -> &mut Self {
        self.commands.push(routes);
        self
    }

    /// Like [`Self::commands`], for routes that exist only while the site uses the payment sandbox.
    pub(super) fn sandbox_commands(&mut self, routes: fn() -> CommandRoutes) -> &mut Self {
        self.sandbox_commands.push(routes);
        self
    }

    pub(super) fn queries(&mut self, routes: fn() -> QueryRoutes) -> &mut Self {
        self.queries.push(routes);
        self
    }

    fn declare_reactor(&mut self, spec: Spec) -> &mut Self {
        self.of_log.push(Box::new(move |application, ()| {
            application.declare_reactor(spec);
        }));
        self
    }
}

/// What the CLI commands and the node build from the registrations.
impl App {
    /// Returns the application without its read models, for a CLI command that needs only Postgres.
    pub fn on_log(&self, pool: Pool) -> Application {
        self.with_clock(pool, Clock::default())
    }

    /// Returns the application with its read models. It has no reactors or jobs to run.
    pub fn on_read_models(&self, models: &ReadModels) -> Application {
        let mut application = self.on_log(models.stores().pool.clone());
        self.of_read_models.iter().for_each(|add| add(&mut application, models));
        application
    }

    /// Returns the whole application, with the reactors and jobs that a worker runs.
    pub fn on_worker(&self, node: &Services) -> Application {
        let mut application = self.with_clock(node.stores.pool.clone(), node.clock.utc());
        self.of_read_models.iter().for_each(|add| add(&mut application, &node.read_models));
        self.of_workers.iter().for_each(|add| add(&mut application, node));
        application
    }

    pub fn api(&self, has_sandbox: bool) -> Api {
        let commands = self.commands.iter().chain(self.sandbox_commands.iter().filter(|_| has_sandbox));
        Api {
            commands: commands.map(|routes| routes()).fold(CommandRoutes::default(), CommandRoutes::merge),
            queries: self.queries.iter().map(|routes| routes()).fold(QueryRoutes::default(), QueryRoutes::merge),
        }
    }

    fn with_clock(&self, pool: Pool, clock: Clock) -> Application {
        let mut application = Application::new(pool, clock, self.aggregates.clone());
        self.of_log.iter().for_each(|add| add(&mut application, &()));
        application
    }
}
