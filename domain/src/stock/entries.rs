//! The rules for those who wait for a unit: first the entrants of a draw in their drawn order, and then the waiting
//! list in its order. Each entry is for one unit.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::{Quota, Stock, StockError, StockEvent, commitment};
use crate::{OrderId, UserId};

/// How many people may have a ticket in one draw, and how many may be on one waiting list.
const MAX_ENTRIES: u32 = 10_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct WaitingList {
    /// A person's number is higher than that of everyone who was waiting when they joined.
    by_number: OrdMap<u64, UserId>,
    numbers: OrdMap<UserId, u64>,
}

impl WaitingList {
    pub fn join(&mut self, user_id: UserId) {
        let number = self.by_number.get_max().map_or(0, |(last, _)| last + 1);
        self.by_number.insert(number, user_id);
        self.numbers.insert(user_id, number);
    }

    pub fn leave(&mut self, user_id: UserId) {
        if let Some(number) = self.numbers.remove(&user_id) {
            self.by_number.remove(&number);
        }
    }
}

impl Stock {
    /// Whether the sale has a draw that has not been held yet.
    pub fn awaits_draw(&self) -> bool {
        self.draw.as_ref().is_some_and(|draw| draw.seed.is_none())
    }

    pub(super) fn has_entries(&self) -> bool {
        !self.waiting_list.numbers.is_empty() || self.draw.as_ref().is_some_and(|draw| draw.has_open_tickets())
    }

    /// Whether a unit is free and someone waits for it.
    pub fn can_award(&self) -> bool {
        self.has_entries() && !self.awaits_draw() && self.remaining() != Some(0)
    }

    /// Returns the ticket that a person has or would get, until the draw is held.
    pub fn ticket_for(&self, user_id: UserId) -> Option<u32> {
        self.draw.as_ref().filter(|_| self.awaits_draw()).map(|draw| draw.ticket_for(user_id))
    }

    /// Returns a person's ticket in the draw, if it can still win.
    fn open_ticket(&self, user_id: UserId) -> Option<u32> {
        self.draw.as_ref()?.open_ticket(user_id)
    }

    fn has_entry(&self, user_id: UserId) -> bool {
        self.open_ticket(user_id).is_some() || self.waiting_list.numbers.contains_key(&user_id)
    }

    pub(super) fn enter(
        &self,
        quota: Quota,
        user_id: UserId,
        is_draw_open: bool,
    ) -> Result<Option<StockEvent>, StockError> {
        if self.has_entry(user_id) {
            return Ok(None);
        }
        match self.ticket_for(user_id) {
            Some(_) if !is_draw_open => Err(StockError::EntriesClosed),
            Some(ticket) if ticket > MAX_ENTRIES => Err(StockError::TooManyEntries(MAX_ENTRIES)),
            Some(ticket) => Ok(Some(StockEvent::DrawEntered { user_id, ticket })),
            None if self.held_by(user_id) >= quota.per_user_limit => Err(StockError::LimitReached),
            None if self.remaining() != Some(0) && !self.has_entries() => Err(StockError::NotSoldOut),
            None if self.waiting_list.numbers.len() >= MAX_ENTRIES as usize => {
                Err(StockError::TooManyEntries(MAX_ENTRIES))
            }
            None => Ok(Some(StockEvent::WaitingListJoined { user_id })),
        }
    }

    pub(super) fn withdraw(&self, user_id: UserId) -> Option<StockEvent> {
        self.has_entry(user_id).then_some(StockEvent::EntryWithdrawn { user_id })
    }

    pub(super) fn hold_draw(&self, seed: String) -> Result<Option<StockEvent>, StockError> {
        match self.draw.as_ref().filter(|_| self.awaits_draw()) {
            Some(draw) if draw.commitment != commitment(&seed) => Err(StockError::WrongSeed),
            draw => Ok(draw.map(|draw| StockEvent::DrawHeld { seed, tickets: draw.tickets() })),
        }
    }

    /// Serves the next person who waits, if a unit is free.
    pub(super) fn award_next(&self, quota: Quota, order_id: OrderId) -> Option<StockEvent> {
        if !self.can_award() {
            return None;
        }
        let (user_id, pick) = match self.draw.as_ref().and_then(|draw| draw.next()) {
            Some((user_id, pick)) => (user_id, Some(pick)),
            None => (self.waiting_list.by_number.get_min()?.1, None),
        };
        let withdrawn = pick.is_some() && self.open_ticket(user_id).is_none();
        Some(if withdrawn || self.held_by(user_id) >= quota.per_user_limit {
            StockEvent::EntrySkipped { user_id, pick, withdrawn }
        } else {
            StockEvent::StockReserved { user_id, order_id, quantity: 1, awarded: true, pick }
        })
    }
}
