//! A shop or venue.

mod change;
mod corrections;
mod details;
mod source;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Claim, Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use change::PlaceChange;
pub use corrections::Corrections;
pub use details::{Listing, MAX_IMAGES, PlaceDetails, category, description, name_in, rating, website};
pub use source::{FieldChange, HandEdits, Merged};

use crate::{PlaceId, Refusal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    details: Option<PlaceDetails>,
    closed: bool,
    merged_into: Option<PlaceId>,
    /// The number of events that the place has had.
    version: i64,
    /// Whether the place has had an update that is not marked as imported.
    may_be_edited: bool,
}

#[derive(Clone, Debug)]
pub enum PlaceCommand {
    /// `source_id` is the place's id in the file that it was imported from.
    Create {
        details: PlaceDetails,
        source_id: Option<String>,
    },
    /// A person edits the place by hand.
    Describe(PlaceDetails),
    /// The place's row in an imported file has changed, or the districts' boundaries have. These are the new details.
    Import(PlaceDetails),
    Close,
    MergeInto(PlaceId),
    /// The districts' boundaries may have changed while the place was closed.
    Reopen {
        located_in: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum PlaceEvent {
    /// A place was added. An imported one has its id in the source.
    PlaceCreated {
        details: Box<PlaceDetails>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source_id: Option<String>,
    },
    /// Its details were replaced, as a whole. `before` is where it stood until then.
    PlaceUpdated {
        details: Box<PlaceDetails>,
        before: Listing,
        /// Whether an import made the change. The first release did not say.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        imported: bool,
    },
    /// The place is no longer shown, and its vouchers are no longer sold.
    PlaceClosed { before: Listing },
    /// The place is back, as it was.
    PlaceReopened { details: Box<PlaceDetails> },
    /// The place was a duplicate of `into_id`, and is gone for good. Its posts, vouchers and favourites move there by
    /// events of their own. `before` is absent if it had closed.
    PlaceMerged {
        into_id: PlaceId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        before: Option<Listing>,
    },
}

impl PlaceEvent {
    /// Returns the place's category and point before this event, if the place was open.
    pub fn before(&self) -> Option<&Listing> {
        match self {
            Self::PlaceUpdated { before, .. } | Self::PlaceClosed { before } => Some(before),
            Self::PlaceMerged { before, .. } => before.as_ref(),
            Self::PlaceCreated { .. } | Self::PlaceReopened { .. } => None,
        }
    }

    /// Returns the place's details after this event, if the place is open.
    pub fn after(&self) -> Option<&PlaceDetails> {
        match self {
            Self::PlaceCreated { details, .. }
            | Self::PlaceUpdated { details, .. }
            | Self::PlaceReopened { details } => Some(details),
            Self::PlaceClosed { .. } | Self::PlaceMerged { .. } => None,
        }
    }
}

domain_event!(PlaceEvent);

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PlaceError {
    #[error("there is no such place")]
    NotFound,
    #[error("this place exists already")]
    AlreadyExists,
    #[error("this place has been merged into another")]
    Merged,
}

impl From<PlaceError> for Refusal {
    fn from(error: PlaceError) -> Self {
        match error {
            PlaceError::NotFound => Self::NotFound("place"),
            rule => Self::rule(rule),
        }
    }
}

impl Place {
    /// Returns the claim on an id in an imported file. The place that was imported with that id holds the claim.
    pub fn source_claim(source_id: &str) -> Claim {
        Claim { namespace: "place_source", key: source_id.to_owned() }
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn merged_into(&self) -> Option<PlaceId> {
        self.merged_into
    }

    pub fn version(&self) -> i64 {
        self.version
    }

    /// Whether an import must look for hand edits in the place's history.
    pub fn may_be_edited(&self) -> bool {
        self.may_be_edited
    }

    /// Returns the details of the place, whether it is open or closed.
    pub fn existing(&self) -> Result<&PlaceDetails, PlaceError> {
        self.details.as_ref().ok_or(PlaceError::NotFound)
    }

    /// Returns the details of an open place. A closed place counts as not found.
    pub fn open(&self) -> Result<&PlaceDetails, PlaceError> {
        self.details.as_ref().filter(|_| !self.closed).ok_or(PlaceError::NotFound)
    }
}

impl Decide for Place {
    type Id = PlaceId;
    const SNAPSHOT_FORMAT: i32 = 3;

    fn decide(&self, command: PlaceCommand) -> Result<Vec<PlaceEvent>, PlaceError> {
        let imported = matches!(command, PlaceCommand::Import(_));
        let event = match (&self.details, command) {
            (None, PlaceCommand::Create { details, source_id }) => {
                Some(PlaceEvent::PlaceCreated { details: details.into(), source_id })
            }
            (None, _) => return Err(PlaceError::NotFound),
            (Some(_), PlaceCommand::Create { .. }) => return Err(PlaceError::AlreadyExists),
            (Some(old), PlaceCommand::Describe(details) | PlaceCommand::Import(details)) => (*self.open()? != details)
                .then(|| PlaceEvent::PlaceUpdated { details: details.into(), before: old.listing(), imported }),
            (Some(old), PlaceCommand::Close) => {
                (!self.closed).then(|| PlaceEvent::PlaceClosed { before: old.listing() })
            }
            (_, PlaceCommand::MergeInto(into_id)) if self.merged_into == Some(into_id) => None,
            (_, PlaceCommand::MergeInto(_) | PlaceCommand::Reopen { .. }) if self.merged_into.is_some() => {
                return Err(PlaceError::Merged);
            }
            (Some(old), PlaceCommand::MergeInto(into_id)) => {
                Some(PlaceEvent::PlaceMerged { into_id, before: (!self.closed).then(|| old.listing()) })
            }
            (Some(old), PlaceCommand::Reopen { located_in }) => self
                .closed
                .then(|| PlaceEvent::PlaceReopened { details: PlaceDetails { located_in, ..old.clone() }.into() }),
        };
        Ok(Vec::from_iter(event))
    }

    fn claims(event: &PlaceEvent) -> Vec<Claim> {
        match event {
            PlaceEvent::PlaceCreated { source_id: Some(source_id), .. } => vec![Self::source_claim(source_id)],
            _ => Vec::new(),
        }
    }
}

impl Aggregate for Place {
    const TYPE: &'static str = "place";
    type Command = PlaceCommand;
    type Event = PlaceEvent;
    type Error = PlaceError;
    handled_by_deciding!();

    fn apply(&mut self, event: PlaceEvent) {
        self.closed = event.after().is_none();
        self.version += 1;
        if let PlaceEvent::PlaceMerged { into_id, .. } = event {
            self.merged_into = Some(into_id);
        }
        self.may_be_edited |= matches!(event, PlaceEvent::PlaceUpdated { imported: false, .. });
        self.details = event.after().cloned().or(self.details.take());
    }
}
