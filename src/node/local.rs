//! What a node with the `queries` role keeps current for itself: its own index, and its caches.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use plaza_domain::AnyEvent;
use plaza_infra::cache::CacheSettings;
use plaza_infra::feed::Feed;
use plaza_infra::projection::on_nodes;
use plaza_infra::{Clock, Redis};
use plaza_projections::ReadModels;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::settings::NodeSettings;

pub(super) struct LocalModels {
    pub read_models: ReadModels,
    pub feed: Arc<Feed<AnyEvent>>,
    pub redis: Redis,
    pub clock: Clock,
    pub address: SocketAddr,
}

impl LocalModels {
    pub fn start(self, settings: &NodeSettings, tasks: &TaskTracker, stop: &CancellationToken) {
        let Self { read_models, feed, redis, clock, address } = self;
        for model in read_models.on_this_node() {
            let (feed, name, stop) = (feed.clone(), super::address::name(address), stop.clone());
            tasks.spawn(async move { on_nodes::host(model.projection(), &feed, &name, stop).await });
        }
        let sizes = CacheSettings {
            entries: settings.cache_entries as usize,
            lifetime: Duration::from_secs(settings.cache_secs.into()),
        };
        let links = settings.links.link_cache_entries as usize;
        let follow = async move { read_models.follow(&feed, &redis, &clock, sizes, links).await };
        tasks.spawn(stop.clone().run_until_cancelled_owned(follow));
    }
}
