//! The languages that Plaza speaks.

use crate::Invalid;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(ascii_case_insensitive)]
pub enum Language {
    #[strum(serialize = "zh")]
    Chinese,
    #[strum(serialize = "en")]
    English,
}

impl Language {
    /// Parses a language tag such as `zh-CN` or `en_GB`.
    pub fn parse(field: &str, typed: &str) -> Result<Self, Invalid> {
        let primary = typed.trim().split(['-', '_']).next().unwrap_or_default();
        primary.parse().map_err(|_| Invalid::new(field, "must be zh or en"))
    }

    /// Returns the supported language that an `Accept-Language` header prefers.
    pub fn accepted(header: &str) -> Option<Self> {
        let offers = header.split(',').filter_map(|offer| {
            let (tag, weight) = offer.split_once(';').unwrap_or((offer, "q=1"));
            let weight: f32 = weight.split_once('=')?.1.trim().parse().ok().filter(|weight| *weight > 0.0)?;
            Some((weight, Self::parse("", tag).ok()?))
        });
        offers.reduce(|best, offer| if offer.0 > best.0 { offer } else { best }).map(|(_, language)| language)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heaviest_known_language_wins_and_the_first_among_equals() {
        for (header, expected) in [
            ("zh-CN,zh;q=0.9,en;q=0.8", Some(Language::Chinese)),
            ("fr, zh;q=0.5, EN-gb ; q=0.7", Some(Language::English)),
            ("en, zh", Some(Language::English)),
            ("en;q=0, de, *", None),
            ("", None),
        ] {
            assert_eq!(Language::accepted(header), expected, "{header}");
        }
    }
}
