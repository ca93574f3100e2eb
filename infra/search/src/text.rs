//! Folds and tokenises text, so that these do not matter: case, width, accents, and simplified or traditional Chinese.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use compact_str::CompactString;
use ferrous_opencc::OpenCC;
use ferrous_opencc::config::BuiltinConfig;
use unicode_normalization::char::decompose_compatible;

const MAX_WORD_BYTES: usize = 64;
const HAN: Range<u32> = 0x3400..0xA000;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    /// A word, or one character of a script that is written without spaces.
    pub text: CompactString,
    pub is_word: bool,
    /// The token's first character, before folding.
    pub written: char,
    /// The token's range of bytes in the original text.
    pub range: Range<usize>,
}

pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|c| fold_char(c, &mut |c| folded.push(c)));
    folded
}

/// Splits a text into folded tokens. An apostrophe is dropped from its word, and any other punctuation ends the word.
pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens = Vec::<Token>::with_capacity(text.len().min(64) / 2);
    each_letter(text, |Letter { folded, written, at, begins_token }| {
        let range = at..at + written.len_utf8();
        match tokens.last_mut().filter(|_| !begins_token) {
            Some(word) => {
                word.text.extend((word.text.len() < MAX_WORD_BYTES).then_some(folded));
                word.range.end = range.end;
            }
            None => {
                let text = CompactString::from_iter([folded]);
                tokens.push(Token { text, is_word: !is_unspaced(folded), written, range });
            }
        }
    });
    tokens
}

/// A text's folded tokens as one string, with a space before each. It is much quicker to make and to search than a list
/// of tokens.
pub(super) struct Outline {
    folded: String,
    /// For each token, the offset of its space in `folded`, and its own offset in the original text.
    starts: Vec<(u32, u32)>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut folded = String::with_capacity(text.len() + text.len() / 3);
        let mut starts = Vec::with_capacity(text.len() / 3);
        each_letter(text, |letter| {
            if letter.begins_token {
                starts.push((folded.len() as u32, letter.at as u32));
                folded.push(' ');
            }
            folded.push(letter.folded);
        });
        Self { folded, starts }
    }

    /// Returns the offset in the original text at which these tokens first occur. The last may go on there.
    pub fn find(&self, tokens: &[String]) -> Option<usize> {
        let wanted = String::from_iter(tokens.iter().flat_map(|token| [" ", token]));
        let found = memchr::memmem::find(self.folded.as_bytes(), wanted.as_bytes())?;
        let index = self.starts.partition_point(|(start, _)| (*start as usize) < found);
        self.starts.get(index).map(|(_, original)| *original as usize)
    }
}

/// One folded letter or digit of a token.
struct Letter {
    folded: char,
    /// The character that it was folded from, and that character's offset.
    written: char,
    at: usize,
    begins_token: bool,
}

fn each_letter(text: &str, mut each: impl FnMut(Letter)) {
    let mut in_word = false;
    for (at, written) in text.char_indices() {
        match written {
            '\'' | '’' | '‘' | '`' | '´' | 'ʼ' | '＇' => {}
            '™' | '®' | '©' => in_word = false,
            _ => fold_char(written, &mut |folded| {
                // Chinese characters are letters, and looking that up would take most of the time.
                let is_letter = matches!(folded, '\u{4E00}'..='\u{9FFF}') || folded.is_alphanumeric();
                let is_of_word = is_letter && !is_unspaced(folded);
                let continues_word = std::mem::replace(&mut in_word, is_of_word) && is_of_word;
                if is_letter {
                    each(Letter { folded, written, at, begins_token: !continues_word });
                }
            }),
        }
    }
}

/// Whether a character's script is treated as having no spaces: Thai, Lao, Burmese, Khmer, kana, Chinese and Hangul.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c as u32, 0x0E00..0x0F00 | 0x1000..0x10A0 | 0x1780..0x1800 | 0x3005..0xA000 | 0xAC00..0xD7B0 | 0x20000..0x40000)
}

/// Folds one character without its context, so that a substring of a text folds to a substring of the folded text.
fn fold_char(c: char, emit: &mut impl FnMut(char)) {
    match c as u32 {
        0..0x80 => emit(c.to_ascii_lowercase()),
        0x4E00..0xA000 => emit(simplified(c)),
        0xAC00..0xD7B0 => emit(c),
        _ => decompose_compatible(c, |part| {
            part.to_lowercase().for_each(|part| match part as u32 {
                0xAD | 0x300..0x370 | 0x3099 | 0x309A | 0xFE00..0xFE10 => {}
                // The vowel marks of Hebrew and Arabic, and the stroke that stretches an Arabic word.
                0x591..=0x5BD | 0x5BF | 0x5C1 | 0x5C2 | 0x5C7 | 0x610..=0x61A | 0x640 | 0x64B..=0x65F | 0x670 => {}
                // Arabic and Persian letters that people type for each other, and the digits of both.
                0x629 => emit('ه'),
                0x649 | 0x6CC => emit('ي'),
                0x671 => emit('ا'),
                0x6A9 => emit('ك'),
                digit @ (0x660..=0x669 | 0x6F0..=0x6F9) => emit(char::from(b'0' + (digit & 0xF) as u8)),
                // Letters such as ß and ø, which have no accent to take off.
                0xC0..0x250 if part.is_alphabetic() => {
                    deunicode::deunicode_char(part).unwrap_or_default().chars().for_each(&mut *emit)
                }
                0x3C2 => emit('σ'),
                0x3400..0xA000 | 0x20000..0x40000 => emit(simplified(part)),
                _ => emit(part),
            })
        }),
    }
}

fn simplified(c: char) -> char {
    static KNOWN: LazyLock<Vec<AtomicU32>> = LazyLock::new(|| HAN.map(|_| AtomicU32::new(0)).collect());
    static CONVERTERS: LazyLock<Vec<OpenCC>> = LazyLock::new(|| {
        [BuiltinConfig::Hk2s, BuiltinConfig::Tw2s].into_iter().flat_map(OpenCC::from_config).collect()
    });

    let slot = (c as u32).checked_sub(HAN.start).and_then(|index| KNOWN.get(index as usize));
    if let Some(known) =
        slot.map(|slot| slot.load(Ordering::Relaxed)).filter(|known| *known != 0).and_then(char::from_u32)
    {
        return known;
    }
    // The converters run twice, since one region's simplified character can be another region's variant.
    let converted =
        CONVERTERS.iter().chain(&*CONVERTERS).fold(c.to_string(), |text, converter| converter.convert(&text));
    let simplified = converted.chars().next().unwrap_or(c);
    slot.inspect(|slot| slot.store(simplified.into(), Ordering::Relaxed));
    simplified
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_width_accents_and_script_do_not_matter() {
        assert_eq!(fold("CAFÉ Cafe\u{301} ＣＡＦＥ１ Straße Łódź Ærø ΟΔΌΣ"), "cafe cafe cafe1 strasse lodz aero οδοσ");
        assert_eq!(
            fold("朝陽體育館籃球 麵麪 裡裏 臺灣 什麼 餅乾 衞生"),
            fold("朝阳体育馆篮球 面面 里里 台湾 什么 饼干 卫生")
        );
        assert_eq!(fold("قَهْوَة أحمـــد ٢٤ کافی שָׁלוֹם"), fold("قهوه احمد 24 كافي שלום"));
        assert_ne!(fold("篮球"), fold("蓝球"));
    }

    #[test]
    fn a_word_counts_up_to_64_bytes() {
        assert_eq!(tokens(&"a".repeat(65))[0].text, "a".repeat(64));
    }

    #[test]
    fn a_token_knows_where_it_was_written() {
        let text = "Joe’s ＡＰＭ店(24號)";
        let found: Vec<_> =
            tokens(text).into_iter().map(|token| format!("{}={}", token.text, &text[token.range])).collect();
        assert_eq!(found, ["joes=Joe’s", "apm=ＡＰＭ", "店=店", "24=24", "号=號"]);
    }
}
