//! The stored form of events, which is promised for ever.

use std::collections::BTreeSet;

use cqrs_es::EventStore;
use cqrs_es::persist::PersistedEventStore;
use plaza::features;
use plaza_domain::order::Order;
use plaza_domain::stock::Stock;
use postgres_es::PostgresEventRepository;
use serde_json::{Value, json};

use crate::support::TestApp;

/// One of each version of each event. Lines are added here, and never changed or removed.
const SAMPLES: &str = include_str!("events.jsonl");

#[test]
fn every_stored_sample_is_read_and_written_back_the_same() {
    for line in SAMPLES.lines() {
        let [aggregate, version, payload]: [Value; 3] = serde_json::from_str(line).unwrap();
        let aggregate = aggregate.as_str().unwrap();
        let version = version.as_str().unwrap();
        let kind = payload["type"].as_str().unwrap();

        let written = features::all()
            .aggregates
            .decode(aggregate, uuid::Uuid::nil(), kind, version, &payload.to_string())
            .unwrap()
            .to_json()
            .unwrap();

        assert_eq!(written, payload);
        assert!(
            features::all().aggregates.decode(aggregate, uuid::Uuid::nil(), kind, "99", &payload.to_string()).is_err()
        );
    }
}

#[test]
fn every_event_in_the_catalogue_has_a_sample_that_fits_its_schema_and_no_other() {
    let samples: Vec<[Value; 3]> = SAMPLES.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let catalogue = features::all().catalogue.listings();
    for listing in catalogue {
        let mut schemas = boon::Schemas::new();
        let mut compiler = boon::Compiler::new();
        compiler.enable_format_assertions();
        compiler.add_resource("urn:event", listing.schema.clone()).unwrap();
        let schema = compiler.compile("urn:event", &mut schemas).unwrap();
        let fits = |payload: &Value| schemas.validate(payload, schema).is_ok();

        let fitting = Vec::from_iter(
            samples.iter().filter(|[_, version, payload]| version == listing.event_version && fits(payload)),
        );

        let [[aggregate, _, payload]] = fitting[..] else { panic!("{}: {fitting:?}", listing.event_type) };
        assert_eq!(json!([aggregate, payload["type"]]), json!([listing.aggregate_type, listing.event_type]));
        assert!(listing.schema["description"].is_string(), "{} does not say what it means", listing.event_type);
        for field in payload.as_object().unwrap().keys() {
            let mut wrong = payload.clone();
            wrong[field] = json!([[]]);
            assert!(!fits(&wrong), "{}: {field} is not described", listing.event_type);
        }
    }
    assert!(samples.iter().all(|[.., payload]| catalogue.iter().any(|listing| payload["type"] == listing.event_type)));
}

#[test]
fn the_catalogue_in_the_docs_is_the_generated_one() {
    let generated = |flags: &[&str]| {
        let output = crate::process::plaza(&std::env::temp_dir()).args(["events", "catalogue"]).args(flags).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();

    assert_eq!(generated(&[]), include_str!("../../docs/catalogue.md"), "run scripts/catalogue.sh");
    assert_eq!(
        json(&generated(&["--json"])),
        json(include_str!("../../docs/catalogue.json")),
        "run scripts/catalogue.sh"
    );
}

#[tokio::test]
async fn stock_postgres_es_reads_the_log_with_its_metadata() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(3).await;
    let buyer = app.user().await;
    let request_id = "01900000-0000-7000-8000-00000000abcd";
    let order = buyer.with("x-request-id", request_id).buy(&sale).await;
    let payment = buyer.with("x-request-id", "free text").start_payment(&order).await;
    app.advance_clock_and_settle(900).await;
    app.anyone.confirm(&payment).await;
    app.user().await.buy(&sale).await;
    app.settle().await;
    let repository = || PostgresEventRepository::new(app.database.clone());

    let stock = PersistedEventStore::<_, Stock>::new_event_store(repository()).load_aggregate(&sale).await.unwrap();
    let events = PersistedEventStore::<_, Order>::new_event_store(repository()).load_events(&order).await.unwrap();

    assert_eq!(stock.aggregate.remaining(), Some(2));
    let metadata = |name: &str| events.iter().map(|event| event.metadata[name].as_str()).collect::<Vec<_>>();
    let user = format!("user:{}", buyer.id);
    assert_eq!(
        metadata("actor"),
        [&user, &user, "reactor:expiry", "provider:sandbox", "provider:sandbox", "reactor:refunds"]
    );
    let correlation = metadata("correlation_id");
    let causation = metadata("causation_id");
    assert_eq!((correlation[0], correlation[5]), (request_id, correlation[4]));
    assert!(correlation[1].parse::<uuid::Uuid>().is_ok());
    assert_eq!(
        causation[5],
        app.number("SELECT position FROM events WHERE event_type = 'OrderRefundRequested'").await.to_string()
    );

    let stored: Vec<String> =
        sqlx::query_scalar("SELECT event_type FROM events").fetch_all(&app.database).await.unwrap();
    let unsampled: BTreeSet<_> = stored.iter().filter(|kind| !SAMPLES.contains(&format!("\"{kind}\""))).collect();
    assert_eq!(unsampled, BTreeSet::new());
}
