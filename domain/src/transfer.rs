//! The record of money that the operator and a merchant have moved between themselves. Plaza moves none of it.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::money::MAX_AMOUNT;
use crate::order::PaymentMode;
use crate::text::line;
use crate::time::{Day, Moment, Time};
use crate::{Currency, Invalid, Money, PlaceId, Refusal, TransferId, pair};

const MAX_REFERENCE_CHARS: usize = 64;
pub const MAX_USES_OF_REFERENCE: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TransferDetails {
    pub place_id: PlaceId,
    /// The amount is negative if the merchant paid the site.
    #[serde(flatten)]
    pub money: Money,
    /// The bank's number for the transfer.
    pub reference: String,
    /// The kind of money that the site took then. A transfer of play money is withdrawn when the site goes live.
    pub mode: PaymentMode,
}

impl TransferDetails {
    pub fn new(
        place_id: PlaceId,
        amount: i64,
        currency: Currency,
        reference: &str,
        mode: PaymentMode,
    ) -> Result<Self, Invalid> {
        if !(1..=MAX_AMOUNT).contains(&amount.saturating_abs()) {
            let rule =
                format!("must be from 1 to {MAX_AMOUNT} minor units, and negative if the merchant paid the site");
            return Err(Invalid::new("amount", rule));
        }
        let reference = line("reference", reference, MAX_REFERENCE_CHARS)?;
        Ok(Self { place_id, money: Money { amount, currency }, reference, mode })
    }

    /// Returns the ids that a transfer with this reference may have. It takes the first that has not been withdrawn.
    ///
    /// They derive from the reference, so that two people cannot both record one transfer. A corrected record gets a
    /// new id, so that withdrawing the wrong one a second time does not withdraw the correction.
    pub fn ids(&self) -> impl Iterator<Item = TransferId> {
        let reference = String::from_iter(self.reference.nfkc().filter(|character| !character.is_whitespace()));
        let id = move |number| format!("{number} {}", reference.to_lowercase());
        (0..MAX_USES_OF_REFERENCE).map(move |number| pair::of_bytes(self.place_id.0.as_bytes(), id(number).as_bytes()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transfer {
    details: Option<TransferDetails>,
    is_withdrawn: bool,
}

impl Transfer {
    pub fn is_withdrawn(&self) -> bool {
        self.is_withdrawn
    }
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
            (TransferCommand::Record(_), Some(_)) => Err(Refusal::Rule {
                code: "already_recorded",
                detail: "this place already has a transfer with that reference".to_owned(),
            }),
            (TransferCommand::Record(transfer), None) => {
                Ok(vec![TransferEvent::TransferRecorded { transfer, at, day }])
            }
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
            TransferEvent::TransferRecorded { transfer, .. } => self.details = Some(transfer),
            TransferEvent::TransferWithdrawn { .. } => self.is_withdrawn = true,
        }
    }
}
