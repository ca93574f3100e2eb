//! CSV for a spreadsheet.

use axum::http::header;
use axum::response::{IntoResponse, Response};

use crate::problem::{ApiResult, Problem};

/// Without this mark, Excel reads UTF-8 as the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A user's text as a cell. An apostrophe goes before whatever could start a formula: at the cell's start, and after
/// a separator, where an Excel that splits at semicolons would begin a new cell.
pub(crate) fn text(typed: &str) -> String {
    let mut cell = String::new();
    let mut may_start = true;
    for character in typed.chars() {
        if may_start && "=+-@＝＋－＠".contains(character) {
            cell.push('\'');
        }
        may_start = ",;\t\r\n".contains(character) || may_start && (character.is_whitespace() || character == '"');
        cell.push(character);
    }
    cell
}

/// `name` is Plaza's own, and needs no escaping.
pub(crate) fn download(name: &str, rows: impl IntoIterator<Item = Vec<String>>) -> ApiResult<Response> {
    let mut file = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from(BYTE_ORDER_MARK));
    rows.into_iter().try_for_each(|row| file.write_record(row)).map_err(Problem::fault)?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    Ok((headers, file.into_inner().map_err(Problem::fault)?).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_starts_a_formula_wherever_a_cell_may_begin() {
        for (typed, cell) in [
            ("=1+2", "'=1+2"),
            ("＠人", "'＠人"),
            (" -1", " '-1"),
            ("a;=1;\"+2", "a;'=1;\"'+2"),
            ("1+1 面馆-东门", "1+1 面馆-东门"),
        ] {
            assert_eq!(text(typed), cell);
        }
    }
}
