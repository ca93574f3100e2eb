//! What a feature can register, and how that becomes an application of the library, a router and a node's tasks.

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

/// Adds something to an application, given what it is made from.
type Step<From> = Box<dyn Fn(&mut Application, &From) + Send + Sync>;
type StartUp = Box<dyn Fn(Services) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// Work that runs on every node that has one of some roles.
pub struct Task {
    pub roles: &'static [Role],
    pub run: Box<dyn Fn(Services, CancellationToken) -> BoxFuture<'static, ()> + Send + Sync>,
}

/// Everything that the features have registered. It holds only functions, so a command pays for what it uses.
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

/// What a feature's `register` can call.
impl App {
    /// Its events then appear in histories and in the catalogue, and can be imported, verified and sent to webhooks.
    pub(super) fn aggregate<A: Decide<Event: JsonSchema + Versions>>(&mut self) -> &mut Self {
        self.aggregates.add::<A>();
        self.catalogue.add::<A>();
        self
    }

    /// The workers then keep it current, and it gets `replay`, `verify`, `status` and metrics.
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

    /// Each node that answers queries then keeps it filled and invalidates it.
    pub(super) fn cache<S: Source>(&mut self, of: fn(&ReadModels) -> &Arc<Cache<S>>) -> &mut Self {
        self.task(&[Role::Queries], move |node| async move {
            of(&node.read_models).run(&node.subscription, &node.stores.redis, &node.clock, node.cache_settings()).await;
        })
    }

    /// It then gets retries, dead letters, the pause after a restore, and the skip after an import.
    pub(super) fn reactor<R: Reactor + 'static>(&mut self, spec: Spec, make: fn(&Services) -> R) -> &mut Self {
        self.shared_reactor(spec, move |node| Arc::new(make(node)))
    }

    /// Like [`Self::reactor`], for one that other parts of the node use too.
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

    /// Registers work that falls due by the clock.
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

    /// Registers endless work that one worker of the site runs at a time.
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

    /// Registers endless work for every node that has one of these roles. It is dropped when the node stops.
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

    /// Like [`Self::task`], but the work ends by itself once the token is cancelled, and the node waits for that.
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

    /// Registers work for which a starting worker delays its serving a little. A job must finish what is left.
    pub(super) fn before_serving<F>(&mut self, run: fn(Services) -> F) -> &mut Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.before_serving.push(Box::new(move |node| run(node).boxed()));
        self
    }

    /// Registers a rule for `verify`, and so for the fault test. See [`Application::invariant`].
    pub(super) fn invariant(&mut self, name: &'static str, query: &'static str) -> &mut Self {
        self.of_log.push(Box::new(move |application, ()| {
            application.invariant(name, query);
        }));
        self
    }

    /// See [`Application::after_import`].
    pub(super) fn after_import(&mut self, statement: &'static str) -> &mut Self {
        self.of_log.push(Box::new(move |application, ()| {
            application.after_import(statement);
        }));
        self
    }

    /// Registers a kind of thing that must be undone when its person's account is deleted.
    pub(super) fn personal_data(&mut self, data: PersonalData, erase: Erase) -> &mut Self {
        self.personal_data.push((data, erase));
        self
    }

    /// The routes then get the OpenAPI document, the test of access, metrics and traces.
    pub(super) fn commands(&mut self, routes: fn() -> CommandRoutes) -> &mut Self {
        self.commands.push(routes);
        self
    }

    /// Like [`Self::commands`], for routes that exist only while the site takes play money.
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

/// What the commands and the node get from the registrations.
impl App {
    /// Returns the application without its read models, for a command that needs only Postgres.
    pub fn on_log(&self, pool: Pool) -> Application {
        self.with_clock(pool, Clock::default())
    }

    /// Returns the application with its read models. It has no reactors or jobs to run.
    pub fn on_read_models(&self, models: &ReadModels) -> Application {
        let mut application = self.on_log(models.stores().pool.clone());
        self.of_read_models.iter().for_each(|add| add(&mut application, models));
        application
    }

    /// Returns all of the application, for a worker.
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
