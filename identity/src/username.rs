//! Usernames. Names that differ only in the case or width of their letters are the same.

use plaza_domain::Invalid;
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Username(String);

impl Username {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let name = typed.trim().nfkc().take(65).collect::<String>().to_lowercase();
        if !(2..=64).contains(&name.chars().count()) {
            return Err(Invalid::new("username", "must be 2 to 64 characters long"));
        }
        if !name.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c)) {
            return Err(Invalid::new("username", "may have only letters, digits and the signs . _ - @ +"));
        }
        Ok(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
