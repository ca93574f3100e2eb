//! The published algorithm of a draw. It uses none of Plaza's code, so that it can check Plaza's draws.

use std::collections::HashSet;

use ring::digest::{SHA256, digest};

pub fn commitment(seed: &str) -> String {
    digest(&SHA256, seed.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns each ticket from 1 to `tickets` once, in the order that the seed gives.
pub fn drawn_order(seed: &str, tickets: usize) -> impl Iterator<Item = usize> {
    let ticket_at = move |attempt: u64| {
        let hash = digest(&SHA256, format!("{seed}:{attempt}").as_bytes());
        let number = hash.as_ref()[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
        1 + (number % tickets as u128) as usize
    };
    let mut seen = HashSet::new();
    (0..).map(ticket_at).filter(move |ticket| seen.insert(*ticket)).take(tickets)
}
