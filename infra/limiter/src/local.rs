//! The same sliding windows as in Redis, kept in one node's memory.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::fast::RandomState;
use hashlink::LruCache;
use tokio::time::Instant;

use super::Limit;

/// With more subjects than this, the least recently seen subject is forgotten.
const SUBJECTS: usize = 200_000;

pub(super) struct LocalWindows(LruCache<(&'static str, u128), VecDeque<Instant>, RandomState>);

impl Default for LocalWindows {
    fn default() -> Self {
        Self(LruCache::with_hasher(SUBJECTS, RandomState::default()))
    }
}

impl LocalWindows {
    /// Returns zero if the attempt is allowed, or else the time until an attempt will be allowed.
    pub fn attempt(&mut self, limit: Limit, subject: u128, now: Instant) -> Duration {
        let key = (limit.name, subject);
        let Some(allowed) = self.0.get_mut(&key) else {
            self.0.insert(key, [now].into());
            return Duration::ZERO;
        };
        while allowed.pop_front_if(|at| *at + limit.window <= now).is_some() {}
        match allowed.front() {
            Some(oldest) if allowed.len() >= limit.count as usize => *oldest + limit.window - now,
            _ => {
                allowed.push_back(now);
                Duration::ZERO
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_slides_and_refusals_do_not_count() {
        let limit = Limit { name: "test", count: 2, window: Duration::from_millis(1000) };
        let mut windows = LocalWindows::default();
        let start = Instant::now();

        let waits = [0, 900, 950, 1000, 1100, 1900]
            .map(|ms| windows.attempt(limit, 1, start + Duration::from_millis(ms)).as_millis());

        assert_eq!(waits, [0, 0, 50, 0, 800, 0]);
    }
}
