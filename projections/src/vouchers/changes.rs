//! What a batch of events does to each voucher. All events of one voucher in a batch are merged into one change.

use std::collections::BTreeMap;

use plaza_domain::stock::{Quota, Stock, StockEvent};
use plaza_domain::voucher::{Terms, Voucher, VoucherEvent};
use plaza_domain::{PlaceId, VoucherId};
use plaza_eventsourcing::{Recorded, events_of};

events_of!(Subscribed: Stock, Voucher);

#[derive(Default)]
pub(super) struct Change<'a> {
    pub created: Option<(&'a Recorded, PlaceId)>,
    pub terms: Option<&'a Terms>,
    pub quota: Option<Quota>,
    pub taken: i64,
}

pub(super) fn changes<'a>(events: &[&'a Recorded]) -> BTreeMap<VoucherId, Change<'a>> {
    let mut changes: BTreeMap<VoucherId, Change> = BTreeMap::new();
    for &recorded in events {
        match Subscribed::of(&recorded.event) {
            Subscribed::Voucher(id, event) => {
                let change = changes.entry(id).or_default();
                match event {
                    VoucherEvent::VoucherCreated { place_id, terms, .. } => {
                        change.created = Some((recorded, *place_id));
                        change.terms = Some(terms);
                    }
                    VoucherEvent::VoucherChanged { terms, .. } => change.terms = Some(terms),
                }
            }
            Subscribed::Stock(id, event) => {
                let change = changes.entry(id).or_default();
                match event {
                    StockEvent::StockOpened(quota) | StockEvent::StockChanged(quota) => change.quota = Some(*quota),
                    StockEvent::StockReserved { .. } => change.taken += 1,
                    StockEvent::StockReleased { .. } => change.taken -= 1,
                }
            }
            _ => {}
        }
    }
    changes
}
