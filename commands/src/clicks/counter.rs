//! Counts the click of a redirect. Counting never makes the redirect wait.

use std::net::IpAddr;

use compact_str::CompactString;
use plaza_domain::LinkId;
use plaza_domain::time::Time;
use plaza_eventsourcing::Site;
use plaza_visitors::{Agent, address_bits};
use tokio::sync::mpsc;

const MAX_HOST_BYTES: usize = 80;

/// What a request reveals about the person who sent it.
pub struct Visit<'a> {
    pub agent: Agent,
    pub address: IpAddr,
    pub user_agent: &'a [u8],
    pub referer: &'a [u8],
}

pub(super) struct Click {
    pub link_id: LinkId,
    pub at: Time,
    pub person: Option<Person>,
}

/// The details of a human visitor. They stay in memory only until the collector has looked up the visitor's region.
pub(super) struct Person {
    pub agent: Agent,
    pub address: IpAddr,
    pub hash: u64,
    pub referrer: CompactString,
}

#[derive(Clone)]
pub struct Counter {
    pub(super) clicks: mpsc::Sender<Click>,
    pub(super) site: Site,
    pub(super) dropped: metrics::Counter,
}

impl Counter {
    /// Counts one click. A click without a `visit` counts as a bot's.
    pub fn count(&self, link_id: LinkId, at: Time, visit: Option<Visit<'_>>) {
        let person = visit.map(|Visit { agent, address, user_agent, referer }| {
            // The hash includes the link's id, so that a visitor cannot be tracked from one link to another.
            let hash =
                self.site.digest("visitor", &[link_id.0.as_bytes(), &address_bits(address).to_be_bytes(), user_agent])
                    as u64;
            Person { agent, address, hash, referrer: referrer(referer) }
        });
        if self.clicks.try_send(Click { link_id, at, person }).is_err() {
            self.dropped.increment(1);
        }
    }
}

/// Returns only the host of a `Referer` header, because the rest of the URL may contain personal data.
fn referrer(header: &[u8]) -> CompactString {
    let host = || {
        let authority = str::from_utf8(header).ok()?.split_once("://")?.1.split(['/', '?', '#']).next()?;
        let host = authority.rsplit('@').next()?.split(':').next()?.trim_end_matches('.');
        let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let host = CompactString::new(host).to_ascii_lowercase();
        (is_name && (1..=MAX_HOST_BYTES).contains(&host.len())).then(|| host.trim_start_matches("www.").into())
    };
    if header.is_empty() { "direct".into() } else { host().unwrap_or("other".into()) }
}
