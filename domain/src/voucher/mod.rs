//! What a place offers for sale. The units that are left are counted in a separate aggregate,
//! [`Stock`](crate::stock::Stock).

mod terms;
#[cfg(test)]
mod tests;

use chrono::TimeDelta;
use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use terms::{DEFAULT_PAY_WITHIN_SECS, Rights, Terms, TermsChange};

use crate::time::Time;
use crate::{Invalid, Money, PlaceId, Refusal, VoucherId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Voucher {
    listing: Option<Listing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Listing {
    place_id: PlaceId,
    terms: Terms,
    counted: bool,
    was_renamed: bool,
}

/// What a buyer would get at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    pub place_id: PlaceId,
    pub price: Money,
    pub pay_by: Time,
    /// Whether each sale takes a unit from the voucher's stock.
    pub counted: bool,
    pub rights: Rights,
}

#[derive(Clone, Debug)]
pub enum VoucherCommand {
    Create { place_id: PlaceId, terms: Terms, counted: bool },
    Change(TermsChange),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum VoucherEvent {
    /// A voucher went on sale. If `counted`, it has a `stock` aggregate with the same id.
    VoucherCreated { place_id: PlaceId, terms: Terms, counted: bool },
    /// Its terms were replaced, as a whole.
    VoucherChanged { place_id: PlaceId, terms: Terms },
}

domain_event!(VoucherEvent);

impl VoucherEvent {
    pub fn place_id(&self) -> PlaceId {
        let (Self::VoucherCreated { place_id, .. } | Self::VoucherChanged { place_id, .. }) = self;
        *place_id
    }

    /// The voucher's terms from this event on.
    pub fn terms(&self) -> &Terms {
        let (Self::VoucherCreated { terms, .. } | Self::VoucherChanged { terms, .. }) = self;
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
        if terms.starts_at.is_some_and(|start| now < start) {
            return Err(VoucherError::NotStarted);
        }
        if terms.has_ended(now) {
            return Err(VoucherError::Ended);
        }
        if terms.paused {
            return Err(VoucherError::Paused);
        }
        let pay_by = terms.rights.while_valid(now + TimeDelta::seconds(terms.pay_within_secs.into()));
        Ok(Offer { place_id: *place_id, price: terms.price, pay_by, counted: *counted, rights: terms.rights })
    }
}

impl Decide for Voucher {
    type Id = VoucherId;
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: VoucherCommand) -> Result<Vec<VoucherEvent>, VoucherError> {
        match (&self.listing, command) {
            (None, VoucherCommand::Create { place_id, terms, counted }) => {
                Ok(vec![VoucherEvent::VoucherCreated { place_id, terms: terms.cleaned()?, counted }])
            }
            (Some(_), VoucherCommand::Create { .. }) => Err(VoucherError::AlreadyExists),
            (None, VoucherCommand::Change(_)) => Err(VoucherError::NotFound),
            (Some(listing), VoucherCommand::Change(change)) => {
                let terms = change.applied_to(&listing.terms)?;
                let changed = terms != listing.terms;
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
        match event {
            VoucherEvent::VoucherCreated { place_id, terms, counted } => {
                self.listing = Some(Listing { place_id, terms, counted, was_renamed: false });
            }
            VoucherEvent::VoucherChanged { terms, .. } => {
                if let Some(listing) = &mut self.listing {
                    listing.was_renamed |= listing.terms.title != terms.title;
                    listing.terms = terms;
                }
            }
        }
    }
}
