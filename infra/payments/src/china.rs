//! The conventions that WeChat Pay and Alipay share: yuan, Beijing time, and short trade numbers.

use chrono::{DateTime, Days, FixedOffset};
use plaza_domain::time::Time;
use plaza_domain::{Currency, Money, PaymentId};
use uuid::Uuid;

pub const BEIJING: FixedOffset = FixedOffset::east_opt(8 * 3600).expect("eight hours are less than a day");

/// WeChat Pay keeps its bills for three months, and Alipay for longer.
pub const BILLS_KEPT_FOR: Days = Days::new(88);

pub fn in_beijing(at: Time) -> DateTime<FixedOffset> {
    at.with_timezone(&BEIJING)
}

pub fn fen(amount: i64) -> Money {
    Money { amount, currency: Currency::CNY }
}

/// Reads an amount in yuan, such as `-0.60` or `1.20000`, as fen. Returns `None` unless it is a whole number of fen.
pub fn parse_yuan(text: &str) -> Option<i64> {
    let text = text.trim();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let is_exact = is_number && (1..=12).contains(&whole.len()) && fraction.len() <= 2;
    is_exact.then(|| format!("{whole}{fraction:0<2}").parse::<i64>().ok())?.map(|fen| sign * fen)
}

/// Returns a provider's own number for a payment, as it can be stored and shown.
pub(crate) fn transaction(cell: &str) -> String {
    cell.chars().filter(|letter| !letter.is_control()).take(64).collect()
}

/// Writes the id of a payment, a refund or a split in the 32 characters that the providers allow.
pub fn number(id: impl Into<Uuid>) -> String {
    id.into().simple().to_string()
}

/// Returns the payment that a trade number names, or `None` if Plaza cannot have made that number.
pub fn payment_of(number: &str) -> Option<PaymentId> {
    let id = Uuid::try_parse(number).ok().filter(|id| number.len() == 32 && id.get_version_num() == 7);
    id.filter(|id| id.get_variant() == uuid::Variant::RFC4122).map(PaymentId)
}

/// Returns the text with which a site marks its trades, so that it can tell them from those of another site in a bill.
pub fn site_mark(site: Uuid) -> String {
    format!("plaza{}", site.simple())
}

pub fn is_mark_of_other_site(mark: &str, site: Uuid) -> bool {
    mark.strip_prefix("plaza").and_then(|id| Uuid::try_parse(id).ok()).is_some_and(|id| id != site)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yuan_are_read_exactly_or_not_at_all() {
        for (text, amount) in [("0.01", 1), ("19.9", 1990), ("88", 8800), ("-0.60", -60), (" 1.20000\t", 120)] {
            assert_eq!(parse_yuan(text), Some(amount), "{text}");
        }
        for text in ["", "-", ".5", "0.001", "1e3", "+1", "1,000.00", "1.-1", "9999999999999"] {
            assert_eq!(parse_yuan(text), None, "{text}");
        }
    }
}
