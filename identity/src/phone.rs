//! Phone numbers. Every way of typing a number gives the same value.

use std::str::FromStr;

use phonenumber::{Mode, country};
use plaza_clock::Zone;
use plaza_domain::{Invalid, Language};
use unicode_normalization::UnicodeNormalization;

const MAX_TYPED_BYTES: usize = 128;

/// The country of numbers that are typed without `+`.
#[derive(Clone, Copy, Debug)]
pub struct Region(country::Id);

impl Region {
    /// Returns the default time zone for a site in this region.
    pub fn zone(self) -> Zone {
        if self.0 == country::Id::CN { Zone::CHINA } else { Zone::default() }
    }

    pub fn language(self) -> Language {
        if ["CN", "HK", "MO", "TW"].contains(&self.0.as_ref()) { Language::Chinese } else { Language::English }
    }

    /// Returns the country's two-letter code in upper case.
    pub fn code(&self) -> &str {
        self.0.as_ref()
    }

    pub fn currency(self) -> Option<plaza_domain::Currency> {
        plaza_domain::Currency::of_country(self.0.as_ref())
    }
}

impl FromStr for Region {
    type Err = &'static str;

    fn from_str(code: &str) -> Result<Self, Self::Err> {
        let code = code.trim().to_ascii_uppercase().replace("UK", "GB");
        code.parse().map(Self).map_err(|_| "must be a two-letter country code, such as CN, GB or US")
    }
}

/// The countries whose numbers are sent sign-in codes. `None` stands for all.
#[derive(Clone, Debug)]
pub struct Regions(Option<Vec<Region>>);

impl Regions {
    pub const ALL: Self = Self(None);

    pub fn only(region: Region) -> Self {
        Self(Some(vec![region]))
    }

    pub(crate) fn require(&self, phone: &Phone) -> Result<(), Invalid> {
        let Some(regions) = &self.0 else { return Ok(()) };
        if regions.iter().any(|region| phone.is_in(*region)) {
            return Ok(());
        }
        let served = Vec::from_iter(regions.iter().map(Region::code)).join(", ");
        Err(Invalid::new("phone", format!("cannot be sent a code: this site sends codes only to numbers in {served}")))
    }
}

impl FromStr for Regions {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        if ["*", "all"].iter().any(|all| typed.trim().eq_ignore_ascii_case(all)) {
            return Ok(Self::ALL);
        }
        let codes = typed.split([',', '，', ';', ' ']).filter(|code| !code.is_empty());
        let regions = codes.map(str::parse).collect::<Result<Vec<Region>, _>>().ok().filter(|all| !all.is_empty());
        regions.map(|regions| Self(Some(regions))).ok_or("must be country codes such as CN,HK,GB, or all")
    }
}

/// A phone number in E.164 format, such as `+8613800138000`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phone(String);

impl Phone {
    /// Parses a number on a blocking thread. The first call loads the world's numbering plans, which takes too long for
    /// an async thread.
    pub async fn parse(typed: String, region: Region) -> Result<Self, Invalid> {
        let parsed = tokio::task::spawn_blocking(move || Self::read(&typed, region)).await.ok().flatten();
        parsed.ok_or_else(|| {
            let region = region.0.as_ref();
            Invalid::new(
                "phone",
                format!("is not a phone number; one from outside {region} starts with + and its country code"),
            )
        })
    }

    /// Like [`Self::parse`], but runs on the current thread.
    pub fn read(typed: &str, region: Region) -> Option<Self> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        let typed: String = typed.nfkc().collect();
        // Letters are refused. The parser would read them as keypad digits, and turn a typo into a stranger's number.
        let typed = typed.trim().trim_start_matches("tel:");
        if typed.chars().any(|c| c.is_alphanumeric() && !c.is_ascii_digit()) {
            return None;
        }
        let dialled: String = typed.chars().filter(|c| c.is_ascii_digit() || *c == '+').collect();
        let valid = |region, number: &str| phonenumber::parse(region, number).ok().filter(phonenumber::is_valid);
        let number = match dialled.strip_prefix('+') {
            Some(_) => valid(None, &dialled),
            None => {
                valid(Some(region.0), &dialled).or_else(|| valid(None, &format!("+{}", dialled.strip_prefix("00")?)))
            }
        }?;
        Some(Self(number.format().mode(Mode::E164).to_string()))
    }

    /// Wraps a number that was stored, and so has been parsed before.
    pub fn stored(number: &str) -> Self {
        Self(number.to_owned())
    }

    /// Returns the number without its country's calling code.
    pub fn national(&self) -> String {
        phonenumber::parse(None, &self.0).map(|number| number.national().to_string()).unwrap_or_default()
    }

    /// Returns the calling code of the number's country, such as 86.
    pub fn calling_code(&self) -> u16 {
        phonenumber::parse(None, &self.0).map_or(0, |number| number.country().code())
    }

    /// Whether the number belongs to a region. A small territory counts as part of the country whose calling code it
    /// shares. The codes 1 and 7 are an exception: the countries that share them have very different SMS prices, so
    /// each must be listed by itself.
    fn is_in(&self, region: Region) -> bool {
        let Ok(number) = phonenumber::parse(None, &self.0) else { return false };
        let code = number.country().code();
        let shares_code =
            phonenumber::metadata::DATABASE.by_id(region.code()).is_some_and(|it| it.country_code() == code);
        number.country().id() == Some(region.0) || (shares_code && ![1, 7].contains(&code))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(typed: &str, region: &str) -> Option<String> {
        Phone::read(typed, region.parse().unwrap()).map(|phone| phone.0)
    }

    #[test]
    fn every_spelling_of_a_number_is_the_same_number() {
        for typed in [
            "13800138000",
            "138 0013 8000",
            "138-0013-8000",
            "+86 138 0013 8000",
            "(+86) 13800138000",
            "008613800138000",
            "8613800138000",
            "＋８６１３８００１３８０００",
            "\u{202d}138\u{a0}0013\u{2011}8000\u{202c}",
            "tel:+86-138-0013-8000",
        ] {
            assert_eq!(read(typed, "cn").as_deref(), Some("+8613800138000"), "{typed}");
        }
        for (typed, region) in [
            ("07400 123456", "UK"),
            ("+44 (0)7400 123456", "CN"),
            ("0044 7400 123456", "CN"),
            ("0044 7400 123456", "US"),
        ] {
            assert_eq!(read(typed, region).as_deref(), Some("+447400123456"), "{typed}");
        }
    }

    #[test]
    fn a_number_is_served_only_in_the_named_regions() {
        let is_served =
            |regions: &str, number: &str| regions.parse::<Regions>().unwrap().require(&Phone(number.into())).is_ok();

        assert!(
            is_served("cn, uk", "+447911123456")
                && is_served("ALL", "+447911123456")
                && is_served("US", "+12025550123")
        );
        assert!(!is_served("CN", "+447911123456") && !is_served("US", "+18762101234"));
        assert!("CN,China".parse::<Regions>().is_err() && ",".parse::<Regions>().is_err());
    }

    #[test]
    fn what_is_not_a_number_is_refused() {
        for typed in ["", "+", "12345", "1380013800O", "138001380001234567890123", "+86 138 0013 8000 ext 2", "++"] {
            assert_eq!(read(typed, "CN"), None, "{typed}");
        }
    }

    #[test]
    fn a_number_is_typed_in_128_bytes() {
        let is_read = |bytes: usize| Phone::read(&format!("{:bytes$}", "13800138000"), "CN".parse().unwrap()).is_some();

        assert_eq!([128, 129].map(is_read), [true, false]);
    }
}
