//! Leaderboards, as sorted sets in Redis with a fallback in Postgres.

mod rows;
mod scoring;
mod sets;
mod standing;

use std::sync::Arc;

use futures_util::future::join_all;
use plaza_eventsourcing::Result;
use plaza_eventsourcing::projection::{Projection, RedisProjection, RedisWithFallback};
use uuid::Uuid;

pub use scoring::{Board, Period, Ranked};

use self::rows::Rows;
use self::sets::Sets;
use crate::{Page, PageRequest, ReadModels, Seen, Stores};

/// A page is shorter than its limit if this many reads do not find enough entries whose place is still open.
const READS_PER_PAGE: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: Uuid,
    pub rank: i64,
    pub score: i64,
    /// The name of a place or a voucher. It is `None` for a user, and if the name cannot be read now.
    pub name: Option<String>,
}

/// How many members the earlier pages have scanned, and how many of those members they have shown.
type Cursor = (u32, u32);

#[derive(Clone)]
pub struct Leaderboards {
    sets: Sets,
    rows: Rows,
    pub stores: Arc<RedisWithFallback>,
}

fn ranked(before: i64, scores: Vec<(Uuid, i64)>) -> Vec<Entry> {
    (before + 1..).zip(scores).map(|(rank, (id, score))| Entry { id, rank, score, name: None }).collect()
}

impl ReadModels {
    pub fn leaderboards(&self) -> &Leaderboards {
        self.shared(Leaderboards::new)
    }
}

impl Leaderboards {
    pub(crate) fn new(stores: &Stores) -> Self {
        let sets = Arc::new(RedisProjection::with_commands(stores.redis.clone(), include_str!("around.lua")));
        let with_fallback =
            RedisWithFallback::new(stores.read_model(sets.clone()), stores.in_postgres::<Rows>(), stores.log.clone());
        Self { sets: Sets(sets), rows: Rows(stores.pool.clone()), stores: with_fallback.into() }
    }

    /// Returns the projection of the sorted sets, which a job checks for drift.
    pub fn projection(&self) -> &dyn Projection {
        self.stores.redis.projection()
    }

    /// Returns one member and up to `count` members above and below it. The list is empty if the member has no score.
    pub async fn around(&self, seen: Seen, board: Board, id: Uuid, count: u32) -> Result<Vec<Entry>> {
        let count = count.into();
        self.stores.read(seen, || self.sets.around(board, id, count), || self.rows.around(board, id, count)).await
    }

    async fn range(&self, seen: Seen, board: Board, first: i64, count: i64) -> Result<Vec<Entry>> {
        self.stores.read(seen, || self.sets.range(board, first, count), || self.rows.range(board, first, count)).await
    }
}

impl ReadModels {
    /// Returns a page of a board, highest score first. A closed place and its vouchers keep their scores, but are
    /// neither shown nor counted in ranks.
    pub async fn top(&self, seen: Seen, board: Board, page: PageRequest<Cursor>) -> Result<Page<Entry, Cursor>> {
        let (mut passed, mut shown) = page.after.unwrap_or_default();
        let mut items = Vec::new();
        for _ in 0..READS_PER_PAGE {
            let entries = self.leaderboards().range(seen, board, passed.into(), page.rows()).await?;
            let is_last = (entries.len() as i64) < page.rows();
            let names = join_all(entries.iter().map(|entry| self.name(seen, board.ranked, entry.id))).await;
            for (entry, name) in entries.into_iter().zip(names) {
                if board.ranked == Ranked::Users || !matches!(name, Ok(None)) {
                    if items.len() == page.limit as usize {
                        return Ok(Page { items, next: Some((passed, shown)) });
                    }
                    shown = shown.saturating_add(1);
                    items.push(Entry { rank: shown.into(), name: name.unwrap_or_default(), ..entry });
                }
                passed = passed.saturating_add(1);
            }
            if is_last {
                return Ok(Page { items, next: None });
            }
        }
        Ok(Page { items, next: Some((passed, shown)) })
    }

    async fn name(&self, seen: Seen, ranked: Ranked, id: Uuid) -> Result<Option<String>> {
        Ok(match ranked {
            Ranked::Users => None,
            Ranked::Places => self.places().get(seen, id.into()).await?.map(|place| place.details.name.clone()),
            Ranked::Vouchers => match self.vouchers().get(seen, id.into()).await? {
                Some(voucher) => self.places().get(seen, voucher.place_id).await?.map(|_| voucher.terms.title.clone()),
                None => None,
            },
        })
    }
}
