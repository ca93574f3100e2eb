//! Converts amounts to and from Stripe's minor units, which differ from ISO 4217 for a few currencies.

use plaza_domain::{Currency, Money};

const NO_DECIMALS: [&str; 15] =
    ["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

/// Returns the number of decimals that Stripe uses. UGX is not supported: Stripe's documentation gives both 0 and 2 for
/// it, and the wrong one would charge a hundred times the price.
fn decimals(currency: Currency) -> Option<u16> {
    match currency.as_str() {
        "UGX" => None,
        code if NO_DECIMALS.contains(&code) => Some(0),
        code if THREE_DECIMALS.contains(&code) => Some(3),
        _ => Some(2),
    }
}

/// Converts an amount between numbers of decimals. Returns `None` unless the result is exact.
fn rescaled(amount: i64, from: u16, to: u16) -> Option<i64> {
    let scaled = amount.checked_mul(10_i64.pow(to.into()))?;
    let unit = 10_i64.pow(from.into());
    (scaled % unit == 0).then_some(scaled / unit)
}

pub(super) fn to_stripe(money: Money) -> Option<i64> {
    rescaled(money.amount, money.currency.decimals(), decimals(money.currency)?)
}

pub(super) fn from_stripe(amount: i64, currency: &str) -> Option<Money> {
    let currency = Currency::try_from(currency.to_ascii_uppercase()).ok()?;
    Money::new("amount", rescaled(amount, decimals(currency)?, currency.decimals())?, currency).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_crosses_exactly_or_not_at_all() {
        for (code, own, stripes) in [
            ("GBP", 500, Some(500)),
            ("JPY", 500, Some(500)),
            ("KWD", 1500, Some(1500)),
            ("HUF", 17_550, Some(17_550)),
            ("ISK", 5, Some(500)),
            ("MGA", 500, Some(5)),
            ("MGA", 550, None),
            ("UGX", 500, None),
        ] {
            let money = Money { amount: own, currency: Currency::parse("currency", code).unwrap() };
            assert_eq!(to_stripe(money), stripes, "{code}");
            assert!(stripes.is_none_or(|amount| from_stripe(amount, &code.to_lowercase()) == Some(money)));
        }
        assert_eq!(from_stripe(550, "isk"), None);
    }
}
