//! An entry point for fuzzing. It does all that a search does with text, without an index.

use std::sync::LazyLock;

use super::plan::Plan;
use super::reading::Reading;
use super::{Document, Kind, Request, Vocabulary, highlight, terms};

pub fn highlights(query: &str, text: &str) -> Vec<String> {
    static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
        Vocabulary::new(
            Vec::from([vec!["tea", "茶"], vec!["restaurant", "餐厅"]].map(|words| Kind { words, is_food: true })),
            Vec::new(),
        )
    });
    let request = Request { text: query.to_owned(), limit: 1, ..Request::default() };
    let texts = vec![("address".to_owned(), text.to_owned())];
    let opening_hours = Some(text.to_owned());
    let document = Document { name: text.to_owned(), texts, opening_hours, ..Document::default() };
    let mut plan = Plan::new(&request, Reading::new(query, &VOCABULARY));
    terms::of(&document);
    plan.query(&request);
    plan.loosen();
    plan.query(&request);
    highlight::all(&plan, [document].into_iter()).into_iter().flat_map(|hit| hit.highlights.into_values()).collect()
}
