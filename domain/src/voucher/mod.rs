//! What a place offers for sale. The units that are left are counted in a separate aggregate,
//! [`Stock`](crate::stock::Stock).

mod change;
mod repeat;
mod terms;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use chrono::TimeDelta;
use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use change::TermsChange;
pub use repeat::{Repeat, Round};
pub use terms::{DEFAULT_PAY_WITHIN_SECS, MAX_IMAGES, Rights, Terms};

use crate::time::{Day, Time};
use crate::{Caller, Commission, Invalid, Money, PlaceId, Refusal, VoucherId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Voucher {
    listing: Option<Listing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Listing {
    place_id: PlaceId,
    terms: Arc<Terms>,
    counted: bool,
    was_renamed: bool,
    /// Each branch that the terms have ever named, with the last version that did.
    branches: OrdMap<PlaceId, u32>,
}

/// What a buyer would get at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    pub place_id: PlaceId,
    /// For one unit.
    pub price: Money,
    pub pay_by: Time,
    /// Whether each sale takes a unit from the voucher's stock.
    pub counted: bool,
    pub rights: Rights,
    pub terms_version: u32,
    /// For a recurring sale, the date on which its round opened.
    pub round: Option<Day>,
    /// A voucher does not know the commission, so the purchase sets it.
    pub commission: Commission,
}

#[derive(Clone, Debug)]
pub enum VoucherCommand {
    Create {
        place_id: PlaceId,
        terms: Box<Terms>,
        counted: bool,
    },
    Change(Box<TermsChange>),
    /// Its place was merged into this one.
    Move(PlaceId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum VoucherEvent {
    /// A voucher went on sale. If `counted`, it has a `stock` aggregate with the same id.
    VoucherCreated { place_id: PlaceId, terms: Terms, counted: bool },
    /// Its terms were replaced, as a whole.
    VoucherChanged { place_id: PlaceId, terms: Terms },
    /// Its place was merged into `place_id`, which now sells it and answers for its orders. The terms are unchanged.
    VoucherMoved { place_id: PlaceId, from_id: PlaceId, terms: Terms },
}

domain_event!(VoucherEvent);

impl VoucherEvent {
    pub fn place_id(&self) -> PlaceId {
        let (Self::VoucherCreated { place_id, .. }
        | Self::VoucherChanged { place_id, .. }
        | Self::VoucherMoved { place_id, .. }) = self;
        *place_id
    }

    /// The voucher's terms from this event on.
    pub fn terms(&self) -> &Terms {
        let (Self::VoucherCreated { terms, .. }
        | Self::VoucherChanged { terms, .. }
        | Self::VoucherMoved { terms, .. }) = self;
        terms
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum VoucherError {
    #[error("there is no such voucher")]
    NotFound,
    #[error("this voucher exists already")]
    AlreadyExists,
    #[error("the sale has not started")]
    NotStarted,
    #[error("the sale has ended")]
    Ended,
    #[error("the sale is paused")]
    Paused,
    #[error("this voucher's terms have changed, and are now at version {0}; read them again before you buy")]
    TermsChanged(u32),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<VoucherError> for Refusal {
    fn from(error: VoucherError) -> Self {
        match error {
            VoucherError::NotFound => Self::NotFound("voucher"),
            VoucherError::Invalid(invalid) => invalid.into(),
            rule => Self::rule(rule),
        }
    }
}

impl Voucher {
    pub fn place_id(&self) -> Result<PlaceId, VoucherError> {
        Ok(self.listing.as_ref().ok_or(VoucherError::NotFound)?.place_id)
    }

    pub fn terms(&self) -> Result<&Terms, VoucherError> {
        Ok(&self.listing.as_ref().ok_or(VoucherError::NotFound)?.terms)
    }

    /// Whether the voucher's title has ever changed, so that some orders may have been bought under another title.
    pub fn was_renamed(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.was_renamed)
    }

    /// Refuses a buyer who has seen other terms than the present ones.
    pub fn require_terms(&self, seen_version: u32) -> Result<(), VoucherError> {
        let present = self.terms()?.version;
        if seen_version == present { Ok(()) } else { Err(VoucherError::TermsChanged(present)) }
    }

    pub fn offer(&self, now: Time) -> Result<Offer, VoucherError> {
        let Listing { place_id, terms, counted, .. } = self.listing.as_ref().ok_or(VoucherError::NotFound)?;
        Ok(Offer {
            round: terms.open_round(now)?.map(|round| round.day),
            place_id: *place_id,
            price: terms.price,
            pay_by: terms.rights.while_valid(now + TimeDelta::seconds(terms.pay_within_secs.into())),
            counted: *counted,
            rights: terms.rights,
            terms_version: terms.version,
            commission: Commission::default(),
        })
    }

    /// Refuses a buyer who lacks what the sale requires. An account's id holds the time at which it was opened.
    pub fn admit(&self, buyer: Caller, now: Time) -> Result<(), Refusal> {
        let terms = self.terms()?;
        if terms.phone_required && !buyer.has_phone {
            return Err(Refusal::PHONE_REQUIRED);
        }
        let Some((days, opened)) = terms.min_account_age_days.zip(buyer.id.0.get_timestamp()) else { return Ok(()) };
        let at = Time::UNIX_EPOCH + TimeDelta::seconds(opened.to_unix().0 as i64) + TimeDelta::days(days.into());
        if now < at {
            let detail = format!("this sale is for accounts whose age in days is at least {days}");
            return Err(Refusal::Dated { code: "account_too_new", detail, field: "eligible_at", at });
        }
        Ok(())
    }

    /// Returns the branches at which an order with this version of the terms can be redeemed. Removing a branch does not
    /// take it from the orders that are sold already.
    pub fn branches_for(&self, terms_version: u32) -> Vec<PlaceId> {
        let branches = self.listing.iter().flat_map(|listing| &listing.branches);
        let present = self.terms().map_or(0, |terms| terms.version);
        branches.filter(|(_, last)| **last >= terms_version.min(present)).map(|(id, _)| *id).collect()
    }
}

impl Decide for Voucher {
    type Id = VoucherId;
    const SNAPSHOT_FORMAT: i32 = 3;

    fn decide(&self, command: VoucherCommand) -> Result<Vec<VoucherEvent>, VoucherError> {
        match (&self.listing, command) {
            (None, VoucherCommand::Create { place_id, terms, counted }) => {
                Ok(vec![VoucherEvent::VoucherCreated { place_id, terms: terms.cleaned()?, counted }])
            }
            (Some(_), VoucherCommand::Create { .. }) => Err(VoucherError::AlreadyExists),
            (None, _) => Err(VoucherError::NotFound),
            (Some(listing), VoucherCommand::Move(place_id)) => {
                let moved = || VoucherEvent::VoucherMoved {
                    place_id,
                    from_id: listing.place_id,
                    terms: Terms::clone(&listing.terms),
                };
                Ok(Vec::from_iter((place_id != listing.place_id).then(moved)))
            }
            (Some(listing), VoucherCommand::Change(change)) => {
                let terms = change.applied_to(&listing.terms)?;
                let changed = terms != *listing.terms;
                Ok(Vec::from_iter(
                    changed.then_some(VoucherEvent::VoucherChanged { place_id: listing.place_id, terms }),
                ))
            }
        }
    }
}

impl Aggregate for Voucher {
    const TYPE: &'static str = "voucher";
    type Command = VoucherCommand;
    type Event = VoucherEvent;
    type Error = VoucherError;
    handled_by_deciding!();

    fn apply(&mut self, event: VoucherEvent) {
        let place_id = event.place_id();
        let terms = Arc::new(event.terms().clone());
        let counted = matches!(event, VoucherEvent::VoucherCreated { counted: true, .. });
        let new = || Listing { place_id, terms: terms.clone(), counted, was_renamed: false, branches: OrdMap::new() };
        let listing = self.listing.get_or_insert_with(new);
        listing.was_renamed |= listing.terms.title != terms.title;
        listing.branches.extend(terms.branch_ids.iter().map(|id| (*id, terms.version)));
        listing.place_id = place_id;
        listing.terms = terms;
    }
}
