//! Who is in line for one sale's units, and the rules that each event of its stock must keep.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::has_passed;
use crate::draw::order::{commitment, drawn_order};
use crate::faults::history::Terms;

#[derive(sqlx::FromRow)]
pub struct Event {
    pub position: i64,
    pub commit_id: Uuid,
    pub event_type: String,
    pub sale: Uuid,
    pub command: Uuid,
    pub recorded_at: DateTime<Utc>,
    pub user_id: Option<Uuid>,
    pub order_id: Option<Uuid>,
    pub awarded: Option<bool>,
    commitment: Option<String>,
    seed: Option<String>,
    tickets: Option<i64>,
    ticket: Option<i64>,
    picked_ticket: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Line {
    /// This is set from the opening of a draw until it is held.
    commitment: Option<String>,
    /// The holder of each ticket, starting with ticket 1.
    holders: Vec<Uuid>,
    /// The holders who have not withdrawn, and whose tickets have not been reached.
    entrants: Vec<Uuid>,
    /// The tickets that have not been reached, in the drawn order. Withdrawn tickets are among them.
    drawn: VecDeque<usize>,
    /// The people on the waiting list. They come after all entrants.
    waiting: VecDeque<Uuid>,
}

impl Line {
    pub fn awaits_draw(&self) -> bool {
        self.commitment.is_some()
    }

    pub fn has(&self, user: Uuid) -> bool {
        self.entrants.contains(&user) || self.waiting.contains(&user)
    }

    pub fn is_empty(&self) -> bool {
        self.entrants.is_empty() && self.waiting.is_empty()
    }

    pub fn ticket_of(&self, user: Uuid) -> Option<usize> {
        self.holders.iter().position(|holder| *holder == user).map(|index| index + 1)
    }

    /// Applies an event, or says which rule it breaks.
    pub fn apply(&mut self, event: &Event, terms: Terms) -> Result<(), &'static str> {
        let user = event.user_id.unwrap_or_default();
        match event.event_type.as_str() {
            "DrawOpened" => {
                require(!self.awaits_draw() && self.holders.is_empty(), "a draw was opened twice")?;
                self.commitment.clone_from(&event.commitment);
                Ok(())
            }
            "DrawEntered" => self.enter(user, event.ticket),
            "DrawHeld" => self.hold(event, terms),
            "WaitingListJoined" => {
                require(!self.awaits_draw() && !self.has(user), "someone waits twice, or before the draw")?;
                self.waiting.push_back(user);
                Ok(())
            }
            "EntryWithdrawn" => {
                self.entrants.retain(|entrant| *entrant != user);
                self.waiting.retain(|waiting| *waiting != user);
                Ok(())
            }
            // No account is deleted in this test, and nobody can reach the limit while in line.
            "EntrySkipped" => require(!self.take_next(user, event.picked_ticket)?, "someone in line was skipped"),
            "StockReserved" if event.awarded == Some(true) => {
                require(self.take_next(user, event.picked_ticket)?, "a withdrawn ticket won")
            }
            "StockReserved" => require(!self.awaits_draw() && self.is_empty(), "a passer-by got a unit"),
            _ => Ok(()),
        }
    }

    fn enter(&mut self, user: Uuid, ticket: Option<i64>) -> Result<(), &'static str> {
        require(self.awaits_draw() && !self.has(user), "someone entered twice, or after the draw")?;
        if !self.holders.contains(&user) {
            self.holders.push(user);
        }
        self.entrants.push(user);
        require(self.ticket_of(user) == ticket.map(|ticket| ticket as usize), "an entrant got the wrong ticket")
    }

    fn hold(&mut self, event: &Event, terms: Terms) -> Result<(), &'static str> {
        let promised = self.commitment.take().ok_or("a draw was held twice")?;
        let seed = event.seed.as_deref().unwrap_or_default();
        self.drawn = drawn_order(seed, self.holders.len()).collect();
        require(commitment(seed) == promised, "the seed does not match the commitment")?;
        require(event.tickets == Some(self.holders.len() as i64), "the draw has the wrong number of tickets")?;
        require(terms.closes_at.is_some_and(|at| has_passed(at, event.recorded_at)), "the draw was held early")
    }

    /// Takes this user from the front of the line. Returns whether they were still in line, and had not withdrawn.
    fn take_next(&mut self, user: Uuid, ticket: Option<i64>) -> Result<bool, &'static str> {
        let Some(ticket) = ticket.map(|ticket| ticket as usize) else {
            require(self.entrants.is_empty(), "the waiting list came before an entrant")?;
            require(self.waiting.pop_front() == Some(user), "someone was not the first who waits")?;
            return Ok(true);
        };
        require(self.drawn.pop_front() == Some(ticket), "a ticket was not the next in the drawn order")?;
        require(self.ticket_of(user) == Some(ticket), "a ticket counted for someone who does not hold it")?;
        let was_in_line = self.entrants.contains(&user);
        self.entrants.retain(|entrant| *entrant != user);
        Ok(was_in_line)
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
