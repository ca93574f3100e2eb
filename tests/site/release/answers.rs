//! Comparing today's answers with those that the release gave.

use serde::Deserialize;
use serde_json::{Value, json};

use super::stored::{Callers, Release};
use crate::support::TestApp;

/// One entry of `answers.json`.
#[derive(Deserialize)]
struct Query {
    who: String,
    path: String,
    status: u16,
    answer: Value,
}

pub async fn assert_all_kept(app: &TestApp, release: &Release, callers: &Callers) {
    let stored = release.text("answers.json").replace("{site}", &app.node.public_url);
    let queries: Vec<Query> = serde_json::from_str(&stored).unwrap();
    assert!(!queries.is_empty());
    let head = app.head().await;

    let mut found = Vec::new();
    for Query { who, path, status, answer } in queries {
        let today = callers[&who].with("plaza-position", head).get(&path).await;
        let at = format!("GET {path} as {who}: answer");
        if today.status == status {
            found.extend(differences(&at, &answer, &today.body));
        } else {
            found.push(format!("{at} had the status {status}, and is {} {}", today.status, today.body));
        }
    }
    assert!(found.is_empty(), "released answers have changed:\n{}", found.join("\n"));
}

/// Today's objects may have more fields. Everything else must be equal, also the length and the order of each list.
fn differences(at: &str, released: &Value, today: &Value) -> Vec<String> {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => released
            .iter()
            .flat_map(|(name, value)| match today.get(name) {
                Some(present) => differences(&format!("{at}.{name}"), value, present),
                None => vec![format!("{at}.{name} is gone")],
            })
            .collect(),
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => (0..released.len())
            .flat_map(|index| differences(&format!("{at}[{index}]"), &released[index], &today[index]))
            .collect(),
        _ if released == today => Vec::new(),
        _ => vec![format!("{at} was {released}, and is {today}")],
    }
}

#[test]
fn an_answer_may_gain_fields_but_may_not_lose_or_change_any() {
    let released = json!({"items": [{"id": 1}], "next": null});
    let compared_with = |today: Value| differences("answer", &released, &today);

    assert!(compared_with(json!({"items": [{"id": 1, "new": 2}], "next": null, "new": 3})).is_empty());
    assert_eq!(compared_with(json!({"items": [{"id": 1}]})), ["answer.next is gone"]);
    assert_eq!(compared_with(json!({"items": [{"id": 2}], "next": null})), ["answer.items[0].id was 1, and is 2"]);
    assert_eq!(compared_with(json!({"items": [], "next": null})), [r#"answer.items was [{"id":1}], and is []"#]);
}
