//! The record of money that the operator and a merchant have moved between themselves. Plaza moves none of it.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::text::line;
use crate::time::{Day, Moment, Time};
use crate::{Currency, Invalid, Money, PlaceId, Refusal, TransferId, pair};

const MAX_REFERENCE_CHARS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TransferDetails {
    pub place_id: PlaceId,
    /// The amount is negative if the merchant paid the site.
    #[serde(flatten)]
    pub money: Money,
    /// The bank's number for the transfer.
    pub reference: String,
}

impl TransferDetails {
    pub fn new(place_id: PlaceId, amount: i64, currency: Currency, reference: &str) -> Result<Self, Invalid> {
        if amount == 0 {
            return Err(Invalid::new("amount", "must not be 0; it is negative if the merchant paid the site"));
        }
        Money::new("amount", amount.saturating_abs(), currency)?;
        let reference = line("reference", reference, MAX_REFERENCE_CHARS)?;
        Ok(Self { place_id, money: Money { amount, currency }, reference })
    }

    /// The id derives from the reference, so that two people cannot both record one transfer.
    pub fn id(&self) -> TransferId {
        let reference = String::from_iter(self.reference.nfkc().filter(|character| !character.is_whitespace()));
        pair::of_bytes(self.place_id.0.as_bytes(), reference.to_lowercase().as_bytes())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transfer {
    details: Option<TransferDetails>,
    is_withdrawn: bool,
}

#[derive(Clone, Debug)]
pub enum TransferCommand {
    Record(TransferDetails),
    Withdraw,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum TransferEvent {
    /// Finance has recorded a transfer. It counts as settled on `day`.
    TransferRecorded { transfer: TransferDetails, at: Time, day: Day },
    /// That record was a mistake. It is taken back on `day`.
    TransferWithdrawn { transfer: TransferDetails, at: Time, day: Day },
}

domain_event!(TransferEvent);

impl Decide for Transfer {
    type Id = TransferId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, (command, Moment { at, day }): (TransferCommand, Moment)) -> Result<Vec<TransferEvent>, Refusal> {
        match (command, self.details.clone()) {
            (TransferCommand::Record(_), Some(_)) if !self.is_withdrawn => Err(Refusal::Rule {
                code: "already_recorded",
                detail: "this place already has a transfer with that reference".to_owned(),
            }),
            (TransferCommand::Record(transfer), _) => Ok(vec![TransferEvent::TransferRecorded { transfer, at, day }]),
            (TransferCommand::Withdraw, None) => Err(Refusal::NotFound("transfer")),
            (TransferCommand::Withdraw, Some(_)) if self.is_withdrawn => Ok(Vec::new()),
            (TransferCommand::Withdraw, Some(transfer)) => {
                Ok(vec![TransferEvent::TransferWithdrawn { transfer, at, day }])
            }
        }
    }
}

impl Aggregate for Transfer {
    const TYPE: &'static str = "transfer";
    type Command = (TransferCommand, Moment);
    type Event = TransferEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: TransferEvent) {
        match event {
            TransferEvent::TransferRecorded { transfer, .. } => {
                *self = Self { details: Some(transfer), is_withdrawn: false };
            }
            TransferEvent::TransferWithdrawn { .. } => self.is_withdrawn = true,
        }
    }
}
