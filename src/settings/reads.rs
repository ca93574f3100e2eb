//! Where queries are answered from: the replica, and feeds' inboxes.

use clap::{Args, value_parser};
use plaza_projections::FeedSettings;

#[derive(Clone, Debug, Args)]
pub struct ReadSettings {
    /// A streaming replica of Postgres, for queries
    #[arg(long, env = "PLAZA_REPLICA_URL", hide_env_values = true, value_name = "URL")]
    pub replica_url: Option<String>,

    /// A replica that is further behind than this many seconds is not used
    #[arg(long, env = "PLAZA_REPLICA_MAX_LAG_SECS", default_value = "10", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=86_400))]
    pub replica_max_lag_secs: u32,

    /// The posts of an author with this many followers are pulled, and not pushed
    #[arg(long, env = "PLAZA_FEED_PULL_FROM", default_value_t = FeedSettings::default().pull_from, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    feed_pull_from: u32,

    /// How many posts a reader's inbox holds
    #[arg(long, env = "PLAZA_FEED_INBOX_POSTS", default_value_t = FeedSettings::default().inbox_posts, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(2..=1000))]
    feed_inbox_posts: u32,

    /// For how many seconds after its last read an inbox is kept
    #[arg(long, env = "PLAZA_FEED_ACTIVE_SECS", default_value_t = FeedSettings::default().active_secs, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=31_536_000))]
    feed_active_secs: u32,
}

impl ReadSettings {
    pub fn replica_url(&self) -> Option<String> {
        super::values::given(&self.replica_url)
    }

    pub fn feeds(&self) -> FeedSettings {
        FeedSettings {
            pull_from: self.feed_pull_from,
            inbox_posts: self.feed_inbox_posts,
            active_secs: self.feed_active_secs,
        }
    }
}
