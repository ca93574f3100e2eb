//! An entry point for fuzzing. It does all that a search does with text, without an index.

use super::plan::Typed;
use super::{Document, Request, highlight, terms};

pub fn highlights(query: &str, text: &str) -> Vec<String> {
    let request = Request { text: query.to_owned(), limit: 1, ..Request::default() };
    let texts = vec![("address".to_owned(), text.to_owned())];
    let document = Document { name: text.to_owned(), texts, ..Document::default() };
    let mut typed = Typed::new(&request);
    terms::of(&document);
    typed.query(&request);
    typed.loosen();
    typed.query(&request);
    highlight::all(&typed, &document).into_values().collect()
}
