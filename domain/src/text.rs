//! Short text, as people type it.
//!
//! Events hold the cleaned text as plain strings, so that a stricter rule tomorrow cannot make them unreadable.

use unicode_normalization::UnicodeNormalization;

use crate::Invalid;

/// One line of at most `max_chars`, in normal form C and with its white space tidied, or `None` if nothing is left.
pub fn optional_line(field: &str, typed: Option<&str>, max_chars: usize) -> Result<Option<String>, Invalid> {
    let words = typed
        .unwrap_or_default()
        .split(|c: char| c.is_whitespace() || ['\u{200b}', '\u{2060}', '\u{feff}'].contains(&c));
    let line: String = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").nfc().collect();
    if let Some(control) = line.chars().find(|c| c.is_control()) {
        return Err(Invalid::new(field, format!("must not contain the control character U+{:04X}", control as u32)));
    }
    if line.chars().count() > max_chars {
        return Err(Invalid::new(field, format!("must be at most {max_chars} characters long")));
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

/// Like [`optional_line`], for a field that must say something.
pub fn line(field: &str, typed: &str, max_chars: usize) -> Result<String, Invalid> {
    optional_line(field, Some(typed), max_chars)?.ok_or_else(|| Invalid::new(field, "must not be empty"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_of_every_kind_is_tidied() {
        assert_eq!(line("name", "\u{feff} 老街\u{3000}面馆\r\n\u{a0}No. 2\t", 20).unwrap(), "老街 面馆 No. 2");
    }

    #[test]
    fn an_accent_is_the_same_whether_composed_or_not() {
        assert_eq!(line("name", "Cafe\u{301}", 4).unwrap(), "Caf\u{e9}");
    }

    #[test]
    fn length_counts_characters_and_controls_are_named() {
        assert!(line("name", "面馆", 2).is_ok());
        assert_eq!(line("name", "老面馆", 2).unwrap_err().reason, "must be at most 2 characters long");
        assert_eq!(line("name", "a\0b", 9).unwrap_err().reason, "must not contain the control character U+0000");
        assert_eq!(line("name", " \u{200b}", 9).unwrap_err().reason, "must not be empty");
    }
}
