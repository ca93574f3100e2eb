//! Records that the site's staff have looked at personal data.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use plaza_clock::Clock;
use plaza_domain::data_view::{DataView, Shown, Viewed};
use plaza_domain::{Caller, Role, UserId};
use uuid::Uuid;

use crate::{CommandError, Engine, UnitOfWork, UseCases, started_by};

const WINDOW_SECS: i64 = 600;

/// The viewers and people that this node has recorded in one window of time.
#[derive(Default)]
struct Recorded {
    window: i64,
    pairs: HashSet<(UserId, UserId, Shown)>,
}

/// The only thing that a query can write.
#[derive(Clone)]
pub struct DataViews {
    engine: Engine,
    clock: Clock,
    recorded: Arc<Mutex<Recorded>>,
}

impl UseCases {
    pub fn data_views(&self) -> &DataViews {
        self.shared(|with| DataViews {
            engine: with.engine.clone(),
            clock: with.clock.clone(),
            recorded: Arc::default(),
        })
    }
}

impl DataViews {
    /// Call this before showing the data, and show nothing if it fails.
    pub async fn record(&self, viewer: Caller, user_ids: Vec<UserId>, shown: Shown) -> Result<(), CommandError> {
        if !user_ids.is_empty() {
            let viewed = Viewed { viewer_id: viewer.id, user_ids, shown };
            let unit = move |work: &mut UnitOfWork<'_>| work.create::<DataView>(Uuid::now_v7(), viewed.clone());
            self.engine.run(started_by(viewer.actor()), unit).await?;
        }
        Ok(())
    }

    /// Records that support or finance is shown orders of these buyers.
    pub async fn record_orders(&self, viewer: Caller, buyers: Vec<UserId>) -> Result<(), CommandError> {
        if !matches!(viewer.role, Role::Support | Role::Finance) {
            return Ok(());
        }
        self.record_once(viewer, buyers, Shown::Orders).await
    }

    /// Like [`Self::record`], for a page that reloads often. Each person is recorded once in ten minutes.
    pub async fn record_once(&self, viewer: Caller, people: Vec<UserId>, shown: Shown) -> Result<(), CommandError> {
        let window = self.clock.now().timestamp() / WINDOW_SECS;
        let recorded = || {
            let mut recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
            if recorded.window != window {
                *recorded = Recorded { window, ..Recorded::default() };
            }
            recorded
        };
        let is_new = |user: &UserId| *user != viewer.id && !recorded().pairs.contains(&(viewer.id, *user, shown));
        let new = Vec::from_iter(HashSet::<UserId>::from_iter(people).into_iter().filter(is_new));
        self.record(viewer, new.clone(), shown).await?;
        recorded().pairs.extend(new.into_iter().map(|user| (viewer.id, user, shown)));
        Ok(())
    }
}
