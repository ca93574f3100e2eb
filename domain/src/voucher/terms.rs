//! The terms on which a voucher is sold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stock::Quota;
use crate::text::line;
use crate::time::Time;
use crate::{Currency, Invalid, Money};

pub const DEFAULT_PAY_WITHIN_SECS: u32 = 900;
const MAX_PAY_WITHIN_SECS: u32 = 366 * 24 * 3600;
const MAX_TITLE_CHARS: usize = 255;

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
    /// Rises when what a buyer gets for their money changes: the title, the price or the rights.
    #[serde(default = "first_version", skip_serializing_if = "is_first_version")]
    pub version: u32,
}

fn first_version() -> u32 {
    1
}

fn is_first_version(version: &u32) -> bool {
    *version == first_version()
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
            version: first_version(),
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

    /// Tidies terms as they were typed, and refuses those that make no sense.
    pub fn cleaned(self) -> Result<Self, Invalid> {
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
        Ok(Self {
            title: line("title", &self.title, MAX_TITLE_CHARS)?,
            price: Money::new("price", self.price.amount, self.price.currency)?,
            ..self
        })
    }
}

/// The terms to change. `Some(None)` removes a time.
#[derive(Clone, Debug, Default)]
pub struct TermsChange {
    pub title: Option<String>,
    pub price: Option<i64>,
    pub currency: Option<Currency>,
    pub starts_at: Option<Option<Time>>,
    pub ends_at: Option<Option<Time>>,
    pub pay_within_secs: Option<u32>,
    pub valid_from: Option<Option<Time>>,
    pub valid_until: Option<Option<Time>>,
    pub refundable: Option<bool>,
    pub paused: Option<bool>,
}

impl TermsChange {
    pub(super) fn applied_to(self, old: &Terms) -> Result<Terms, Invalid> {
        let new = Terms {
            version: old.version,
            title: self.title.unwrap_or_else(|| old.title.clone()),
            price: Money {
                amount: self.price.unwrap_or(old.price.amount),
                currency: self.currency.unwrap_or(old.price.currency),
            },
            starts_at: self.starts_at.unwrap_or(old.starts_at),
            ends_at: self.ends_at.unwrap_or(old.ends_at),
            pay_within_secs: self.pay_within_secs.unwrap_or(old.pay_within_secs),
            rights: Rights {
                valid_from: self.valid_from.unwrap_or(old.rights.valid_from),
                valid_until: self.valid_until.unwrap_or(old.rights.valid_until),
                refundable: self.refundable.unwrap_or(old.rights.refundable),
            },
            paused: self.paused.unwrap_or(old.paused),
        }
        .cleaned()?;
        let is_same_deal = new.title == old.title && new.price == old.price && new.rights == old.rights;
        Ok(Terms { version: old.version.saturating_add(u32::from(!is_same_deal)), ..new })
    }
}
