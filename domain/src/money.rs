//! Amounts of money.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Invalid;

/// The largest amount. Sums of thousands of them are still exact in a JSON reader that uses doubles.
pub(crate) const MAX_AMOUNT: i64 = 1_000_000_000_000;

// Only new input is checked against the standard's list: a stored currency stays readable after it is withdrawn.
/// An ISO 4217 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Currency([u8; 3]);

impl Currency {
    pub const CNY: Self = Self(*b"CNY");

    /// Parses a currency code in upper or lower case.
    pub fn parse(field: &str, typed: &str) -> Result<Self, Invalid> {
        let code = typed.trim().to_ascii_uppercase();
        let is_money = iso_currency::Currency::from_code(&code).is_some_and(|known| known.exponent().is_some());
        Self::try_from(code)
            .ok()
            .filter(|_| is_money)
            .ok_or_else(|| Invalid::new(field, "must be an ISO 4217 currency code, such as CNY, GBP or USD"))
    }

    /// Returns the currency of the country with this two-letter code.
    pub fn of_country(code: &str) -> Option<Self> {
        let used = iso_currency::Currency::from_country(code.parse().ok()?);
        used.into_iter().find(|currency| currency.flags().is_empty())?.code().to_owned().try_into().ok()
    }

    /// The number of decimal places of the currency's minor unit, such as 2 for cents.
    pub fn decimals(self) -> u16 {
        iso_currency::Currency::from_code(self.as_str()).and_then(|known| known.exponent()).unwrap_or(2)
    }

    /// Returns the currency's symbol, such as `£`. Several currencies may have the same symbol.
    pub fn symbol(self) -> Option<String> {
        iso_currency::Currency::from_code(self.as_str())
            .map(|known| known.symbol().to_string())
            .filter(|sign| sign != "¤")
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl TryFrom<String> for Currency {
    type Error = &'static str;

    fn try_from(code: String) -> Result<Self, Self::Error> {
        <[u8; 3]>::try_from(code.as_bytes())
            .ok()
            .filter(|letters| letters.iter().all(u8::is_ascii_uppercase))
            .map(Self)
            .ok_or("a currency is three capital letters")
    }
}

impl From<Currency> for String {
    fn from(currency: Currency) -> Self {
        currency.as_str().to_owned()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// A whole number of a currency's minor units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Money {
    pub amount: i64,
    pub currency: Currency,
}

impl Money {
    pub fn new(field: &str, amount: i64, currency: Currency) -> Result<Self, Invalid> {
        if (0..=MAX_AMOUNT).contains(&amount) {
            Ok(Self { amount, currency })
        } else {
            Err(Invalid::new(field, format!("must be a whole number of minor units from 0 to {MAX_AMOUNT}")))
        }
    }

    /// Formats the amount in major units, such as `42.00`.
    pub fn decimal(self) -> String {
        let places = usize::from(self.currency.decimals());
        let sign = if self.amount < 0 { "-" } else { "" };
        let digits = format!("{:0width$}", self.amount.unsigned_abs(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        if places == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_currency_is_read_in_any_case_and_must_be_real_money() {
        assert_eq!(Currency::parse("currency", " gbp ").unwrap().as_str(), "GBP");
        for wrong in ["RMB", "XXX", "", "元", "GBPP"] {
            assert_eq!(Currency::parse("currency", wrong).unwrap_err().field, "currency", "{wrong}");
        }
    }

    #[test]
    fn an_amount_is_written_with_its_currencys_decimals() {
        let written = |amount, code| Money { amount, currency: Currency::parse("currency", code).unwrap() }.decimal();
        assert_eq!(
            [written(5, "GBP"), written(-4200, "CNY"), written(500, "JPY"), written(1500, "KWD")],
            ["0.05", "-42.00", "500", "1.500"]
        );
    }

    #[test]
    fn a_stored_currency_is_read_even_if_the_standard_no_longer_lists_it() {
        assert_eq!(serde_json::from_str::<Currency>(r#""DEM""#).unwrap().as_str(), "DEM");
    }
}
