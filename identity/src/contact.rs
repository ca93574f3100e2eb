//! The ways to reach a person: a phone number or an email address.

use plaza_domain::Invalid;
use plaza_domain::account::ContactKind;
use unicode_normalization::UnicodeNormalization;

use crate::Phone;

/// The longest address that SMTP allows.
const MAX_EMAIL_BYTES: usize = 254;

/// An email address in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Email(String);

impl Email {
    /// Also reads an address with a name before it, and one that was typed on a Chinese keyboard.
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let text = String::from_iter(typed.trim().nfkc().take(4 * MAX_EMAIL_BYTES)).replace('。', ".").to_lowercase();
        let address = plaza_messaging::mail::address_in(text.trim_start_matches("mailto:"));
        let is_usual = |address: &String| {
            let domain = address.rsplit('@').next().unwrap_or_default();
            let has_top_level = domain.rsplit_once('.').is_some_and(|(_, top)| top.starts_with(char::is_alphabetic));
            has_top_level && address.len() <= MAX_EMAIL_BYTES && !address.contains(|c: char| c == '"' || c.is_control())
        };
        address.filter(is_usual).map(Self).ok_or_else(|| Invalid::new("email", "is not an email address"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contact {
    Phone(Phone),
    Email(Email),
}

impl Contact {
    pub fn kind(&self) -> ContactKind {
        match self {
            Self::Phone(_) => ContactKind::Phone,
            Self::Email(_) => ContactKind::Email,
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Phone(phone) => phone.as_str(),
            Self::Email(email) => email.as_str(),
        }
    }
}

/// Hides most of a stored phone number or email address. Enough is left for its owner to recognise it.
pub fn masked(contact: &str) -> String {
    match contact.rsplit_once('@') {
        Some((name, domain)) => format!("{}***@{domain}", String::from_iter(name.chars().take(1))),
        None => format!("***{}", contact.get(contact.len().saturating_sub(4)..).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_is_the_same_address_of_at_most_254_bytes() {
        for typed in [" Li@Example.COM ", "ｌｉ＠example。com", "mailto:li@example.com", "Li Wei <li@example.com>"]
        {
            assert_eq!(Email::parse(typed).unwrap().as_str(), "li@example.com", "{typed}");
        }
        for typed in [
            "",
            "li",
            "li@example",
            "li@10.0.0.1",
            "a@example.com, b@example.com",
            "li@example.com\r\nBcc: x@example.com",
        ] {
            assert!(Email::parse(typed).is_err(), "{typed}");
        }
        let of_length = |bytes: usize| format!("{}@{1}.{1}.{1}.example", "a".repeat(bytes - 191), "b".repeat(60));
        assert_eq!([254, 255].map(|bytes| Email::parse(&of_length(bytes)).is_ok()), [true, false]);
    }
}
