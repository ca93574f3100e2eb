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

/// Each state that an order can have for its buyer, with its English and its Chinese name.
pub const ORDER_STATES: &[(&str, &str, &str)] = &[
    ("to_pay", "To pay", "待付款"),
    ("paying", "Payment on its way", "付款处理中"),
    ("not_yet_valid", "Not valid yet", "未到可用时间"),
    ("ready", "Ready to use", "待使用"),
    ("lapsed", "Lapsed", "已过有效期"),
    ("refunding", "Being refunded", "退款中"),
    ("owed", "Money owed", "欠款未退"),
    ("disputed", "Disputed", "付款有争议"),
    ("redeemed", "Used", "已使用"),
    ("refunded", "Refunded", "已退款"),
    ("voided", "Voided", "已作废"),
    ("cancelled", "Cancelled", "已取消"),
    ("expired", "Expired", "已过期"),
    ("test", "Test order", "测试订单"),
];

impl Language {
    /// Returns the language of most of a text, because an English question may contain the Chinese name of a place.
    pub fn of(text: &str) -> Self {
        let characters = text.chars().filter(|c| ('\u{3400}'..='\u{9fff}').contains(c)).count();
        let words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).count();
        if characters > 0 && (words < 3 || characters > 3 * words) { Self::Chinese } else { Self::English }
    }

    /// Chooses between the two versions of a text.
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::Chinese { chinese } else { english }
    }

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
