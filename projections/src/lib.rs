//! The read side: each read model, together with its queries.

mod buyers;
mod cached_rows;
pub mod challenges;
pub mod chats;
pub mod clicks;
mod feed_settings;
pub mod follows;
pub mod history;
pub mod leaderboards;
pub mod links;
pub mod notifications;
pub mod orders;
pub mod oversight;
mod page;
mod pairs;
pub mod passages;
pub mod people;
mod personal_data;
pub mod places;
pub mod posts;
mod read_models;
pub mod search;
pub mod settlement;
pub mod site;
pub mod vouchers;
pub mod waiters;

pub use feed_settings::FeedSettings;
pub use page::{Page, PageRequest};
pub use personal_data::PersonalData;
pub use read_models::{ReadModels, Stores};

/// The position that a caller has seen, and which its query must therefore include.
pub type Seen = Option<i64>;

/// Collects one value of each row, to bind as an array.
fn column<R, T>(rows: impl IntoIterator<Item = R>, value: impl FnMut(R) -> T) -> Vec<T> {
    rows.into_iter().map(value).collect()
}
