//! Reads spreadsheets. An xlsx file is streamed, except for its shared strings. Other formats are read into memory
//! whole.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};

use super::table::{Cells, MAX_CELLS, Table, tidied};
use super::{Columns, Each};
use crate::Location;

const MAX_STREAMED_BYTES: u64 = 4 << 30;
const MAX_HELD_BYTES: u64 = 512 << 20;

type Book<'a> = Sheets<BufReader<&'a File>>;

pub(super) fn read(
    file: &File,
    only: Option<&str>,
    columns: &mut Columns,
    notes: &mut Vec<String>,
    each: Each<'_>,
) -> Result<(), String> {
    let mut book = open(file)?;
    let sheets = book.sheets_metadata().to_vec();
    let chosen = sheets.iter().filter(|sheet| match only {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
    });
    let mut read = Vec::new();
    for sheet in chosen {
        let mut table = Table::new(columns, each, false);
        let name = &sheet.name;
        let at = |row: u32| Location {
            line: u64::from(row) + 1,
            sheet: (sheets.len() > 1).then(|| name.clone()),
            item: None,
        };
        rows(&mut book, name, &mut |row, cells| {
            table.push(at(row), cells);
            !table.is_stopped
        })
        .map_err(|error| format!("its sheet {name} is damaged: {error}"))?;
        table.finish();
        read.extend(table.has_names().then_some(name.as_str()));
        if table.is_stopped {
            return Ok(());
        }
    }
    if read.is_empty() {
        let names = sheets.iter().map(|sheet| sheet.name.as_str()).collect::<Vec<_>>().join(", ");
        let seen = columns.all().iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(match only {
            Some(name) if seen.is_empty() => format!("it has no sheet \"{name}\" with rows; it has {names}"),
            _ if seen.is_empty() => "it is empty".to_owned(),
            _ => crate::columns::no_name_among(&seen),
        });
    }
    notes.extend((sheets.len() > 1).then(|| format!("Sheets that are read: {}.", read.join(", "))));
    Ok(())
}

fn open(mut file: &File) -> Result<Book<'_>, String> {
    let unreadable = |error: &dyn std::fmt::Display| format!("it cannot be read as a spreadsheet: {error}");
    let parts = parts(file, [MAX_HELD_BYTES, MAX_STREAMED_BYTES]).map_err(|error| unreadable(&error))?;
    file.rewind().map_err(|error| unreadable(&error))?;
    let has = |end: &str| parts.iter().any(|part| part.ends_with(end));
    let reader = BufReader::new(file);
    match () {
        () if parts.is_empty() => {
            Xls::new(reader).map(Sheets::Xls).map_err(|error| unreadable(&format!("{error}; has it a password?")))
        }
        () if has("workbook.xml") => Xlsx::new(reader).map(Sheets::Xlsx).map_err(|error| unreadable(&error)),
        () if has("workbook.bin") => Xlsb::new(reader).map(Sheets::Xlsb).map_err(|error| unreadable(&error)),
        () if has("content.xml") => Ods::new(reader).map(Sheets::Ods).map_err(|error| unreadable(&error)),
        () => Err("it is a zip file and no spreadsheet; unpack it first".to_owned()),
    }
}

/// Returns the names of the entries in a zip file, or an empty list for any other file. Each entry is unpacked once to
/// check its true size.
fn parts(mut file: &File, [held_bytes, streamed_bytes]: [u64; 2]) -> io::Result<Vec<String>> {
    let mut start = [0; 2];
    file.rewind().and_then(|()| file.read_exact(&mut start))?;
    let too_large = || io::Error::other("unpacked, it is too large; save it as CSV");
    if &start != b"PK" {
        return if file.metadata()?.len() > held_bytes { Err(too_large()) } else { Ok(Vec::new()) };
    }
    let mut archive =
        zip::ZipArchive::new(BufReader::new(file)).map_err(|_| io::Error::other("it is cut short or damaged"))?;
    let mut names = Vec::new();
    let mut left = [held_bytes, streamed_bytes];
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        let left = &mut left[usize::from(name.contains("worksheets/") && name.ends_with(".xml"))];
        *left = left.checked_sub(io::copy(&mut part.take(*left + 1), &mut io::sink())?).ok_or_else(too_large)?;
        names.push(name);
    }
    Ok(names)
}

fn rows(book: &mut Book<'_>, sheet: &str, each: &mut dyn FnMut(u32, Cells) -> bool) -> Result<(), calamine::Error> {
    let Sheets::Xlsx(streamed) = book else {
        let range = book.worksheet_range(sheet)?;
        let mut rows = (range.start().map_or(0, |(row, _)| row)..).zip(range.rows());
        rows.all(|(row, cells)| each(row, cells.iter().map(text).collect()));
        return Ok(());
    };
    let mut reader = streamed.worksheet_cells_reader(sheet)?;
    let mut row = 0;
    let mut cells = Cells::new();
    while let Some(cell) = reader.next_cell()? {
        let (at, column) = cell.get_position();
        if at != row && !each(std::mem::replace(&mut row, at), std::mem::take(&mut cells)) {
            return Ok(());
        }
        let text = text(&cell.get_value().clone().into());
        if !text.is_empty() && (column as usize) < MAX_CELLS {
            cells.resize(cells.len().max(column as usize + 1), String::new());
            cells[column as usize] = text;
        }
    }
    each(row, cells);
    Ok(())
}

fn text(cell: &Data) -> String {
    match cell {
        Data::Error(_) => String::new(),
        Data::DateTime(time) if (0.0..=1.0).contains(&time.as_f64()) => {
            let minutes = (time.as_f64() * 1440.0).round() as u32;
            format!("{:02}:{:02}", minutes / 60, minutes % 60)
        }
        Data::Float(number) => crate::numbers::unmistakable(number),
        cell => tidied(&cell.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_spreadsheet_unpacks_to_4_gib_of_sheets_and_512_mib_besides() {
        let fits = |[texts, sheet]: [usize; 2]| {
            let mut archive = zip::ZipWriter::new(tempfile::tempfile().unwrap());
            for (name, bytes) in [("xl/sharedStrings.xml", texts), ("xl/worksheets/sheet1.xml", sheet)] {
                archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
                archive.write_all(&vec![b' '; bytes]).unwrap();
            }
            parts(&archive.finish().unwrap(), [10, 80]).is_ok()
        };

        assert_eq!([[10, 80], [11, 80], [10, 81]].map(fits), [true, false, false]);
        assert_eq!([MAX_HELD_BYTES, MAX_STREAMED_BYTES], [512 << 20, 4 << 30]);
    }
}
