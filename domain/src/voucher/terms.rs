//! The terms on which a voucher is sold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Repeat, Round, VoucherError};
use crate::event_fields::{is_one, one};
use crate::image::Picture;
use crate::stock::Quota;
use crate::text::{line, optional_line, optional_lines};
use crate::time::Time;
use crate::{Invalid, Money, PlaceId};

pub const DEFAULT_PAY_WITHIN_SECS: u32 = 900;
const MAX_PAY_WITHIN_SECS: u32 = 366 * 24 * 3600;
const MAX_TITLE_CHARS: usize = 255;
const MAX_DESCRIPTION_CHARS: usize = 5000;
const MAX_RULES: usize = 50;
const MAX_RULE_CHARS: usize = 500;
const MAX_BRANCHES: usize = 500;
const MAX_ACCOUNT_AGE_DAYS: u32 = 3650;
pub const MAX_IMAGES: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub title: String,
    pub price: Money,
    /// The first instant at which it can be bought.
    pub starts_at: Option<Time>,
    /// The first instant at which it no longer can.
    pub ends_at: Option<Time>,
    pub pay_within_secs: u32,
    #[serde(flatten)]
    pub rights: Rights,
    /// It is not sold meanwhile.
    pub paused: bool,
    /// Rises when what a buyer gets for their money changes: the title, the price, the description, the rules, the
    /// rights or the branches.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// What the same would cost without the voucher, in the minor units of its price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list_price: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Picture>,
    /// The other places of its chain at which it can be redeemed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branch_ids: Vec<PlaceId>,
    /// It is sold in rounds, each with the whole stock and the whole limit for each buyer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// Its units are given out by a draw, which takes entries until this instant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draw_closes_at: Option<Time>,
    /// Whether a buyer needs a verified phone number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub phone_required: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_account_age_days: Option<u32>,
}

/// What a buyer may do with a voucher. An order keeps those of its purchase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rights {
    /// The first instant at which it can be redeemed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<Time>,
    /// The first instant at which it no longer can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Time>,
    /// Whether the buyer can have it refunded while it is unused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refundable: bool,
    /// Whether the units that are unused at `valid_until` are refunded automatically.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refund_on_lapse: bool,
}

impl Rights {
    /// Returns an order's rights, extended by the voucher's present validity. Extending a voucher also extends the
    /// orders already sold, and an order stays valid for at least the period that it was bought with.
    pub fn widened(self, present: Self) -> Self {
        let valid_until = self.valid_until.zip(present.valid_until).map(|(own, present)| own.max(present));
        Self { valid_from: self.valid_from.min(present.valid_from), valid_until, ..self }
    }

    /// Limits a payment deadline to the end of the validity, so that nobody pays for a voucher that they cannot use.
    pub fn while_valid(&self, deadline: Time) -> Time {
        self.valid_until.map_or(deadline, |until| until.min(deadline))
    }
}

impl Terms {
    /// Returns the terms of a sale that starts at once and has no end.
    pub fn new(title: String, price: Money) -> Self {
        let pay_within_secs = DEFAULT_PAY_WITHIN_SECS;
        let rights = Rights::default();
        Self {
            title,
            price,
            starts_at: None,
            ends_at: None,
            pay_within_secs,
            rights,
            paused: false,
            version: one(),
            description: None,
            rules: Vec::new(),
            list_price: None,
            images: Vec::new(),
            branch_ids: Vec::new(),
            repeat: None,
            draw_closes_at: None,
            phone_required: false,
            min_account_age_days: None,
        }
    }

    /// Returns the version that an edit may require. Unlike `version`, it covers all terms and the quota.
    pub fn edit_version(&self, quota: Option<Quota>) -> i64 {
        crate::version::of(&(self, quota))
    }

    /// Whether the sale has ended. A sale also ends when the voucher can no longer be redeemed.
    pub fn has_ended(&self, now: Time) -> bool {
        [self.ends_at, self.rights.valid_until].into_iter().flatten().any(|end| now >= end)
    }

    /// Returns the round of a recurring sale that is open at `now`, if any, and then its next rounds.
    pub fn rounds(&self, now: Time) -> impl Iterator<Item = Round> {
        let rounds = self.repeat.iter().flat_map(move |repeat| repeat.rounds(self.starts_at, now));
        rounds.take_while(move |round| !self.has_ended(round.opens_at.max(now)))
    }

    /// Returns the round in which a unit can be bought now, if the sale has rounds. It refuses if none can be bought.
    pub fn open_round(&self, now: Time) -> Result<Option<Round>, VoucherError> {
        let round = self.rounds(now).next();
        if self.starts_at.max(round.map(|round| round.opens_at)).is_some_and(|start| now < start) {
            return Err(VoucherError::NotStarted);
        }
        if self.has_ended(now) || (self.repeat.is_some() && round.is_none()) {
            return Err(VoucherError::Ended);
        }
        if self.paused { Err(VoucherError::Paused) } else { Ok(round) }
    }

    /// Refuses terms that need a stock or a limit which the voucher lacks.
    pub fn require_quota(&self, quota: Option<Quota>) -> Result<(), Invalid> {
        if self.repeat.is_some() && quota.is_none() {
            return Err(Invalid::new("repeat", "needs a voucher with a stock or a per_user_limit"));
        }
        if self.draw_closes_at.is_some() && quota.and_then(|quota| quota.stock).is_none() {
            return Err(Invalid::new("stock", "is needed for a draw"));
        }
        Ok(())
    }

    fn check_draw(&self) -> Result<(), Invalid> {
        match self.draw_closes_at {
            Some(_) if self.repeat.is_some() => Err(Invalid::new("draw", "cannot go with repeat")),
            Some(closes_at) if Some(closes_at) <= self.starts_at => {
                Err(Invalid::new("draw.closes_at", "must be later than starts_at"))
            }
            _ => Ok(()),
        }
    }

    /// Checks a draw's closing time against the present. `old` is that time before an edit. Ending the sale at once is
    /// allowed, since that is how a draw is called off.
    pub fn check_draw_time(&self, old: Option<Time>, now: Time) -> Result<(), Invalid> {
        let Some(closes_at) = self.draw_closes_at else { return Ok(()) };
        let reason = match old {
            _ if self.has_ended(closes_at) && !self.has_ended(now) => "must be earlier than ends_at and valid_until",
            Some(old) if old == closes_at => return Ok(()),
            Some(old) if old <= now => "cannot change once entries have closed",
            _ if closes_at <= now => "must be in the future",
            _ => return Ok(()),
        };
        Err(Invalid::new("draw.closes_at", reason))
    }

    fn check_limits(&self) -> Result<(), Invalid> {
        for (field, entries, most) in
            [("rules", self.rules.len(), MAX_RULES), ("branch_ids", self.branch_ids.len(), MAX_BRANCHES)]
        {
            if entries > most {
                return Err(Invalid::new(field, format!("must have at most {most} entries")));
            }
        }
        if self.min_account_age_days > Some(MAX_ACCOUNT_AGE_DAYS) {
            return Err(Invalid::new("min_account_age_days", format!("must be from 0 to {MAX_ACCOUNT_AGE_DAYS}")));
        }
        match self.list_price.map(|amount| Money::new("list_price", amount, self.price.currency)).transpose()? {
            Some(listed) if listed.amount <= self.price.amount => {
                Err(Invalid::new("list_price", "must be higher than price"))
            }
            _ => Ok(()),
        }
    }

    /// Tidies terms as they were typed, and refuses those that make no sense.
    pub fn cleaned(mut self) -> Result<Self, Invalid> {
        if !(1..=MAX_PAY_WITHIN_SECS).contains(&self.pay_within_secs) {
            return Err(Invalid::new("pay_within_secs", format!("must be from 1 to {MAX_PAY_WITHIN_SECS}")));
        }
        if self.starts_at.zip(self.ends_at).is_some_and(|(start, end)| end <= start) {
            return Err(Invalid::new("ends_at", "must be later than starts_at"));
        }
        let earliest = self.rights.valid_from.max(self.starts_at);
        if earliest.zip(self.rights.valid_until).is_some_and(|(earliest, until)| until <= earliest) {
            return Err(Invalid::new("valid_until", "must be later than valid_from and starts_at"));
        }
        self.branch_ids.sort();
        self.branch_ids.dedup();
        self.rules = self
            .rules
            .iter()
            .filter_map(|rule| optional_line("rules", Some(rule), MAX_RULE_CHARS).transpose())
            .collect::<Result<_, _>>()?;
        self.check_limits()?;
        self.check_draw()?;
        Ok(Self {
            description: optional_lines("description", self.description.as_deref(), MAX_DESCRIPTION_CHARS)?,
            min_account_age_days: self.min_account_age_days.filter(|days| *days > 0),
            title: line("title", &self.title, MAX_TITLE_CHARS)?,
            price: Money::new("price", self.price.amount, self.price.currency)?,
            ..self
        })
    }
}
