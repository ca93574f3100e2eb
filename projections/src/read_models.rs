//! Access to every read model. Each feature adds its own accessor to [`ReadModels`], in its own file.

use std::any::{Any, TypeId};
use std::sync::Arc;

use elsa::sync::FrozenMap;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{PostgresModel, PostgresProjection, Projection, ReadModel};
use plaza_eventsourcing::{Redis, Site};
use plaza_search::Index;

use crate::FeedSettings;

/// The servers in which read models live.
#[derive(Clone)]
pub struct Stores {
    pub pool: Pool,
    /// A standby for queries, if the site has one.
    pub replica: Option<Pool>,
    pub redis: Redis,
    pub log: Log,
    pub site: Site,
    /// The search index. It is `None` if each node keeps its own index and this process answers no queries.
    pub search: Option<Arc<dyn Index>>,
    pub feeds: FeedSettings,
}

impl Stores {
    pub fn new(pool: Pool, redis: Redis, site: Site, search: Option<Arc<dyn Index>>) -> Self {
        Self { log: Log::new(pool.clone()), pool, replica: None, redis, site, search, feeds: Default::default() }
    }

    /// Returns the same stores through another pool, without the replica.
    pub fn on_pool(&self, pool: Pool) -> Self {
        Self { log: Log::new(pool.clone()), pool, replica: None, ..self.clone() }
    }

    pub(crate) fn in_postgres<M: PostgresModel + 'static>(&self) -> Arc<ReadModel> {
        let projection = Arc::new(PostgresProjection::<M>::new(self.pool.clone()));
        ReadModel::new(projection, self.log.clone()).with_replica(self.replica.clone()).into()
    }

    pub(crate) fn read_model(&self, projection: Arc<dyn Projection>) -> Arc<ReadModel> {
        Arc::new(ReadModel::new(projection, self.log.clone()))
    }
}

/// Every read model, on one set of stores. Clones share the same read models, and so share their caches.
#[derive(Clone)]
pub struct ReadModels {
    stores: Arc<Stores>,
    built: Arc<FrozenMap<TypeId, Box<dyn Any + Send + Sync>>>,
}

impl ReadModels {
    pub fn new(stores: &Stores) -> Self {
        Self { stores: stores.clone().into(), built: Arc::default() }
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// Returns the one value of a type, which is built when it is first asked for.
    pub(crate) fn shared<T: Any + Send + Sync>(&self, build: impl FnOnce(&Stores) -> T) -> &T {
        let key = TypeId::of::<T>();
        let value = self.built.get(&key).unwrap_or_else(|| self.built.insert(key, Box::new(build(&self.stores))));
        value.downcast_ref().expect("a value is stored under the id of its own type")
    }
}
