//! An API as a listing of its routes and their fields, and the changes to it that would break a client.
//!
//! A stored listing has one line for each route's request, and one for each of its responses:
//!
//! ```text
//! PATCH /v1/chats/{id} request body!:object body.title!:string path.id!:string
//! GET /v1/chats 200 body:object body.items:array body.items[]:object body.next:null|string
//! ```
//!
//! A field is followed by `!` if a request must have it, and then by its JSON types. A field without types may hold
//! any value. `scripts/release-fixture.py` writes the lines, and reads a document in the same way as this module.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

const REQUEST: &str = "request";

type Types = BTreeSet<String>;

/// Each part is named by the first three words of its line.
pub struct Listing(BTreeMap<String, Part>);

/// The fields of one request or one response.
#[derive(Default)]
struct Part {
    fields: BTreeMap<String, Types>,
    required: BTreeSet<String>,
}

impl Listing {
    pub fn parse(text: &str) -> Self {
        let mut parts = BTreeMap::new();
        for line in text.lines() {
            let words: Vec<&str> = line.split(' ').collect();
            let mut part = Part::default();
            for word in &words[3..] {
                let (marked_name, types) = word.rsplit_once(':').unwrap();
                let name = marked_name.trim_end_matches('!');
                if marked_name.ends_with('!') {
                    part.required.insert(name.to_owned());
                }
                part.fields.insert(name.to_owned(), types.split_terminator('|').map(str::to_owned).collect());
            }
            parts.insert(words[..3].join(" "), part);
        }
        Self(parts)
    }

    /// Lists an OpenAPI document.
    pub fn of(document: &Value) -> Self {
        let mut parts = BTreeMap::new();
        for (path, item) in members(&document["paths"]) {
            for (method, operation) in members(item) {
                let route = format!("{} {path}", method.to_uppercase());
                parts.insert(format!("{route} {REQUEST}"), Part::request(document, operation));
                for (status, response) in members(&operation["responses"]) {
                    parts.insert(format!("{route} {status}"), Part::response(document, response));
                }
            }
        }
        Self(parts)
    }

    /// Names each change from this listing to today's that would break a client.
    pub fn broken_by(&self, today: &Self) -> Vec<String> {
        let mut found = Vec::new();
        for (name, released) in &self.0 {
            match today.0.get(name) {
                Some(present) => {
                    let changes = released.broken_by(present, name.ends_with(REQUEST));
                    found.extend(changes.iter().map(|change| format!("{name}: {change}")));
                }
                None => found.push(format!("{name} is gone")),
            }
        }
        found
    }
}

impl Part {
    fn request(document: &Value, operation: &Value) -> Self {
        let mut part = Self::default();
        for parameter in items(&operation["parameters"]) {
            let name = format!("{}.{}", parameter["in"].as_str().unwrap(), parameter["name"].as_str().unwrap());
            part.add(document, &name, &parameter["schema"], &[]);
            if parameter["required"] == true {
                part.required.insert(name);
            }
        }
        part.add_body(document, &operation["requestBody"]);
        part
    }

    fn response(document: &Value, response: &Value) -> Self {
        let mut part = Self::default();
        part.add_body(document, response);
        for (name, header) in members(&response["headers"]) {
            part.add(document, &format!("header.{name}"), &header["schema"], &[]);
        }
        part
    }

    fn add_body(&mut self, document: &Value, body: &Value) {
        for (media_type, content) in members(&body["content"]) {
            let name = if media_type.ends_with("json") { "body".to_owned() } else { format!("body({media_type})") };
            self.add(document, &name, &content["schema"], &[]);
            if body["required"] == true {
                self.required.insert(name);
            }
        }
    }

    /// Adds a field and the fields within it. `inside` has the references that led here, so that a schema which
    /// contains itself is followed only once.
    fn add(&mut self, document: &Value, name: &str, schema: &Value, inside: &[&str]) {
        let types = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        self.fields.entry(name.to_owned()).or_default().extend(types.map(str::to_owned));
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| !inside.contains(reference)) {
            let target = document.pointer(reference.trim_start_matches('#')).unwrap();
            let mut references = inside.to_vec();
            references.push(reference);
            self.add(document, name, target, &references);
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            for member in items(&schema[keyword]) {
                self.add(document, name, member, inside);
            }
        }
        for (field, member) in members(&schema["properties"]) {
            self.add(document, &format!("{name}.{field}"), member, inside);
        }
        for field in items(&schema["required"]).filter_map(Value::as_str) {
            self.required.insert(format!("{name}.{field}"));
        }
        for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[keyword].is_object() {
                self.add(document, &format!("{name}{suffix}"), &schema[keyword], inside);
            }
        }
    }

    /// A request's field may accept more types than it did, and a response's field may have fewer.
    fn broken_by(&self, today: &Self, is_request: bool) -> Vec<String> {
        let mut found = Vec::new();
        for (name, released) in &self.fields {
            let Some(present) = today.fields.get(name) else {
                found.push(format!("{name} is gone"));
                continue;
            };
            let is_compatible = if is_request { covers(present, released) } else { covers(released, present) };
            if !is_compatible {
                found.push(format!("{name} had the types {released:?}, and has {present:?}"));
            }
        }
        if is_request {
            // An old client never sends a new object, so what that object requires does not concern it.
            let is_new = |name: &str| today.fields.contains_key(name) && !self.fields.contains_key(name);
            for name in today.required.difference(&self.required) {
                if !name.rsplit_once('.').is_some_and(|(parent, _)| is_new(parent)) {
                    found.push(format!("{name} has become required"));
                }
            }
        }
        found
    }
}

/// Whether every value of the `narrow` types is also a value of the `wide` ones.
fn covers(wide: &Types, narrow: &Types) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.is_subset(wide))
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
