//! Rows of cells under a header, which may have titles above it and totals below.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Column, Columns, Each, Record};
use crate::Location;
use crate::columns::{Field, Mapping, Meaning};
use crate::numbers::degrees;

/// The header must be among the first this many rows that are not empty.
pub(crate) const HEADER_WITHIN: usize = 50;
/// The most cells in a row. This is the number of columns that a spreadsheet can have.
pub(super) const MAX_CELLS: usize = 16_384;
pub(super) const SEPARATORS: [char; 6] = [',', ';', '\t', '|', '，', '；'];
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "subtotal", "合计", "总计", "小计", "合計"];

pub(super) type Cells = Vec<String>;

/// Returns how many distinct fields these cells name. Duplicates count once, because a row of data may contain `Y`, a
/// name for the latitude, many times.
pub(super) fn known_columns(cells: &[String], mapping: &Mapping) -> usize {
    let meanings = cells.iter().filter(|cell| cell.len() < 256 && !cell.is_empty()).map(|cell| mapping.meaning(cell));
    let fields = meanings.filter_map(|meaning| match meaning {
        Meaning::Field { field, .. } => Some(field),
        Meaning::OtherName(_) => Some(Field::Name),
        Meaning::Unknown => None,
    });
    fields.collect::<HashSet<_>>().len()
}

/// Returns a cell without the spaces, apostrophes and `="…"` that stop a spreadsheet from changing its value.
pub(super) fn tidied(cell: &str) -> String {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{1a}\0".contains(c));
    let cell = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    let mut text = String::with_capacity(cell.len());
    for (index, piece) in cell.split('\'').enumerate() {
        let before = text.trim_end_matches([' ', '"']);
        let may_start_cell = before.is_empty() || before.ends_with([',', ';', '\t', '\r', '\n']);
        let is_guarded = piece.starts_with(|c| "=+-@＝＋－＠".contains(c) || c == '0' && text.is_empty());
        // An apostrophe at the end closes a quotation.
        if index > 0 && !(may_start_cell && is_guarded && !cell.ends_with('\'')) {
            text.push('\'');
        }
        text.push_str(piece);
    }
    text
}

pub(super) struct Table<'a> {
    columns: &'a mut Columns,
    each: Each<'a>,
    /// The first rows, which are held back until the header is known.
    first: Vec<(Location, Cells)>,
    header: Vec<Arc<Column>>,
    /// Whether a cell beyond the header's width is an error. In a CSV file, it means that a value was split.
    is_strict: bool,
    pub is_stopped: bool,
}

impl<'a> Table<'a> {
    pub fn new(columns: &'a mut Columns, each: Each<'a>, is_strict: bool) -> Self {
        Self { columns, each, first: Vec::new(), header: Vec::new(), is_strict, is_stopped: false }
    }

    pub fn push(&mut self, at: Location, cells: Cells) {
        if cells.iter().all(String::is_empty) || self.is_stopped {
            return;
        }
        if !self.header.is_empty() {
            return self.emit(at, cells);
        }
        self.first.push((at, cells));
        if self.first.len() == HEADER_WITHIN {
            self.finish();
        }
    }

    /// Chooses the header: the row with the most known column names, or else the first of the widest rows.
    pub fn finish(&mut self) {
        let first = std::mem::take(&mut self.first);
        let fit = |index: &usize| {
            let cells = &first[*index].1;
            let known = known_columns(cells, &self.columns.mapping);
            let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
            // A title, or a category in a data row, may match a field's name by chance. So a header needs two known
            // names, and must contain no decimal numbers.
            let has_decimals = cells.iter().any(|cell| cell.contains(['.', ',']) && degrees(cell).is_some());
            if known > 1 && !has_decimals { (known, 0) } else { (0, filled) }
        };
        let Some(index) = (0..first.len()).rev().max_by_key(fit) else { return };
        // A header may have two rows, with one cell of the first above several of the second.
        let is_below = |upper: &usize| {
            let (upper, Some((_, lower))) = (&first[*upper].1, first.get(upper + 1)) else { return false };
            let mapping = &self.columns.mapping;
            let filled = lower.iter().filter(|cell| !cell.is_empty()).count();
            lower[0].is_empty()
                && filled > 1
                && known_columns(lower, mapping) == filled
                && known_columns(upper, mapping) > 0
        };
        let rows = (index.saturating_sub(1)..=index).find(is_below).map_or(index..index + 1, |upper| upper..upper + 2);
        let lowest = |column: usize| {
            first[rows.clone()].iter().rev().filter_map(|(_, cells)| cells.get(column)).find(|cell| !cell.is_empty())
        };
        let width = first[rows.clone()].iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
        self.header = (0..width).map(|column| self.columns.named(lowest(column).map_or("", String::as_str))).collect();
        first.into_iter().skip(rows.end).for_each(|(at, cells)| self.push(at, cells));
    }

    /// Whether the header has a column of names. For a short table, this is false until [`Self::finish`] is called.
    pub fn has_names(&self) -> bool {
        self.header.iter().any(|column| column.meaning.is_name())
    }

    fn emit(&mut self, at: Location, cells: Cells) {
        // A file that was joined from several pages repeats its header.
        if cells.iter().zip(&self.header).all(|(cell, column)| *cell == column.name) {
            return;
        }
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let width = self.header.len();
        let opening = cells.iter().find(|cell| !cell.is_empty()).map(|cell| cell.to_lowercase()).unwrap_or_default();
        let is_total = TOTALS.contains(&opening.split([':', '：']).next().unwrap_or_default().trim());
        let is_remark =
            filled == 1 && width > 1 && ((self.is_strict && cells.len() == 1) || opening.contains([':', '：']));
        let splits_into_a_row = |separator: &char| opening.matches(*separator).count() + 1 == width;
        let other_separator = SEPARATORS.into_iter().find(splits_into_a_row).filter(|_| is_remark && cells.len() == 1);
        let mut fault = None;
        if self.is_strict && cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            fault = Some(format!(
                "it has more cells than the header's {width}; a value with the separator in it needs quotes"
            ));
        }
        for index in (0..cells.len()).filter(|index| !cells[*index].is_empty() && fault.is_none()) {
            // Naming a column is what puts it into the note on unused columns.
            if self.header.get(index).is_none_or(|column| column.name.is_empty()) {
                self.columns.named(&format!("#{}", index + 1));
            }
        }
        let values = self
            .header
            .iter()
            .zip(cells)
            .filter(|(column, cell)| !cell.is_empty() && column.meaning != Meaning::Unknown);
        let values = values.map(|(column, cell)| (column.clone(), cell)).collect();
        let mut record = Record { at, values, fault, ..Record::default() };
        // A row that starts with "Total" may still be a place, because Total is also a chain of petrol stations.
        let has = |field| record.text(field).is_some();
        let is_place = has(Field::Lat)
            || (opening.is_ascii() && [Field::Category, Field::Kind, Field::Address].into_iter().any(has));
        if let Some(other) = other_separator {
            record.fault = Some(format!("its values are separated by {other:?}, unlike the header's"));
        } else if is_remark || (is_total && !is_place) {
            record.fault = Some("it is a total or a remark".to_owned());
        }
        self.is_stopped = (self.has_names() || self.is_strict) && !(self.each)(record);
    }
}
