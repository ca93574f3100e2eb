//! The write side: the engine, and the use cases that hand it units of work.

pub mod api_keys;
pub mod challenges;
pub mod chats;
pub mod clicks;
pub mod engine;
pub mod follows;
pub mod images;
pub mod import;
pub mod knowledge;
pub mod leaving;
pub mod links;
pub mod moderation;
pub mod notifications;
pub mod orders;
mod pair;
pub mod payments;
pub mod places;
pub mod posts;
pub mod redemptions;
mod staff;
pub mod vouchers;

use std::sync::Arc;

use plaza_domain::link::OwnAddresses;
use plaza_domain::time::Moment;
use plaza_identity::{Accounts, Keys};
use plaza_infra::log::Log;
use plaza_infra::{Clock, Files, Segments, Site};

pub use engine::{CommandError, CommandResult, Committed, Context, Engine};

/// Every use case, on one engine.
#[derive(Clone)]
pub struct UseCases {
    pub places: places::Places,
    pub vouchers: vouchers::Vouchers,
    pub orders: orders::Orders,
    pub payments: payments::Payments,
    pub redemptions: redemptions::Redemptions,
    pub api_keys: api_keys::ApiKeys,
    pub challenges: challenges::Challenges,
    pub notifications: notifications::Notifications,
    pub posts: posts::Posts,
    pub images: images::Images,
    pub follows: follows::Follows,
    pub moderation: moderation::Moderation,
    pub leaving: leaving::Leaving,
    pub links: links::Links,
    pub clicks: clicks::Clicks,
    pub chats: chats::Chats,
    pub knowledge: knowledge::KnowledgeBase,
}

impl UseCases {
    pub fn new(
        engine: Engine,
        accounts: Accounts,
        files: Files,
        site: Site,
        log: Log,
        provider: Arc<dyn payments::PaymentProvider>,
        addresses: OwnAddresses,
    ) -> Self {
        let (clock, keys) = (accounts.clock.clone(), Keys::start(accounts.pool.clone()));
        Self {
            links: links::Links {
                engine: engine.clone(),
                keys: keys.clone(),
                clock: clock.clone(),
                site: site.clone(),
                numbers: Segments::new(accounts.pool.clone(), "link").into(),
                addresses: addresses.into(),
            },
            clicks: clicks::Clicks { engine: engine.clone() },
            chats: chats::Chats { engine: engine.clone(), keys: keys.clone(), clock: clock.clone() },
            knowledge: knowledge::KnowledgeBase { engine: engine.clone() },
            posts: posts::Posts { engine: engine.clone(), keys: keys.clone(), clock: clock.clone() },
            images: images::Images::new(engine.clone(), accounts.clone(), files),
            follows: follows::Follows { engine: engine.clone() },
            moderation: moderation::Moderation { engine: engine.clone(), accounts: accounts.clone(), keys },
            leaving: leaving::Leaving { engine: engine.clone(), accounts },
            places: places::Places::new(engine.clone(), clock.clone()),
            vouchers: vouchers::Vouchers::new(engine.clone()),
            orders: orders::Orders::new(engine.clone(), clock.clone(), provider.name()),
            redemptions: redemptions::Redemptions::new(engine.clone(), clock.clone(), site.clone(), log.clone()),
            api_keys: api_keys::ApiKeys::new(engine.clone(), site.clone()),
            challenges: challenges::Challenges::new(engine.clone(), clock.clone()),
            notifications: notifications::Notifications::new(engine.clone(), site, log),
            payments: payments::Payments::new(engine, clock, provider),
        }
    }
}

fn now(clock: &Clock) -> Moment {
    let at = clock.now();
    Moment { at, day: clock.day(at) }
}
