//! Reading CSV files with any of the common separators.

use std::io::{self, BufRead};

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::table::{Cells, HEADER_WITHIN, MAX_CELLS, SEPARATORS, Table, tidied};
use super::text::Text;
use super::{Columns, Each, MAX_RECORD_BYTES};
use crate::Location;

/// The parser needs a separator of one byte, but `，` has three bytes. So every separator is replaced by this byte
/// before parsing. The byte never occurs in UTF-8.
const SEPARATOR_BYTE: u8 = 0xFF;

/// Guesses the separator from the start of a file. The best separator is the one that yields the most known column
/// names in a single row. In a tie, the separator that splits the most rows into several cells wins.
pub(super) fn separator(start: &str, known_columns: impl Fn(&[String]) -> usize) -> char {
    let fit = |separator: &char| {
        let mut fits = Vec::new();
        // Errors are ignored, because `start` may end in the middle of a row.
        let _ = rows(start.as_bytes(), *separator, |_, cells| {
            fits.push((if cells.len() > 1 { known_columns(&cells) } else { 0 }, cells.len()));
            Ok(fits.len() < HEADER_WITHIN)
        });
        let known = fits.iter().map(|(known, _)| *known).max().unwrap_or(0);
        (known, fits.iter().filter(|(_, cells)| *cells > 1).count())
    };
    SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(',')
}

pub(super) fn read(text: &Text, separator: char, columns: &mut Columns, each: Each<'_>) -> Result<(), String> {
    let mut table = Table::new(columns, each, true);
    whole_rows(text, separator, |line, cells| {
        table.push(Location { line, ..Location::default() }, cells);
        !table.is_stopped
    })?;
    table.finish();
    Ok(())
}

/// Passes each row to `each`, until `each` returns false. Fails if a stray quote has joined several rows into one.
pub(super) fn whole_rows(text: &Text, separator: char, mut each: impl FnMut(u64, Cells) -> bool) -> Result<(), String> {
    let mut width = 0;
    rows(text.reader()?, separator, |line, cells| {
        width = width.max(cells.len());
        // Two stray quotes turn all the text between them into one cell. Such a cell is recognised by its inner lines,
        // which each have as many separators as a full row.
        let has_rows = |cell: &String| {
            let mut between = cell.split('\n');
            between.next();
            between.next_back();
            let is_row = |line: &str| line.matches(separator).count() + 1 == width;
            between.clone().all(is_row) && between.count() > usize::from(cells.len() == width)
        };
        if width > 2 && cells.iter().any(has_rows) { Err(unclosed(line)) } else { Ok(each(line, cells)) }
    })
}

fn unclosed(line: u64) -> String {
    format!("a quote on line {line} is not closed, so that the rows after it would be lost")
}

fn rows(
    text: impl BufRead,
    separator: char,
    mut each: impl FnMut(u64, Cells) -> Result<bool, String>,
) -> Result<(), String> {
    let mut rows = Rows::new(text, separator);
    while let Some((line, cells)) = rows.next()?
        && each(line, cells)?
    {}
    Ok(())
}

/// Feeds a text to the CSV parser one line at a time, so that rows have line numbers and a size limit, and a quote
/// that never closes is noticed.
struct Rows<R> {
    text: R,
    separator: char,
    line_number: u64,
    /// The parser for rows that escape a quote by doubling it (`""`).
    plain: Reader,
    /// The parser for rows that escape a quote with a backslash (`\"`).
    escaping: Reader,
}

impl<R: BufRead> Rows<R> {
    fn new(text: R, separator: char) -> Self {
        let parser = |escape| ReaderBuilder::new().delimiter(SEPARATOR_BYTE).escape(escape).build();
        Self { text, separator, line_number: 0, plain: parser(None), escaping: parser(Some(b'\\')) }
    }

    /// Returns the next row, and the number of its first line.
    fn next(&mut self) -> Result<Option<(u64, Cells)>, String> {
        let Some(mut line) = self.read_line()? else { return Ok(None) };
        let first = self.line_number;
        if line.trim_matches(' ').is_empty() {
            // A blank line is returned as a row. The parser would skip it, and then the caller could not limit the
            // number of lines that are read.
            return Ok(Some((first, vec![String::new()])));
        }
        let mut is_escaping = has_escapes(&line, self.separator);
        let mut cells = Cells::new();
        let mut cell = Vec::new();
        let mut row_bytes = 0;
        loop {
            row_bytes += line.len() + 1;
            let pieces = line.splitn(MAX_CELLS - cells.len().min(MAX_CELLS - 1), self.separator);
            let mut bytes = Vec::from_iter(pieces.map(str::as_bytes)).join(&SEPARATOR_BYTE);
            bytes.push(b'\n');
            let mut input = &bytes[..];
            let mut output = vec![0; bytes.len()];
            let parser = if is_escaping { &mut self.escaping } else { &mut self.plain };
            while !input.is_empty() {
                if cell.is_empty() {
                    // People type a space after the separator, which would hide the cell's opening quote.
                    input = &input[input.iter().take_while(|byte| **byte == b' ').count()..];
                }
                let (result, read, written) = parser.read_field(input, &mut output);
                input = &input[read..];
                cell.extend(&output[..written]);
                if let ReadFieldResult::Field { record_end } = result {
                    cells.push(cell_text(&std::mem::take(&mut cell), self.separator));
                    if record_end {
                        return Ok(Some((first, cells)));
                    }
                }
            }
            // The line has ended inside quotes.
            let next = self.read_line()?;
            let goes_on = |next: &String| row_bytes < MAX_RECORD_BYTES && !opens_a_cell(next, self.separator);
            line = next.filter(goes_on).ok_or_else(|| unclosed(first))?;
            if !is_escaping && has_escapes(&line, self.separator) {
                // The other parser takes over in the middle of the cell, so one quote is closed and another opened.
                self.plain.read_field(b"\"\n", &mut [0]);
                self.escaping.read_field(b"\"", &mut [0]);
                is_escaping = true;
            }
        }
    }

    /// Reads a line that ends in `\n`, `\r\n` or `\r`, and returns it without that ending.
    fn read_line(&mut self) -> Result<Option<String>, String> {
        self.line_number += 1;
        let line = read_line(&mut self.text).map_err(|error| format!("line {}: {error}", self.line_number))?;
        Ok(line.map(|line| String::from_utf8_lossy(&line).into_owned()))
    }
}

fn read_line(text: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        let buffer = text.fill_buf()?;
        if buffer.is_empty() {
            return Ok(Some(line).filter(|line| !line.is_empty()));
        }
        let length = buffer.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(buffer.len());
        let end = buffer.get(length).copied();
        line.extend(&buffer[..length]);
        if line.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other("it is longer than 32 MiB"));
        }
        text.consume(length + usize::from(end.is_some()));
        if end == Some(b'\r') && text.fill_buf()?.first() == Some(&b'\n') {
            text.consume(1);
        }
        if end.is_some() {
            return Ok(Some(line));
        }
    }
}

/// Returns a cell's text. Separators inside a quoted cell are changed back from [`SEPARATOR_BYTE`].
fn cell_text(cell: &[u8], separator: char) -> String {
    let pieces = Vec::from_iter(cell.split(|byte| *byte == SEPARATOR_BYTE).map(String::from_utf8_lossy));
    tidied(&pieces.join(separator.encode_utf8(&mut [0; 4])))
}

/// Whether a line escapes quotes as `\"`, as database exports do. Not every `\"` is an escape: the backslash may be the
/// last character of a quoted cell, or stand before a doubled quote.
fn has_escapes(line: &str, separator: char) -> bool {
    let ends_cell = |rest: &str| rest.is_empty() || rest.starts_with(separator);
    line.split("\\\"").skip(1).any(|after| after.strip_prefix('"').map_or(!ends_cell(after), ends_cell))
}

/// Whether the first quote of a line is followed by more text. Inside a quoted cell, such a quote cannot be the closing
/// one. It opens a cell of a later row, so the earlier quote was never closed.
fn opens_a_cell(line: &str, separator: char) -> bool {
    let line = line.replace("\\\"", "").replace("\"\"", "");
    let after = line.split_once('"').map_or("", |(_, after)| after.trim_start_matches(' '));
    !after.is_empty() && !after.starts_with(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, separator: char) -> Result<Vec<(u64, Cells)>, String> {
        let mut rows = Rows::new(text.as_bytes(), separator);
        std::iter::from_fn(|| rows.next().transpose()).collect()
    }

    #[test]
    fn quotes_keep_separators_and_line_ends_in_a_cell() {
        for (text, separator, cells) in [
            ("a， \"b， c\"，\n", '，', ["a", "b， c", ""]),
            ("\"a\r\n\r\n  b\",  \"c\"\"\" ,d", ',', ["a\n\n  b", "c\"", "d"]),
            (r#""a \"b\"","c\\",d"#, ',', ["a \"b\"", "c\\", "d"]),
            ("a,\"b\nc \\\"d\\\" e\nf\",g", ',', ["a", "b\nc \"d\" e\nf", "g"]),
            (r#""C:\dir\","{""a"":""\""b""}",5" nail"#, ',', ["C:\\dir\\", r#"{"a":"\"b"}"#, "5\" nail"]),
        ] {
            assert_eq!(read(text, separator), Ok(vec![(1, cells.map(String::from).into())]), "{text}");
        }
    }

    #[test]
    fn each_row_has_its_own_way_of_escaping_a_quote() {
        let rows = read("\"a\n\\\"b\\\" c\",d\ne,\"f\\\"\n", ',').unwrap().into_iter().map(|(_, cells)| cells);

        assert_eq!(Vec::from_iter(rows), [["a\n\"b\" c", "d"], ["e", "f\\"]]);
    }

    #[test]
    fn a_row_has_the_number_of_its_first_line() {
        let lines = read("a\r\n\r\n \n\"b\nc\"\rd", ',').unwrap().into_iter().map(|(line, _)| line);

        assert_eq!(Vec::from_iter(lines), [1, 2, 3, 4, 6]);
        assert_eq!(read("a\n\"b\nc\n", ','), Err(unclosed(2)));
        assert_eq!(read("a,1\n\"b,2\nc,3\n\"d\",4\n", ','), Err(unclosed(2)));
    }

    #[test]
    fn a_row_has_32_mib() {
        let text = vec![b'a'; (32 << 20) + 1];

        assert!(read_line(&mut &text[1..]).unwrap().is_some());
        assert_eq!(read_line(&mut &text[..]).unwrap_err().to_string(), "it is longer than 32 MiB");
    }

    #[test]
    fn a_row_has_16384_cells() {
        let (_, cells) = read(&("a,".repeat(16_384) + "b"), ',').unwrap().remove(0);

        assert_eq!((cells.len(), cells[16_383].as_str()), (16_384, "a,b"));
    }
}
