//! The read side: each read model, together with its queries.

mod cached_rows;
pub mod challenges;
pub mod chats;
pub mod clicks;
mod deadline;
pub mod follows;
pub mod history;
pub mod leaderboards;
pub mod links;
pub mod notifications;
pub mod orders;
mod page;
mod pairs;
pub mod passages;
pub mod people;
pub mod places;
pub mod posts;
pub mod search;
pub mod status;
mod traces;
pub mod vouchers;
pub mod waiters;

use std::sync::Arc;

use plaza_domain::AnyEvent;
use plaza_infra::cache::CacheSettings;
use plaza_infra::feed::{Feed, Reader, Recorded};
use plaza_infra::log::Log;
use plaza_infra::postgres::Pool;
use plaza_infra::projection::{Freshness, PostgresModel, PostgresProjection, Projection};
use plaza_infra::search::{Index, Search};
use plaza_infra::{Clock, Redis, Site};

pub use deadline::{Deadline, DeadlinesRequest};
pub use page::{Page, PageRequest};

pub type Event = Recorded<AnyEvent>;

/// The position that a caller has seen, and which its query must therefore include.
pub type Seen = Option<i64>;

/// Where read models live.
#[derive(Clone)]
pub struct Stores {
    pub pool: Pool,
    /// For queries, where the site has one.
    pub replica: Option<Pool>,
    pub redis: Redis,
    pub log: Log,
    pub site: Site,
    /// `None` where it is embedded in nodes, and this is not one that answers queries.
    pub search: Option<Arc<dyn Index<AnyEvent>>>,
    pub feeds: follows::FeedSettings,
}

/// Every read model.
#[derive(Clone)]
pub struct ReadModels {
    pub places: places::Places,
    pub vouchers: vouchers::Vouchers,
    pub orders: orders::Orders,
    pub challenges: challenges::Challenges,
    pub leaderboards: leaderboards::Leaderboards,
    pub notifications: notifications::Notifications,
    pub people: people::People,
    pub follows: follows::Follows,
    pub posts: posts::Posts,
    pub links: links::Links,
    pub chats: chats::Chats,
    pub passages: passages::Passages,
    pub search: Option<Arc<Search<AnyEvent>>>,
}

impl ReadModels {
    pub fn new(stores: &Stores) -> Self {
        let (posts, vouchers) = (posts::Posts::new(stores), vouchers::Vouchers::new(stores));
        let chats = chats::Chats::new(stores);
        Self {
            passages: passages::Passages::new(stores, chats.fresh.clone(), posts.fresh.clone()),
            chats,
            people: posts.people.clone(),
            links: links::Links::new(stores, posts.people.clone()),
            follows: posts.follows.clone(),
            notifications: notifications::Notifications::new(stores, posts.follows.clone()),
            posts,
            places: places::Places::new(stores),
            orders: orders::Orders::new(stores, vouchers.stores.back.clone()),
            vouchers,
            challenges: challenges::Challenges::new(stores),
            leaderboards: leaderboards::Leaderboards::new(stores),
            search: stores.search.clone().map(|index| Search::new(index, stores.log.clone()).into()),
        }
    }

    /// A read model that is listed here is kept current by the workers, rebuilt by `replay` and checked by `verify`.
    pub fn all(&self) -> Vec<Arc<Freshness<AnyEvent>>> {
        let (places, vouchers, boards) = (&self.places, &self.vouchers.stores, &self.leaderboards.stores);
        let always = [
            &places.fresh,
            &vouchers.back,
            &vouchers.front,
            &self.orders.fresh,
            &places.nearby.stores.front,
            &self.challenges.fresh,
            &boards.back,
            &boards.front,
            &self.notifications.fresh,
            &self.follows.stores.back,
            &self.follows.stores.front,
            &self.links.fresh,
            &self.links.clicks.fresh,
            &self.chats.fresh,
            &self.passages.knowledge,
            &self.passages.profiles,
            &self.passages.reviews,
        ];
        let search = self.search.iter().filter(|search| !search.index.is_on_nodes()).map(|search| &search.fresh);
        always.into_iter().chain(search).cloned().collect()
    }

    /// Waits until those in Postgres that hold something of a user include a position.
    pub async fn reach(&self, position: i64) -> plaza_infra::Result<()> {
        let models = [
            &self.places.fresh,
            &self.orders.fresh,
            &self.challenges.fresh,
            &self.notifications.fresh,
            &self.posts.fresh,
            &self.links.fresh,
            &self.links.clicks.fresh,
            &self.chats.fresh,
        ];
        futures_util::future::try_join_all(models.map(|model| model.reach(position))).await.map(drop)
    }

    /// Those that each node with the role `queries` has for itself.
    pub fn on_nodes(&self) -> Vec<&'static str> {
        Vec::from_iter(self.search.as_ref().is_none_or(|search| search.index.is_on_nodes()).then_some(search::NAME))
    }

    /// Of all that can be rebuilt: those of [`Self::all`], and then those of [`Self::on_nodes`].
    pub fn names(&self) -> Vec<&'static str> {
        self.all().iter().map(|model| model.projection().spec().name).chain(self.on_nodes()).collect()
    }

    /// This node's own of those that live in nodes.
    pub fn on_this_node(&self) -> Vec<Arc<Freshness<AnyEvent>>> {
        self.search.iter().filter(|search| search.index.is_on_nodes()).map(|search| search.fresh.clone()).collect()
    }

    /// Keeps this node's caches and live streams, for as long as it runs.
    pub async fn follow(
        &self,
        feed: &Feed<AnyEvent>,
        redis: &Redis,
        clock: &Clock,
        settings: CacheSettings,
        links: usize,
    ) {
        tokio::join!(
            self.places.cache.run(feed, redis, clock, settings),
            self.vouchers.cache.run(feed, redis, clock, settings),
            self.challenges.cache.run(feed, redis, clock, settings),
            self.posts.cache.run(feed, redis, clock, settings),
            self.people.cache.run(feed, redis, clock, settings),
            self.links.follow(feed, redis, clock, CacheSettings { entries: links, ..settings }),
            self.notifications.wake_listeners(feed),
        );
    }
}

impl Stores {
    pub fn new(pool: Pool, redis: Redis, site: Site, search: Option<Arc<dyn Index<AnyEvent>>>) -> Self {
        Self { log: Log::new(pool.clone()), pool, replica: None, redis, site, search, feeds: Default::default() }
    }

    fn in_postgres<M: PostgresModel<AnyEvent> + 'static>(&self) -> Arc<Freshness<AnyEvent>> {
        let projection = Arc::new(PostgresProjection::<M>::new(self.pool.clone()));
        Freshness::new(projection, self.log.clone()).with_replica(self.replica.clone()).into()
    }

    fn freshness(&self, projection: Arc<dyn Projection<AnyEvent>>) -> Arc<Freshness<AnyEvent>> {
        Arc::new(Freshness::new(projection, self.log.clone()))
    }
}

/// One value of each row, to bind as an array.
fn column<R, T>(rows: impl IntoIterator<Item = R>, value: impl FnMut(R) -> T) -> Vec<T> {
    rows.into_iter().map(value).collect()
}

/// Reads the log as this build's events.
pub fn reader(log: Log) -> Reader<AnyEvent> {
    Reader::new(log, |stored| {
        let kind = &stored.aggregate_type;
        AnyEvent::decode(kind, stored.aggregate_id, &stored.event_type, &stored.event_version, &stored.payload)
            .map_err(|error| error.to_string())
    })
}
