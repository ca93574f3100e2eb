//! The operator's settings for feeds.

#[derive(Clone, Copy, Debug)]
pub struct FeedSettings {
    /// The posts of an author with at least this many followers are pulled instead of pushed.
    pub pull_from: u32,
    pub inbox_posts: u32,
    /// An inbox is kept this long after its last read.
    pub active_secs: u32,
}

impl Default for FeedSettings {
    /// The default inbox stays below 128 members. Up to that size, Redis stores a sorted set in a third of the memory.
    fn default() -> Self {
        Self { pull_from: 1000, inbox_posts: 120, active_secs: 3 * 86_400 }
    }
}
