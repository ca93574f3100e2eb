//! Mechanisms that know no business.

pub mod agent;
mod breaker;
pub mod bus;
pub mod cache;
mod clock;
pub mod cookie;
mod differences;
pub mod effects;
mod error;
pub mod faults;
pub mod feed;
mod files;
pub mod geo;
pub mod http;
pub mod lease;
pub mod limiter;
pub mod local;
pub mod log;
mod namespace;
pub mod ownership;
pub mod picture;
pub mod postgres;
pub mod projection;
pub mod reactor;
mod redis;
mod regions;
pub mod retry;
pub mod scan;
pub mod search;
mod segments;
mod shared_read;
pub mod signature;
mod site;
pub mod trace;
pub mod webhooks;

pub use breaker::Breaker;
pub use clock::{Clock, Zone};
pub use differences::Differences;
pub use error::{Error, Result, Timed};
pub use files::{Bucket, Files};
pub use namespace::Namespace;
pub use regions::Regions;
pub use segments::Segments;
pub use site::{Site, random_secret};

pub use self::redis::Redis;

/// The counters of hits and of misses in one layer of a cache.
pub fn cache_counters(cache: &'static str, layer: &'static str) -> [metrics::Counter; 2] {
    ["hit", "miss"].map(
        |result| metrics::counter!("plaza_cache_reads_total", "cache" => cache, "layer" => layer, "result" => result),
    )
}

/// An address of either kind as one number.
pub fn address_bits(address: std::net::IpAddr) -> u128 {
    match address {
        std::net::IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        std::net::IpAddr::V6(address) => address.to_bits(),
    }
}
