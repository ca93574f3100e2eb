//! Mechanisms that know no business.

pub mod bus;
mod clock;
mod error;
pub mod faults;
pub mod feed;
pub mod lease;
pub mod limiter;
pub mod local;
pub mod log;
pub mod postgres;
pub mod projection;
pub mod reactor;
mod redis;
pub mod retry;
mod shared_read;
mod site;

pub use clock::Clock;
pub use error::{Error, Result, Timed};
pub use site::{Site, random_secret};

pub use self::redis::Redis;
