//! Reads any file of places as a sequence of records. The format is detected from the file's content, not from its
//! name.

mod delimited;
mod json;
mod object;
mod overpass;
mod table;
mod text;
mod workbook;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Arc;

use plaza_domain::Point;

pub(super) use table::HEADER_WITHIN;
pub(super) use text::Assumed;
pub use text::Decoding;

use self::overpass::Outlines;
use self::text::Text;
use super::columns::{ANY_ADDRESS, Field, Mapping, Meaning, is_same};
use super::{ImportOptions, Location};

const MAX_RECORD_BYTES: usize = 32 << 20;
/// The most column names whose meaning is cached. The meaning of any further name is worked out each time.
const REMEMBERED_COLUMNS: usize = 20_000;

#[derive(Debug)]
pub(super) struct Column {
    pub name: String,
    pub meaning: Meaning,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub at: Location,
    /// The values that are not empty and whose column has a known meaning.
    pub values: Vec<(Arc<Column>, String)>,
    /// The columns with a known meaning whose value cannot be used in this record, such as an object for a phone.
    pub passed_over: Vec<Arc<Column>>,
    /// The centre of the record's geometry.
    pub shape: Option<Result<Point, String>>,
    /// Why the record cannot be a place, whatever its values are.
    pub fault: Option<String>,
}

/// Receives each record. Reading ends, without an error, when this function returns false.
type Each<'a> = &'a mut dyn FnMut(Record) -> bool;

/// The columns or properties that have been seen so far.
pub(super) struct Columns {
    mapping: Mapping,
    known: HashMap<String, (usize, Arc<Column>)>,
}

impl Columns {
    fn named(&mut self, name: &str) -> Arc<Column> {
        if let Some((_, column)) = self.known.get(name) {
            return column.clone();
        }
        let column = Arc::new(Column { name: name.trim().to_owned(), meaning: self.mapping.meaning(name) });
        if self.known.len() < REMEMBERED_COLUMNS && !column.name.is_empty() && name.len() < 256 {
            self.known.insert(name.to_owned(), (self.known.len(), column.clone()));
        }
        column
    }

    /// Stops reading a column such as `url` as the website, if another column is named as the website.
    pub fn prefer_own_website(&mut self) {
        let is_website =
            |column: &Column| matches!(column.meaning, Meaning::Field { field: Field::Website, rank: 1.., .. });
        let is_vague = |column: &Column| ANY_ADDRESS.iter().any(|name| is_same(name, &column.name));
        if self.known.values().any(|(_, column)| is_website(column) && !is_vague(column)) {
            for (_, column) in self.known.values_mut().filter(|(_, column)| is_website(column) && is_vague(column)) {
                *column = Arc::new(Column { name: column.name.clone(), meaning: Meaning::Unknown });
            }
        }
    }

    /// Returns all columns, in the order in which they first appeared.
    pub fn all(&self) -> Vec<Arc<Column>> {
        let mut all: Vec<_> = self.known.values().cloned().collect();
        all.sort_by_key(|(order, _)| *order);
        all.into_iter().map(|(_, column)| column).collect()
    }
}

enum Format {
    Workbook { file: File, sheet: Option<String> },
    Delimited(Text, char),
    Json(json::Json, Outlines),
}

pub(super) struct Source {
    format: Format,
    pub columns: Columns,
    pub notes: Vec<String>,
    pub assumed_encoding: Option<Assumed>,
}

impl Source {
    pub fn open(mut file: File, options: &ImportOptions) -> Result<Self, String> {
        let mut start = Vec::new();
        let mut assumed_encoding = None;
        file.rewind().and_then(|()| (&file).take(8).read_to_end(&mut start)).map_err(|error| error.to_string())?;
        let format = match start[..] {
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                Format::Workbook { file, sheet: options.sheet.clone() }
            }
            [0x1F, 0x8B, ..] => return Err("it is compressed with gzip; unpack it first".to_owned()),
            _ => {
                let text = Text::open(file, &options.decoding)?;
                assumed_encoding = text.assumed;
                let start = text.start()?;
                match start.trim_start_matches(json::is_space).split_at_checked(1) {
                    _ if start.trim().is_empty() => return Err("it is empty".to_owned()),
                    Some(("<", _)) => return Err("it is XML or HTML; save it as CSV, xlsx or JSON".to_owned()),
                    Some(("{" | "[", rest)) if rest.trim_start().starts_with(['{', '[', '"', '\'', ']', '}']) => {
                        let json = json::Json::open(text)?;
                        let outlines = Outlines::of(&json, options.mapping.columns().next().is_some())?;
                        Format::Json(json, outlines)
                    }
                    _ => Format::Delimited(
                        text,
                        delimited::separator(&start, |cells| table::known_columns(cells, &options.mapping)),
                    ),
                }
            }
        };
        let columns = Columns { mapping: options.mapping.clone(), known: HashMap::new() };
        Ok(Self { format, columns, notes: Vec::new(), assumed_encoding })
    }

    pub fn read(&mut self, each: Each<'_>) -> Result<(), String> {
        let columns = &mut self.columns;
        match &self.format {
            Format::Workbook { file, sheet } => workbook::read(file, sheet.as_deref(), columns, &mut self.notes, each),
            Format::Delimited(text, separator) => delimited::read(text, *separator, columns, each),
            Format::Json(json, outlines) => json.read(&mut |at, value| match value {
                Ok(value) => object::record(at, &value, outlines, columns).is_none_or(&mut *each),
                Err(fault) => each(Record { at, fault: Some(fault), ..Record::default() }),
            }),
        }
    }
}

/// Reads a whole text file. Returns its encoding too, if that had to be guessed.
pub(super) fn whole_text(file: File, decoding: &Decoding) -> Result<(String, Option<Assumed>), String> {
    let text = Text::open(file, decoding)?;
    Ok((std::io::read_to_string(text.reader()?).map_err(|error| error.to_string())?, text.assumed))
}

/// Passes each row of a CSV file and its line number to `each`, until `each` returns false. `known` returns how many
/// known column names a row contains. Returns the file's encoding, if it had to be guessed.
pub(super) fn csv_rows(
    mut file: File,
    decoding: &Decoding,
    known: impl Fn(&[String]) -> usize,
    each: impl FnMut(u64, Vec<String>) -> bool,
) -> Result<Option<Assumed>, String> {
    let mut start = [0; 2];
    file.rewind().map_err(|error| error.to_string())?;
    if file.read_exact(&mut start).is_ok() && matches!(&start, b"PK" | [0xD0, 0xCF] | [0x1F, 0x8B]) {
        return Err("it is a spreadsheet or an archive; save it as CSV".to_owned());
    }
    let text = Text::open(file, decoding)?;
    delimited::whole_rows(&text, delimited::separator(&text.start()?, known), each)?;
    Ok(text.assumed)
}
