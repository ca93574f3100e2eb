//! CSV for a spreadsheet.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};

use crate::problem::{ApiResult, Problem};

/// Without this mark, Excel reads UTF-8 as the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Escapes a user's text for a cell, by putting an apostrophe before each character that could start a formula. A
/// formula could start at the beginning of the cell. It could also start after a separator, because Excel in some
/// locales begins a new cell at a semicolon.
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

fn headers(name: &str) -> [(header::HeaderName, String); 2] {
    [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ]
}

/// Returns `start`, followed by the rows.
fn encode(start: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>, axum::Error> {
    let mut file = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::from(start));
    rows.into_iter().try_for_each(|row| file.write_record(row)).map_err(axum::Error::new)?;
    file.into_inner().map_err(|error| axum::Error::new(error.into_error()))
}

/// Returns the rows as a CSV download. `name` comes from Plaza and not from a user, so it needs no escaping.
pub(crate) fn download(name: &str, rows: impl IntoIterator<Item = Vec<String>>) -> ApiResult<Response> {
    Ok((headers(name), encode(BYTE_ORDER_MARK, rows).map_err(Problem::fault)?).into_response())
}

/// Like [`download`], for more rows than should be in memory at once.
pub(crate) fn stream(
    name: &str,
    columns: &[&str],
    pages: impl Stream<Item = Result<Vec<Vec<String>>, axum::Error>> + Send + 'static,
) -> Response {
    let start = encode(BYTE_ORDER_MARK, [columns.iter().map(ToString::to_string).collect()]);
    let chunks = futures_util::stream::iter([start]).chain(pages.map(|rows| encode("", rows?)));
    (headers(name), Body::from_stream(chunks)).into_response()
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
