//! What a batch of events does to each voucher. All events of one voucher in a batch are merged into one change.

use std::collections::BTreeMap;

use plaza_domain::stock::{Quota, Stock, StockEvent};
use plaza_domain::time::Day;
use plaza_domain::voucher::{Terms, Voucher, VoucherEvent};
use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::{Recorded, events_of};

events_of!(Subscribed: Stock, Voucher);

#[derive(Default)]
pub(super) struct Change<'a> {
    pub created: Option<&'a Recorded>,
    /// If the batch creates or moves the voucher, the position of that event and the voucher's place.
    pub listed: Option<(i64, PlaceId)>,
    /// The places from which the batch moves it.
    pub left: Vec<PlaceId>,
    pub terms: Option<&'a Terms>,
    pub quota: Option<Quota>,
    /// The round that the batch begins. `taken` and `waiting` then count from zero.
    pub round: Option<Day>,
    pub taken: i64,
    pub waiting: i64,
    pub is_drawn: bool,
}

impl Change<'_> {
    fn count(&mut self, event: &StockEvent) {
        match *event {
            StockEvent::StockOpened(quota) | StockEvent::StockChanged(quota) => self.quota = Some(quota),
            StockEvent::StockRenewed { round } => {
                self.round = Some(round);
                self.taken = 0;
                self.waiting = 0;
            }
            StockEvent::StockReserved { quantity, awarded, .. } => {
                self.taken += i64::from(quantity);
                self.waiting -= i64::from(awarded);
            }
            StockEvent::StockReleased { quantity, of_past_round: false, .. } => self.taken -= i64::from(quantity),
            StockEvent::DrawEntered { .. } | StockEvent::WaitingListJoined { .. } => self.waiting += 1,
            StockEvent::EntryWithdrawn { .. } | StockEvent::EntrySkipped { withdrawn: false, .. } => self.waiting -= 1,
            StockEvent::DrawHeld { .. } => self.is_drawn = true,
            StockEvent::StockReleased { .. } | StockEvent::EntrySkipped { .. } | StockEvent::DrawOpened { .. } => {}
        }
    }
}

pub(super) fn changes<'a>(events: &[&'a Recorded]) -> BTreeMap<VoucherId, Change<'a>> {
    let mut changes: BTreeMap<VoucherId, Change> = BTreeMap::new();
    for &recorded in events {
        match Subscribed::of(&recorded.event) {
            Subscribed::Voucher(id, event) => {
                let change = changes.entry(id).or_default();
                change.terms = Some(event.terms());
                match event {
                    VoucherEvent::VoucherCreated { .. } => change.created = Some(recorded),
                    VoucherEvent::VoucherMoved { from_id, .. } => change.left.push(*from_id),
                    VoucherEvent::VoucherChanged { .. } => continue,
                }
                change.listed = Some((recorded.position, event.place_id()));
            }
            Subscribed::Stock(id, event) => changes.entry(id).or_default().count(event),
            _ => {}
        }
    }
    changes
}
