//! What a request reveals about its sender: the browser, the device and the region.

mod agent;
mod regions;

use std::net::IpAddr;

pub use agent::Agent;
pub use regions::Regions;

/// Returns an IPv4 or IPv6 address as one number.
pub fn address_bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
