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
pub mod refunds;
pub mod revocations;
mod staff;
pub mod vouchers;

use std::sync::Arc;

use plaza_domain::link::OwnAddresses;
use plaza_domain::time::Moment;
use plaza_identity::{Accounts, Keys};
use plaza_infra::log::Log;
use plaza_infra::postgres::Pool;
use plaza_infra::reactor::{self, DeadLetters};
use plaza_infra::{Clock, Files, Segments, Site};

pub use engine::{CommandError, CommandResult, Committed, Context, Engine};

/// Every use case, on one engine.
#[derive(Clone)]
pub struct UseCases {
    pub places: places::Places,
    pub vouchers: vouchers::Vouchers,
    pub orders: orders::Orders,
    pub payments: payments::Payments,
    pub refunds: refunds::Refunds,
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
        let pool = accounts.pool.clone();
        let mode = provider.mode();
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
            places: places::Places::new(engine.clone(), clock.clone(), pool.clone()),
            vouchers: vouchers::Vouchers::new(engine.clone()),
            orders: orders::Orders { engine: engine.clone(), clock: clock.clone(), mode },
            refunds: refunds::Refunds {
                engine: engine.clone(),
                clock: clock.clone(),
                dead_letters: DeadLetters(pool),
                provider: provider.name(),
                mode,
            },
            redemptions: redemptions::Redemptions {
                engine: engine.clone(),
                clock: clock.clone(),
                site: site.clone(),
                log: log.clone(),
                mode,
            },
            api_keys: api_keys::ApiKeys::new(engine.clone(), site.clone()),
            challenges: challenges::Challenges::new(engine.clone(), clock.clone()),
            notifications: notifications::Notifications::new(engine.clone(), site, log.clone()),
            payments: payments::Payments::new(engine, clock, log, provider),
        }
    }
}

/// Gives reactors a moment for their work on one aggregate, and then a position that includes what they have done.
async fn followed_up(pool: &Pool, reactors: &[&str], aggregate_id: uuid::Uuid, position: i64) -> i64 {
    reactor::wait_for(pool, reactors, aggregate_id, position).await;
    Log::new(pool.clone()).head().await.map_or(position, |head| head.position)
}

fn now(clock: &Clock) -> Moment {
    let at = clock.now();
    Moment { at, day: clock.day(at) }
}
