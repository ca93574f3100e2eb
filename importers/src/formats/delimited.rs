//! CSV, with any usual separator.

use std::io::{self, BufRead, Read};

use super::table::{Cells, HEADER_WITHIN, MAX_CELLS, Table, tidied};
use super::text::Text;
use super::{Columns, Each, MAX_RECORD_BYTES};
use crate::Location;

const SEPARATORS: [char; 6] = [',', ';', '\t', '|', '，', '；'];

/// The one under which some row has the most known names, or else the most cells.
pub(super) fn separator(start: &str, known_columns: impl Fn(&[String]) -> usize) -> char {
    let fit = |separator: &char| {
        let mut fits = Vec::new();
        // The start may end in the middle of a row.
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

/// Until `each` says no. It fails where a stray quote has swallowed rows.
pub(super) fn whole_rows(text: &Text, separator: char, mut each: impl FnMut(u64, Cells) -> bool) -> Result<(), String> {
    let mut width = 0;
    rows(text.reader()?, separator, |line, cells| {
        width = width.max(cells.len());
        // Two stray quotes make one cell of all that is between them.
        let has_rows = |cell: &String| {
            let mut between = cell.split('\n');
            let _ends = (between.next(), between.next_back());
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
    let mut lines = Lines { text, line: Vec::new(), number: 0 };
    while let Some((line, cells)) = lines.next_row(separator)?
        && each(line, cells)?
    {}
    Ok(())
}

/// Unlike a strict parser, it takes any line end, a separator of several bytes and spaces before a quote, and it
/// notices a quote that never closes.
struct Lines<R> {
    text: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    fn next_row(&mut self, separator: char) -> Result<Option<(u64, Cells)>, String> {
        let first = self.number + 1;
        let mut cells = Cells::new();
        let mut cell = String::new();
        let mut length = 0;
        let mut is_quoted = false;
        let mut is_blank = true;
        let mut has_escapes = false;
        while length < MAX_RECORD_BYTES
            && self.read_line().map_err(|error| format!("line {}: {error}", self.number + 1))?
        {
            let line = String::from_utf8_lossy(&self.line);
            let mut chars = line.chars().peekable();
            while let Some(c) = chars.next() {
                match c {
                    '"' if is_quoted && chars.next_if_eq(&'"').is_some() => cell.push(c),
                    '"' if is_quoted || is_blank => is_quoted = !is_quoted,
                    '\\' if is_quoted && is_escape(chars.clone(), separator, has_escapes) => {
                        has_escapes = true;
                        cell.extend(chars.next());
                    }
                    _ if c == separator && !is_quoted && cells.len() + 1 < MAX_CELLS => {
                        cells.push(tidied(&cell).to_owned());
                        cell.clear();
                        is_blank = true;
                        continue;
                    }
                    _ => cell.push(c),
                }
                is_blank &= c == ' ';
            }
            if !is_quoted {
                cells.push(tidied(&cell).to_owned());
                return Ok(Some((first, cells)));
            }
            cell.push('\n');
            length += line.len() + 1;
        }
        if is_quoted { Err(unclosed(first)) } else { Ok(None) }
    }

    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            let buffer = self.text.fill_buf()?;
            let length = buffer.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(buffer.len());
            let end = buffer.get(length).copied();
            let is_over = buffer.is_empty();
            (&mut self.text).take(length as u64).read_to_end(&mut self.line)?;
            if self.line.len() > MAX_RECORD_BYTES {
                return Err(io::Error::other("it is longer than 32 MiB"));
            }
            self.text.consume(usize::from(end.is_some()));
            if end == Some(b'\r') && self.text.fill_buf()?.first() == Some(&b'\n') {
                self.text.consume(1);
            }
            if end.is_some() || is_over {
                self.number += 1;
                return Ok(end.is_some() || !self.line.is_empty());
            }
        }
    }
}

/// Databases write a quote inside quotes as `\"`. A backslash may also be the last character of a cell.
fn is_escape(mut after: impl Iterator<Item = char>, separator: char, has_escapes: bool) -> bool {
    after.next() == Some('"')
        && match after.next() {
            _ if has_escapes => true,
            Some('"') => after.next().is_none_or(|next| next == separator),
            next => next.is_some_and(|next| next != separator),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Lines<&[u8]> {
        Lines { text: text.as_bytes(), line: Vec::new(), number: 0 }
    }

    #[test]
    fn a_row_has_32_mib() {
        let text = "a".repeat((32 << 20) + 1);

        assert!(lines(&text[1..]).read_line().unwrap());
        assert_eq!(lines(&text).read_line().unwrap_err().to_string(), "it is longer than 32 MiB");
    }

    #[test]
    fn a_row_has_16384_cells() {
        let (_, cells) = lines(&("a,".repeat(16_384) + "b")).next_row(',').unwrap().unwrap();

        assert_eq!((cells.len(), cells[16_383].as_str()), (16_384, "a,b"));
    }
}
