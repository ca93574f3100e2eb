//! The stored form of events, which is promised for ever.

use std::collections::BTreeSet;

use cqrs_es::EventStore;
use cqrs_es::persist::PersistedEventStore;
use plaza_domain::AnyEvent;
use plaza_domain::order::Order;
use plaza_domain::stock::Stock;
use postgres_es::PostgresEventRepository;
use serde_json::{Value, json};

use crate::support::TestApp;

/// One of each version of each event. Lines are added here, and never changed or removed.
const SAMPLES: &str = include_str!("events.jsonl");

#[test]
fn every_stored_sample_is_read_written_back_the_same_and_documented() {
    for line in SAMPLES.lines() {
        let [aggregate, version, payload]: [Value; 3] = serde_json::from_str(line).unwrap();
        let (aggregate, version, kind) =
            (aggregate.as_str().unwrap(), version.as_str().unwrap(), payload["type"].as_str().unwrap());

        let written = match AnyEvent::decode(aggregate, uuid::Uuid::nil(), kind, version, &payload.to_string()).unwrap()
        {
            AnyEvent::Account(_, event) => json!(event),
            AnyEvent::Order(_, event) => json!(event),
            AnyEvent::Place(_, event) => json!(event),
            AnyEvent::Stock(_, event) => json!(event),
            AnyEvent::Voucher(_, event) => json!(event),
        };

        assert_eq!(written, payload);
        assert!(AnyEvent::decode(aggregate, uuid::Uuid::nil(), kind, "99", &payload.to_string()).is_err());
        assert!(include_str!("../../docs/events.md").contains(&format!("`{kind}`")), "{kind} is not documented");
    }
}

#[tokio::test]
async fn stock_postgres_es_reads_the_log_with_its_metadata() {
    let app = TestApp::start().await;
    let (sale, buyer) = (app.flash_sale(3).await, app.user().await);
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
    let (correlation, causation) = (metadata("correlation_id"), metadata("causation_id"));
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
