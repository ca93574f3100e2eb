//! Rewrites the OpenAPI document so that a client which is generated from it has useful types.

use serde_json::{Map, Value, json};

use crate::problem::error_codes;

/// A text field or parameter with one of these names takes one of a few words. Its description must list them in its
/// first sentence, each in backticks, and after the colon if the sentence has one.
const CHOICES: [&str; 9] = ["by", "crs", "format", "origin", "period", "role", "sort", "state", "status"];

pub(super) fn refine(document: &mut Value) {
    refine_within(document);
    document["components"]["schemas"]["Problem"]["properties"]["code"]["enum"] = error_codes().collect();
}

fn refine_within(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(refine_within),
        Value::Object(object) => {
            object.values_mut().for_each(refine_within);
            refine_object(object);
        }
        _ => {}
    }
}

fn refine_object(object: &mut Map<String, Value>) {
    for (name, schema) in object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        let description = text(schema.get("description"));
        list_choices(name, &description, schema);
        describe_default(schema);
    }
    let [parameter, description] = ["name", "description"].map(|key| text(object.get(key)));
    if let Some(schema) = object.get_mut("schema") {
        list_choices(&parameter, &description, schema);
    }
    // A generator types a string as text, and a body without a schema as anything, such as a file.
    let bodies = object.get_mut("requestBody").and_then(|body| body["content"].as_object_mut());
    for (_, body) in bodies.into_iter().flatten().filter(|(_, body)| body["schema"]["type"] == "string") {
        *body = json!({});
    }
}

fn text(value: Option<&Value>) -> String {
    value.and_then(Value::as_str).unwrap_or_default().replace('\n', " ")
}

fn list_choices(name: &str, description: &str, schema: &mut Value) {
    let is_nullable = schema["type"] == json!(["string", "null"]);
    let is_plain_text = (is_nullable || schema["type"] == "string") && schema["format"].is_null();
    let sentence = description.split(". ").next().and_then(|first| first.rsplit(": ").next()).unwrap_or_default();
    let words = Vec::from_iter(sentence.split('`').skip(1).step_by(2).map(Value::from));
    if CHOICES.contains(&name) && is_plain_text && !words.is_empty() {
        schema["enum"] = words.into_iter().chain(is_nullable.then_some(Value::Null)).collect();
    }
}

/// Some generators require every field that has a `default`, so the default is given in words instead.
fn describe_default(schema: &mut Value) {
    if let Some(default) = schema.as_object_mut().and_then(|schema| schema.remove("default")) {
        let description = format!("{} The default is `{default}`.", text(schema.get("description")));
        schema["description"] = description.trim().into();
    }
}
