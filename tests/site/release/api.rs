//! A client that was written for a released API keeps working.

use serde_json::{Value, json};

use super::FIRST_RELEASE;
use super::listing::Listing;
use super::stored::Release;
use crate::support::TestApp;

#[tokio::test]
async fn every_released_route_and_field_remains_and_no_request_needs_more() {
    let app = TestApp::start().await;
    let released = Listing::parse(&Release::open(FIRST_RELEASE).text("api.txt"));

    let broken = released.broken_by(&Listing::of(&app.anyone.read("/openapi.json").await));

    assert!(broken.is_empty(), "these changes break clients of the released API:\n{}", broken.join("\n"));
}

const NOTES: &str = "\
POST /notes 201 body:object body.id:string
POST /notes request body!:object body.tag:null|string body.text!:string query.draft:boolean
";

/// What breaks when a small document, which `NOTES` lists, is changed.
fn broken_after(change: impl FnOnce(&mut Value)) -> Vec<String> {
    let body = |name: &str| json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{name}")}}});
    let mut document = json!({
        "paths": {"/notes": {"post": {
            "parameters": [{"in": "query", "name": "draft", "required": false, "schema": {"type": "boolean"}}],
            "requestBody": {"required": true, "content": body("NewNote")},
            "responses": {"201": {"content": body("Note")}},
        }}},
        "components": {"schemas": {
            "NewNote": {
                "type": "object",
                "properties": {"text": {"type": "string"}, "tag": {"type": ["string", "null"]}},
                "required": ["text"],
            },
            "Note": {"type": "object", "properties": {"id": {"type": "string"}}},
        }},
    });
    change(&mut document);
    Listing::parse(NOTES).broken_by(&Listing::of(&document))
}

fn operation(document: &mut Value) -> &mut Value {
    &mut document["paths"]["/notes"]["post"]
}

fn schema<'a>(document: &'a mut Value, name: &str) -> &'a mut Value {
    &mut document["components"]["schemas"][name]
}

#[test]
fn removing_a_route_a_parameter_or_a_field_breaks_the_api() {
    assert_eq!(
        broken_after(|document| document["paths"] = json!({})),
        ["POST /notes 201 is gone", "POST /notes request is gone"]
    );
    assert_eq!(
        broken_after(|document| operation(document)["parameters"] = json!([])),
        ["POST /notes request: query.draft is gone"]
    );
    assert_eq!(
        broken_after(|document| schema(document, "NewNote")["properties"] = json!({"text": {"type": "string"}})),
        ["POST /notes request: body.tag is gone"]
    );
    assert_eq!(
        broken_after(|document| schema(document, "Note")["properties"] = json!({})),
        ["POST /notes 201: body.id is gone"]
    );
}

#[test]
fn requiring_more_of_a_request_or_changing_a_type_breaks_the_api() {
    assert_eq!(
        broken_after(|document| operation(document)["parameters"][0]["required"] = json!(true)),
        ["POST /notes request: query.draft has become required"]
    );
    assert_eq!(
        broken_after(|document| schema(document, "NewNote")["required"] = json!(["text", "tag"])),
        ["POST /notes request: body.tag has become required"]
    );
    assert_eq!(
        broken_after(|document| schema(document, "NewNote")["properties"]["tag"]["type"] = json!("string")),
        [r#"POST /notes request: body.tag had the types {"null", "string"}, and has {"string"}"#]
    );
    assert_eq!(
        broken_after(|document| schema(document, "Note")["properties"]["id"]["type"] = json!(["string", "null"])),
        [r#"POST /notes 201: body.id had the types {"string"}, and has {"null", "string"}"#]
    );
}

#[test]
fn new_routes_and_optional_fields_do_not_break_the_api() {
    let broken = broken_after(|document| {
        document["paths"]["/notes"]["get"] = json!({"responses": {"204": {}}});
        schema(document, "Note")["properties"]["reply"] = json!({"$ref": "#/components/schemas/Note"});
        schema(document, "NewNote")["properties"]["place"] =
            json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
    });

    assert!(broken.is_empty(), "{broken:?}");
}
