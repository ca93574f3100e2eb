//! Formatting prices, times and numbers for the visitor's language and the site's country.

use std::fmt::Display;

use chrono::Datelike;
use plaza_clock::{Zone, hours};
use plaza_domain::time::{Day, Time};
use plaza_domain::{Currency, Language, Money};

/// Prices in these currencies are mostly whole numbers, so their decimals are written only when needed.
const WHOLE_UNITS: [&str; 4] = ["CNY", "HKD", "MOP", "TWD"];

#[derive(Clone, Copy)]
pub(crate) struct Locale {
    pub language: Language,
    pub zone: Zone,
    pub currency: Option<Currency>,
    pub today: Day,
    now: Time,
    /// Whether the month is written before the day, and the clock has 12 hours.
    is_american: bool,
}

impl Locale {
    pub fn new(language: Language, country: &str, zone: Zone, now: Time) -> Self {
        let currency = Currency::of_country(country);
        let is_american = ["US", "CA", "PH"].contains(&country);
        Self { language, zone, currency, today: zone.local(now).date_naive(), now, is_american }
    }

    /// Returns the text in the visitor's language. Callers pass both versions, so that no translation can be forgotten.
    pub fn t<'a>(&self, english: &'a str, chinese: &'a str) -> &'a str {
        self.language.pick(english, chinese)
    }

    /// Formats a whole number with a singular or plural noun. The number replaces `#` in the text.
    pub fn count(&self, count: impl Display, one: &str, many: &str, chinese: &str) -> String {
        let number = self.number(count);
        self.t(if number == "1" { one } else { many }, chinese).replace('#', &number)
    }

    /// Formats a whole number with thousands separators.
    pub fn number(&self, number: impl Display) -> String {
        let text = number.to_string();
        text.strip_prefix('-').map_or_else(|| grouped(&text), |digits| format!("-{}", grouped(digits)))
    }

    /// Formats an amount that is given in minor units. A symbol that several currencies share, such as `$` or `¥`, is
    /// used only for the site's own currency.
    pub fn money(&self, amount: &i64, currency: &str) -> String {
        let decimal = self.typed_money(amount, currency);
        let (minus, decimal) = decimal.strip_prefix('-').map_or(("", &*decimal), |rest| ("-", rest));
        let (whole, fraction) = decimal.split_at(decimal.find('.').unwrap_or(decimal.len()));
        let fraction = match WHOLE_UNITS.contains(&currency) {
            true => fraction.trim_end_matches('0').trim_end_matches('.'),
            false => fraction,
        };
        let has_own_sign = |known: &Currency| self.currency == Some(*known) || ["EUR", "GBP"].contains(&currency);
        let sign = Currency::parse("currency", currency).ok().filter(has_own_sign).and_then(|known| known.symbol());
        format!("{minus}{}{}{fraction}", sign.unwrap_or_else(|| format!("{currency}\u{a0}")), grouped(whole))
    }

    pub fn price(&self, amount: &i64, currency: &str) -> String {
        if *amount == 0 { self.t("Free", "免费").into() } else { self.money(amount, currency) }
    }

    /// Formats an amount that is given in minor units as a plain decimal number, for a form field.
    pub fn typed_money(&self, amount: &i64, currency: &str) -> String {
        let money = Currency::parse("currency", currency).map(|currency| Money { amount: *amount, currency });
        money.map(|money| money.decimal()).unwrap_or_default()
    }

    pub fn is_zero(&self, amount: &i64) -> bool {
        *amount == 0
    }

    /// Formats hundredths of a percent as a percentage, without its sign.
    pub fn percent(&self, bps: &i32) -> String {
        format!("{}.{:02}", bps / 100, bps % 100).trim_end_matches('0').trim_end_matches('.').to_owned()
    }

    /// Returns how many decimals a currency has.
    pub fn decimals(&self, currency: &str) -> String {
        Currency::parse("currency", currency).map(|known| known.decimals().to_string()).unwrap_or_default()
    }

    /// Returns the currencies that a form offers. The chosen currency comes first, and then the site's own currency.
    pub fn currencies(&self, chosen: Option<Currency>) -> Vec<Currency> {
        let usual = ["CNY", "EUR", "GBP", "HKD", "JPY", "USD"].map(|code| Currency::parse("", code).ok());
        let first = chosen.into_iter().chain(self.currency.filter(|local| Some(*local) != chosen));
        first.chain(usual.into_iter().filter(|other| ![chosen, self.currency].contains(other)).flatten()).collect()
    }

    pub fn day(&self, day: &Day) -> String {
        let form = match (self.language, day.year() == self.today.year(), self.is_american) {
            (Language::Chinese, true, _) => "%-m月%-d日",
            (Language::Chinese, false, _) => "%Y年%-m月%-d日",
            (_, true, true) => "%b %-d",
            (_, false, true) => "%b %-d, %Y",
            (_, true, false) => "%-d %b",
            (_, false, false) => "%-d %b %Y",
        };
        day.format(form).to_string()
    }

    pub fn month(&self, day: &Day) -> String {
        day.format(self.t("%b %Y", "%Y年%-m月")).to_string()
    }

    pub fn time(&self, at: &Time) -> String {
        let local = self.zone.local(*at);
        let day = match (local.date_naive() - self.today).num_days() {
            -1 => self.t("Yesterday", "昨天").into(),
            0 => self.t("Today", "今天").into(),
            1 => self.t("Tomorrow", "明天").into(),
            _ => self.day(&local.date_naive()),
        };
        let clock = if self.is_american { self.t("%-I:%M %p", "%H:%M") } else { "%H:%M" };
        format!("{day}{}{}", self.t(", ", " "), local.format(clock))
    }

    pub fn ago(&self, at: &Time) -> String {
        match (self.now - *at).num_minutes() {
            ..1 => self.t("Just now", "刚刚").into(),
            minutes @ ..60 => self.count(minutes, "# minute ago", "# minutes ago", "#分钟前"),
            _ => self.time(at),
        }
    }

    /// Formats a time to the millisecond, for the pages that show the event log.
    pub fn instant(&self, at: &Time) -> String {
        let local = self.zone.local(*at);
        local.format(if local.date_naive() == self.today { "%T%.3f" } else { "%F %T%.3f" }).to_string()
    }

    /// Formats a time for a form field.
    pub fn typed_time(&self, at: &Option<Time>) -> String {
        at.map(|at| self.zone.local(at).format("%FT%H:%M").to_string()).unwrap_or_default()
    }

    pub fn duration(&self, secs: &u32) -> String {
        match *secs {
            secs if secs % 3600 == 0 => self.count(secs / 3600, "# hour", "# hours", "#小时"),
            secs if secs % 60 == 0 => self.count(secs / 60, "# minute", "# minutes", "#分钟"),
            secs => self.count(secs, "# second", "# seconds", "#秒"),
        }
    }

    pub fn distance(&self, metres: &f64) -> String {
        match *metres {
            ..995.0 => format!("{:.0}{}", (metres / 10.0).round() * 10.0, self.t(" m", "米")),
            _ => format!("{:.1}{}", metres / 1000.0, self.t(" km", "公里")),
        }
    }

    pub fn hours(&self, written: &str) -> String {
        if self.language == Language::Chinese { hours::in_chinese(written) } else { hours::in_english(written) }
    }
}

fn grouped(digits: &str) -> String {
    let comma = |index: usize| (index > 0 && (digits.len() - index).is_multiple_of(3)).then_some(',');
    digits.chars().enumerate().flat_map(|(index, digit)| comma(index).into_iter().chain([digit])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locale(language: &str, country: &str, zone: &str) -> Locale {
        Locale::new(language.parse().unwrap(), country, zone.parse().unwrap(), "2027-03-01T17:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_price_is_written_as_its_country_does() {
        let price = |country, amount, code| locale("en", country, "UTC").price(&amount, code);
        assert_eq!(
            [price("CN", 4200, "CNY"), price("CN", 990, "CNY"), price("CN", 100_000, "CNY")],
            ["¥42", "¥9.9", "¥1,000"]
        );
        assert_eq!(
            [price("GB", 300, "GBP"), price("US", -123_456, "USD"), price("GB", 0, "GBP")],
            ["£3.00", "-$1,234.56", "Free"]
        );
        assert_eq!([price("CN", 500, "JPY"), price("JP", 500, "JPY")], ["JPY\u{a0}500", "¥500"]);
    }

    #[test]
    fn a_rate_is_written_in_percent_without_needless_zeros() {
        let percent = |bps| locale("en", "CN", "UTC").percent(&bps);
        assert_eq!([0, 5, 250, 1000, 10_000].map(percent), ["0", "0.05", "2.5", "10", "100"]);
    }

    #[test]
    fn a_time_is_written_in_the_sites_zone_and_custom() {
        let times = |locale: Locale| {
            ["2027-03-02T11:30:00Z", "2026-12-31T16:05:00Z"].map(|at| locale.time(&at.parse().unwrap()))
        };
        assert_eq!(times(locale("zh", "CN", "Asia/Shanghai")), ["今天 19:30", "1月1日 00:05"]);
        assert_eq!(times(locale("en", "GB", "Europe/London")), ["Tomorrow, 11:30", "31 Dec 2026, 16:05"]);
        assert_eq!(times(locale("en", "US", "America/New_York")), ["Tomorrow, 6:30 AM", "Dec 31, 2026, 11:05 AM"]);
    }
}
