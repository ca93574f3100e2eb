//! The entry point to every use case. Each feature adds its own accessor to [`UseCases`], in its own file.

use std::any::{Any, TypeId};
use std::sync::Arc;

use elsa::sync::FrozenMap;
use plaza_clock::Clock;
use plaza_domain::link::OwnAddresses;
use plaza_eventsourcing::Site;
use plaza_eventsourcing::log::Log;
use plaza_identity::wechat::Wechat;
use plaza_identity::{Accounts, Keys};
use plaza_media::Files;
use plaza_messaging::screening::Hook;
use plaza_payments::Providers;

use crate::Engine;
use crate::phone_rule::PhoneRule;

/// The dependencies from which use cases are built.
pub struct Resources {
    pub engine: Engine,
    pub accounts: Accounts,
    pub keys: Keys,
    pub clock: Clock,
    pub files: Files,
    pub site: Site,
    pub log: Log,
    pub providers: Providers,
    pub wechat: Arc<Wechat>,
    pub addresses: Arc<OwnAddresses>,
    pub screening_hook: Option<Arc<Hook>>,
    pub phone_rule: PhoneRule,
    pub site_name: String,
}

/// All use cases of one node. They run on one engine, and clones of this value share them.
#[derive(Clone)]
pub struct UseCases {
    resources: Arc<Resources>,
    built: Arc<FrozenMap<TypeId, Box<dyn Any + Send + Sync>>>,
}

impl UseCases {
    pub fn new(resources: Resources) -> Self {
        Self { resources: resources.into(), built: Arc::default() }
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Returns the single shared instance of a type, and builds it on first use.
    pub(crate) fn shared<T: Any + Send + Sync>(&self, build: impl FnOnce(&Resources) -> T) -> &T {
        let key = TypeId::of::<T>();
        let value = self.built.get(&key).unwrap_or_else(|| self.built.insert(key, Box::new(build(&self.resources))));
        value.downcast_ref().expect("a value is stored under the id of its own type")
    }
}
