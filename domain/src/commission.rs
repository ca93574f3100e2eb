//! The share of a merchant's earnings that the site keeps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Invalid;

const WHOLE: u32 = 10_000;

/// A rate in basis points, which are hundredths of a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Commission(u32);

impl Commission {
    pub fn new(bps: i64) -> Result<Self, Invalid> {
        let rate = u32::try_from(bps).ok().filter(|bps| *bps <= WHOLE).map(Self);
        rate.ok_or_else(|| Invalid::new("bps", format!("must be from 0 to {WHOLE}, in hundredths of a percent")))
    }

    pub fn bps(self) -> u32 {
        self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// Returns the commission on an amount. It is rounded down, so that it never exceeds a provider's cap on splits.
    /// Nothing is charged on a loss.
    pub fn on(self, amount: i64) -> i64 {
        amount.max(0) * i64::from(self.0) / i64::from(WHOLE)
    }
}
