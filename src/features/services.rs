//! What a running node gives to the reactors, jobs and tasks of features.

use std::sync::Arc;
use std::time::Duration;

use plaza_assistant::Guide;
use plaza_cache::CacheSettings;
use plaza_clock::Clock;
use plaza_commands::UseCases;
use plaza_commands::account_deletion::Erase;
use plaza_domain::Language;
use plaza_eventsourcing::effects::RestoreDetector;
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::subscription::Subscription;
use plaza_identity::{Mailer, Sender};
use plaza_projections::{PersonalData, ReadModels, Stores};

use crate::settings::{NodeSettings, Role};

#[derive(Clone)]
pub struct Services {
    /// The node's name, as `plaza status` shows it.
    pub name: String,
    pub roles: Vec<Role>,
    pub settings: Arc<NodeSettings>,
    pub clock: Clock,
    pub public_url: String,
    /// The site's own language.
    pub language: Language,
    pub sms: Option<Sender>,
    pub mailer: Option<Mailer>,
    pub stores: Stores,
    pub use_cases: UseCases,
    pub read_models: ReadModels,
    pub subscription: Arc<Subscription>,
    pub bus: Bus,
    pub restore_detector: RestoreDetector,
    pub guide: Arc<Guide>,
    /// What all features have registered with [`App::personal_data`](super::App::personal_data).
    pub personal_data: Arc<[(PersonalData, Erase)]>,
}

impl Services {
    /// Returns the same services on other stores, so that workers and queries cannot starve each other of connections.
    pub fn on_stores(&self, stores: Stores) -> Self {
        Self { read_models: ReadModels::new(&stores), stores, ..self.clone() }
    }

    pub fn cache_settings(&self) -> CacheSettings {
        CacheSettings {
            entries: self.settings.cache_entries as usize,
            lifetime: Duration::from_secs(self.settings.cache_secs.into()),
        }
    }
}
