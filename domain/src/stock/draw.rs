//! A draw that anyone can repeat from its seed and its number of tickets.
//!
//! Attempt `k` picks the ticket `1 + SHA-256("{seed}:{k}") mod tickets`, and a ticket that was picked before is passed
//! over. So the order of all entrants is fixed when entries close, but only as much of it is computed as is needed.

use imbl::{OrdMap, OrdSet, Vector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::UserId;

/// A ticket that was drawn, and the attempt that drew it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pick {
    pub ticket: u32,
    pub attempt: u64,
}

/// Returns the hash that is published in place of a seed.
pub fn commitment(seed: &str) -> String {
    format!("{:x}", Sha256::digest(seed))
}

fn ticket_at(seed: &str, attempt: u64, tickets: u32) -> u32 {
    let hash = Sha256::new().chain_update(seed).chain_update(format!(":{attempt}")).finalize();
    let number = hash[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
    1 + (number % u128::from(tickets)) as u32
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Draw {
    pub commitment: String,
    /// Set once the draw is held.
    pub seed: Option<String>,
    /// The owner of each ticket, in the order of their numbers.
    entrants: Vector<UserId>,
    tickets: OrdMap<UserId, u32>,
    /// The tickets that were withdrawn and have not been drawn.
    withdrawn: OrdSet<u32>,
    drawn: OrdSet<u32>,
    next_attempt: u64,
}

impl Draw {
    pub fn new(commitment: String) -> Self {
        Self { commitment, ..Self::default() }
    }

    pub fn tickets(&self) -> u32 {
        self.entrants.len() as u32
    }

    /// Returns the ticket that a person has or had, or else the one that they would get.
    pub fn ticket_for(&self, user_id: UserId) -> u32 {
        self.tickets.get(&user_id).copied().unwrap_or(self.tickets() + 1)
    }

    /// Returns a person's ticket, if it can still win.
    pub fn open_ticket(&self, user_id: UserId) -> Option<u32> {
        self.tickets.get(&user_id).copied().filter(|it| !self.withdrawn.contains(it) && !self.drawn.contains(it))
    }

    pub fn has_open_tickets(&self) -> bool {
        self.entrants.len() > self.withdrawn.len() + self.drawn.len()
    }

    /// Returns the next ticket in the drawn order with its owner, as long as any ticket can still win.
    pub fn next(&self) -> Option<(UserId, Pick)> {
        let seed = self.seed.as_ref().filter(|_| self.has_open_tickets())?;
        let mut picks =
            (self.next_attempt..).map(|attempt| Pick { ticket: ticket_at(seed, attempt, self.tickets()), attempt });
        let pick = picks.find(|pick| !self.drawn.contains(&pick.ticket))?;
        Some((*self.entrants.get(pick.ticket as usize - 1)?, pick))
    }

    pub fn enter(&mut self, user_id: UserId, ticket: u32) {
        if ticket > self.tickets() {
            self.entrants.push_back(user_id);
            self.tickets.insert(user_id, ticket);
        } else {
            self.withdrawn.remove(&ticket);
        }
    }

    pub fn withdraw(&mut self, user_id: UserId) {
        self.withdrawn.extend(self.open_ticket(user_id));
    }

    pub fn take(&mut self, Pick { ticket, attempt }: Pick) {
        self.withdrawn.remove(&ticket);
        self.drawn.insert(ticket);
        self.next_attempt = attempt + 1;
    }
}
