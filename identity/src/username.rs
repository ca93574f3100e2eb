//! Usernames. Names that differ only in the case or width of their letters are the same.
//!
//! A new name must also follow Unicode's rules for identifiers and look-alikes (UTS 39).

use plaza_domain::Invalid;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_security::{GeneralSecurityProfile, RestrictionLevel, RestrictionLevelDetection};

const SIGNS: &str = "._-@+";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Username(String);

impl Username {
    /// Parses a name in order to look it up. An account may have a name that [`Self::choose`] would refuse today.
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let name = typed.trim().nfkc().take(65).collect::<String>().to_lowercase();
        if !(2..=64).contains(&name.chars().count()) {
            return Err(Invalid::new("username", "must be 2 to 64 characters long"));
        }
        if !name.chars().all(|c| c.is_alphanumeric() || is_combining_mark(c) || SIGNS.contains(c)) {
            return Err(Invalid::new("username", "may have only letters, digits and the signs . _ - @ +"));
        }
        Ok(Self(name))
    }

    /// Parses the name of a new account.
    pub fn choose(typed: &str) -> Result<Self, Invalid> {
        let Self(name) = Self::parse(typed)?;
        let invalid = |reason: String| Err(Invalid::new("username", reason));
        // Lowering a capital such as `İ` can leave accents that normalising would move or join.
        if Self::parse(&name).ok().is_none_or(|Self(again)| again != name) {
            return invalid("must be typed in lower case, because of an accent on one of its capitals".to_owned());
        }
        let letters = name.replace(|c| SIGNS.contains(c), "");
        // The rules leave out rare Chinese characters, but people have them in their names.
        let common = letters.replace(is_chinese_character, "一");
        if let Some(rare) = common.chars().find(|c| !c.identifier_allowed()) {
            return invalid(format!("must not contain the invisible or unusual character U+{:04X}", u32::from(rare)));
        }
        let characters = Vec::from_iter(letters.nfd());
        let is_hidden_mark = |pair: &[char]| pair[0] == pair[1] && is_combining_mark(pair[0]);
        if letters.starts_with(is_combining_mark) || characters.windows(2).any(is_hidden_mark) {
            return invalid("must not begin with an accent, or have the same accent twice".to_owned());
        }
        if !common.as_str().check_restriction_level(RestrictionLevel::ModeratelyRestrictive) {
            return invalid("must not mix scripts that can be confused, such as Latin and Cyrillic".to_owned());
        }
        Ok(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Returns a text that is the same for all names that look alike, such as `paypal`, `paypa1` and `раураӏ`.
pub fn skeleton(name: &str) -> String {
    String::from_iter(unicode_security::skeleton(name)).to_lowercase()
}

fn is_chinese_character(c: char) -> bool {
    c.is_alphabetic() && matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_may_be_in_any_script_but_hides_nothing() {
        for name in ["नमस्ते", "தமிழ்", "น้ำใจ", "李龘_88", "𠮷田さん", "Андрей", "josé.m+1@x.example", "wang王"]
        {
            assert_eq!(Username::choose(name).unwrap(), Username::parse(name).unwrap());
        }
        for name in
            ["anna\u{3164}", "an\u{34f}na", "anna\u{fe0f}", "\u{301}anna", "jose\u{301}\u{301}", "аnna", "J\u{30c}an"]
        {
            assert_eq!(Username::choose(name).unwrap_err().field, "username", "{name}");
            assert!(Username::parse(name).is_ok(), "an account that has this name can still sign in");
        }
    }
}
