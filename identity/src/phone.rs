//! Phone numbers: one value however a number is typed.

use std::str::FromStr;

use phonenumber::{Mode, country};
use plaza_domain::{Invalid, Language};
use plaza_infra::Zone;
use unicode_normalization::UnicodeNormalization;

const MAX_TYPED_BYTES: usize = 128;

/// The country of numbers that are typed without `+`.
#[derive(Clone, Copy, Debug)]
pub struct Region(country::Id);

impl Region {
    /// For a site that names none.
    pub fn zone(self) -> Zone {
        if self.0 == country::Id::CN { Zone::CHINA } else { Zone::default() }
    }

    pub fn language(self) -> Language {
        if ["CN", "HK", "MO", "TW"].contains(&self.0.as_ref()) { Language::Chinese } else { Language::English }
    }

    /// Its two capital letters.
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

/// A number in E.164.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phone(String);

impl Phone {
    /// The first call loads the world's numbering plans, which takes too long for an async thread.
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

    /// As [`Self::parse`], on this thread.
    pub fn read(typed: &str, region: Region) -> Option<Self> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        let typed: String = typed.nfkc().collect();
        // Letters would be read as a keypad's, and turn a typo into a stranger's number.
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

    /// Without its country's code.
    pub fn national(&self) -> String {
        phonenumber::parse(None, &self.0).map(|number| number.national().to_string()).unwrap_or_default()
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
