//! Cleaning up short text as people type it.
//!
//! Events hold the cleaned text as plain strings, so that a stricter rule in the future cannot make them unreadable.

use unicode_normalization::UnicodeNormalization;

use crate::Invalid;

/// One line of at most `max_chars`, in normal form C and with its white space tidied, or `None` if nothing is left.
pub fn optional_line(field: &str, typed: Option<&str>, max_chars: usize) -> Result<Option<String>, Invalid> {
    let words = typed.unwrap_or_default().split(is_blank);
    let line: String = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").nfc().collect();
    refuse_controls(field, line.chars())?;
    within(field, line, max_chars)
}

/// Like [`optional_line`], for a field that must not be empty.
pub fn line(field: &str, typed: &str, max_chars: usize) -> Result<String, Invalid> {
    optional_line(field, Some(typed), max_chars)?.ok_or_else(|| Invalid::new(field, "must not be empty"))
}

/// Like [`optional_line`], for text that keeps its line breaks.
pub fn optional_lines(field: &str, typed: Option<&str>, max_chars: usize) -> Result<Option<String>, Invalid> {
    let typed = typed.unwrap_or_default().replace("\r\n", "\n");
    let lines =
        typed.split(['\n', '\r']).map(|line| Ok(optional_line(field, Some(line), max_chars)?.unwrap_or_default()));
    let text = lines.collect::<Result<Vec<_>, Invalid>>()?.join("\n").trim().to_owned();
    within(field, text, max_chars)
}

/// Checks a longer text that someone composed. Only its line breaks are normalised. Returns `None` if it is blank.
pub fn optional_prose(field: &str, typed: Option<&str>, max_chars: usize) -> Result<Option<String>, Invalid> {
    let text = typed.unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
    refuse_controls(field, text.chars().filter(|c| !['\n', '\t'].contains(c)))?;
    Ok(within(field, text, max_chars)?.filter(|text| !text.chars().all(is_blank)))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || ['\u{200b}', '\u{2060}', '\u{feff}'].contains(&c)
}

fn refuse_controls(field: &str, mut text: impl Iterator<Item = char>) -> Result<(), Invalid> {
    let refusal =
        |control| Invalid::new(field, format!("must not contain the control character U+{:04X}", control as u32));
    text.find(|c| c.is_control()).map(refusal).map_or(Ok(()), Err)
}

fn within(field: &str, text: String, max_chars: usize) -> Result<Option<String>, Invalid> {
    if text.chars().count() > max_chars {
        return Err(Invalid::new(field, format!("must be at most {max_chars} characters long")));
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_of_every_kind_is_tidied() {
        assert_eq!(line("name", "\u{feff} 老街\u{3000}面馆\r\n\u{a0}No. 2\t", 20).unwrap(), "老街 面馆 No. 2");
    }

    #[test]
    fn line_breaks_of_every_kind_are_kept_as_one_kind() {
        assert_eq!(optional_lines("text", Some("\n a \r\n\r\nb\rc\n"), 7).unwrap().unwrap(), "a\n\nb\nc");
        assert!(optional_lines("text", Some("abc\ndef"), 6).is_err());
    }

    #[test]
    fn prose_keeps_its_spacing() {
        assert_eq!(optional_prose("body", Some("\u{3000}a  b\r\n\tc "), 9).unwrap().unwrap(), "\u{3000}a  b\n\tc ");
        assert_eq!(optional_prose("body", Some(" \n\u{200b}"), 9), Ok(None));
        assert!(optional_prose("body", Some("a\0"), 9).is_err());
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
