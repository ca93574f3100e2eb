//! What a tool found, and the text that a model is given for it.

use plaza_domain::Money;
use plaza_domain::chat::Source;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Failure;
use crate::clipped;

const MAX_BYTES: usize = 24 << 10;

#[derive(Default)]
pub(crate) struct Output {
    pub rows: Vec<Row>,
}

pub(crate) struct Row {
    pub kind: &'static str,
    pub id: Option<Uuid>,
    pub title: String,
    /// A JSON object. Its empty fields are not shown to the model.
    pub facts: Value,
}

impl FromIterator<Row> for Output {
    fn from_iter<T: IntoIterator<Item = Row>>(rows: T) -> Self {
        Self { rows: rows.into_iter().collect() }
    }
}

impl Output {
    /// Returns the text for the model, and the sources that are new to this turn. A source that is found again keeps
    /// its number.
    pub fn render(self, known: &[Source]) -> (String, Vec<Source>) {
        let mut results = Vec::new();
        let mut added = Vec::<Source>::new();
        let mut bytes = 0;
        for Row { kind, id, title, mut facts } in self.rows {
            let same = known.iter().chain(&added).find(|it| it.kind == kind && it.id == id && it.title == title);
            let is_new = same.is_none();
            let number = same.map_or((known.len() + added.len()) as u32 + 1, |it| it.number);
            if let Some(facts) = facts.as_object_mut() {
                facts.retain(|_, value| !value.is_null() && *value != json!([]));
                facts.extend([
                    ("source".into(), number.into()),
                    ("type".into(), kind.into()),
                    ("title".into(), title.clone().into()),
                ]);
                facts.extend(id.map(|id| ("id".into(), json!(id))));
            }
            bytes += quoted(&facts).len();
            if bytes > MAX_BYTES && !results.is_empty() {
                break;
            }
            results.push(facts);
            added.extend(is_new.then(|| Source { number, kind: kind.to_owned(), id, title }));
        }
        match results.is_empty() {
            true => (quoted(&json!({"results": [], "note": "Nothing relevant was found."})), added),
            false => (quoted(&json!({ "results": results })), added),
        }
    }
}

impl Failure {
    pub fn render(&self) -> String {
        let (Self::Refused(reason) | Self::Unavailable(reason)) = self;
        quoted(&json!({ "error": clipped(reason, 1000) }))
    }
}

/// Returns JSON that is escaped so that no text in it can close a tag of a chat template or look like a special token.
pub(crate) fn quoted(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c").replace("[/", "[\\/")
}

pub(super) fn price(money: Money) -> String {
    format!("{} {}", money.decimal(), money.currency.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_past_24_kib_are_left_out_but_never_the_first() {
        let frame = json!({"source": 1, "type": "place", "title": "Pool", "text": ""}).to_string().len();
        let row = |bytes: usize| Row {
            kind: "place",
            id: None,
            title: "Pool".into(),
            facts: json!({"text": "a".repeat(bytes - frame)}),
        };
        let shown = |sizes: [usize; 2]| Output::from_iter(sizes.map(row)).render(&[]).0.matches("Pool").count();

        assert_eq!([[24_000, 576], [24_000, 577], [30_000, 100]].map(shown), [2, 1, 1]);
    }
}
