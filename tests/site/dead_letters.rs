//! Reactors' work that fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use chrono::TimeDelta;
use plaza::features;
use plaza::settings::Role;
use plaza_clock::Clock;
use plaza_domain::NAMESPACE;
use plaza_domain::order::Order;
use plaza_eventsourcing::effects::RestoreDetector;
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::reactor::{Reacted, Reactor, Runner, Spec, Start};
use plaza_eventsourcing::subscription::Subscription;
use plaza_eventsourcing::{AnyEvent, Error, Recorded, aggregates};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::{TestApp, eventually, late_payment};

const LETTERS: &str = "/v1/admin/dead-letters";

async fn when_parked(app: &TestApp, clock: &Clock, count: usize) -> Vec<Value> {
    eventually("they are parked", async || {
        clock.advance(TimeDelta::seconds(10));
        app.admin.list(LETTERS, 1).await.len() == count
    })
    .await;
    app.admin.list(LETTERS, 1).await
}

#[tokio::test]
async fn a_refund_that_keeps_failing_is_parked_listed_and_retried_and_holds_up_no_other() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--reactor-attempts=3"]).await;
    let sale = app.flash_sale(5).await;
    let stuck = [late_payment(&app, &sale).await, late_payment(&app, &sale).await];
    let provider = |from, to| format!("UPDATE events SET payload = replace(payload::text, '{from}', '{to}')::json");
    app.sql(&provider("sandbox", "closed")).await;
    let other = late_payment(&app, &sale).await;
    let worker = app.another_node(&[Role::Workers]).await;

    let letters = when_parked(&app, &app.clock, 2).await;

    let listed = letters.iter().map(|it| json!([it["reactor"], it["aggregate_id"], it["event_type"], it["attempts"]]));
    assert!(listed.eq(stuck.iter().map(|order| json!(["refunds", order, "OrderRefundRequested", 3]))), "{letters:?}");
    assert!(letters[0]["error"].as_str().unwrap().contains("needs the provider closed"));
    eventually("the other is refunded", async || app.admin.order(&other).await["refunded_amount"] == 500).await;
    eventually("the gauge has them", async || app.metric(r#"plaza_dead_letters{reactor="refunds"}"#) == 2.0).await;
    assert_eq!(app.reactor("refunds").await["dead_letters"], 2);
    let printed = app.cli(&["dead-letters", "list", "--json"]).await.stdout;
    assert!(
        serde_json::Deserializer::from_slice(&printed).into_iter::<Value>().map(Result::unwrap).eq(letters.clone())
    );

    let [first, second] = [0, 1].map(|index| letters[index]["id"].as_str().unwrap());
    let retry = format!("{LETTERS}/{first}/retry");
    app.admin.post(&retry, json!({})).await.expect(202);
    let again = when_parked(&app, &app.clock, 2).await.remove(0);
    assert_eq!(json!([again["id"], again["attempts"]]), json!([first, 4]));

    worker.stop().await;
    app.sql(&provider("closed", "sandbox")).await;
    let _worker = app.another_node(&[Role::Workers]).await;
    let with_key = app.admin.with("idempotency-key", "once");
    with_key.post(&retry, json!({})).await.expect(202);
    app.cli_json(&["dead-letters", "retry", second]).await;
    app.settle().await;
    eventually("the work is gone", async || app.number("SELECT count(*) FROM reactor_work").await == 0).await;
    assert_eq!(with_key.post(&retry, json!({})).await.outcome(), "202");
    assert_eq!(app.admin.post(&retry, json!({})).await.outcome(), "404 not_found");
    assert!(app.cli_error(&["dead-letters", "retry", first]).await.contains("no dead letter"));
    assert_eq!(app.count("OrderRefundConfirmed").await, 3);
}

#[tokio::test]
async fn an_order_that_cannot_be_read_is_parked_by_each_reactor_and_others_still_expire() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--reactor-attempts=2"]).await;
    let sale = app.flash_sale(5).await;
    let [broken, whole] = [app.user().await.buy(&sale).await, app.user().await.buy(&sale).await];
    app.cli_json(&["replay", "--all"]).await;
    app.sql(&format!("UPDATE events SET event_version = '9' WHERE aggregate_id = '{broken}'")).await;
    app.clock.advance(TimeDelta::seconds(900));
    let _worker = app.another_node(&[Role::Workers]).await;

    let letters = when_parked(&app, &app.clock, 4).await;

    assert!(letters.iter().all(|it| it["aggregate_id"] == broken && it["error"].to_string().contains("version 9")));
    assert_eq!(app.admin.order(&whole).await["status"], "expired");
    app.sql("UPDATE events SET event_version = '1'").await;
    assert_eq!(app.cli_json(&["dead-letters", "retry", "--all"]).await["retried"], 4);
    app.settle().await;
    assert_eq!(app.anyone.remaining(&sale).await, 5);
}

/// Notes the events of orders, and fails on one order in the way that it is told.
#[derive(Default)]
struct Notary {
    failing: Mutex<Option<(String, bool)>>,
    done: Mutex<Vec<(String, String)>>,
}

#[async_trait]
impl Reactor for Notary {
    fn spec(&self) -> Spec {
        Spec {
            name: "test",
            aggregates: aggregates![Order],
            start: Start::Beginning,
            reaches_outside: false,
            unfinished: None,
        }
    }

    fn wants(&self, _: &AnyEvent) -> bool {
        true
    }

    async fn react(&self, Recorded { event, .. }: &Recorded) -> plaza_eventsourcing::Result<Reacted> {
        let Some((id, _)) = event.of::<Order>() else { unreachable!() };
        match &*self.failing.lock().unwrap() {
            Some((order, is_outage)) if *order == id.to_string() && event.event_type() == "OrderPlaced" => {
                Err(if *is_outage { Error::Timeout } else { Error::Unusable("no".into()) })
            }
            _ => {
                self.done.lock().unwrap().push((id.to_string(), event.event_type()));
                Ok(Reacted::Done)
            }
        }
    }
}

/// Gives the clock that it goes by.
async fn run(app: &TestApp, reactor: Arc<dyn Reactor>) -> Clock {
    let clock = Clock::default();
    let stores = app.node.stores.clone();
    let subscription = Arc::new(Subscription::new(features::all().on_log(stores.pool.clone()).reader()));
    let bus = Bus::connect(&app.stack.urls.nats, &NAMESPACE).await.unwrap();
    let restore_detector = RestoreDetector::new(stores.log).asking(bus.log_memory(&stores.site)).asking(stores.redis);
    let runner = Runner {
        subscription: subscription.clone(),
        pool: app.pool(),
        restore_detector,
        clock: clock.utc(),
        attempts: 2,
    };
    tokio::spawn(async move { tokio::join!(runner.run(reactor), subscription.follow_stream(&bus)) });
    clock
}

/// Its first piece of work waits to be let go, and then asks to be done again tomorrow.
#[derive(Default)]
struct Sleeper {
    has_begun: AtomicBool,
    go_on: Notify,
}

#[async_trait]
impl Reactor for Sleeper {
    fn spec(&self) -> Spec {
        Notary::default().spec()
    }

    fn wants(&self, _: &AnyEvent) -> bool {
        true
    }

    async fn react(&self, event: &Recorded) -> plaza_eventsourcing::Result<Reacted> {
        if self.has_begun.swap(true, Ordering::SeqCst) {
            return Ok(Reacted::Done);
        }
        self.go_on.notified().await;
        Ok(Reacted::AgainAt(event.recorded_at + TimeDelta::days(1)))
    }
}

#[tokio::test]
async fn work_does_not_go_to_sleep_in_front_of_more_that_came_while_it_was_done() {
    let app = TestApp::start().await;
    let sleeper = Arc::new(Sleeper::default());
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await;
    let order = buyer.buy(&sale).await;
    let waiting = async || app.number("SELECT count(*) FROM reactor_work WHERE reactor = 'test'").await;
    run(&app, sleeper.clone()).await;
    eventually("it has begun", async || sleeper.has_begun.load(Ordering::SeqCst)).await;

    buyer.cancel(&order).await.expect(200);
    eventually("more is noted", async || waiting().await == 2).await;
    sleeper.go_on.notify_one();

    eventually("both are done", async || waiting().await == 0).await;
}

#[tokio::test]
async fn an_outage_parks_nothing_and_an_aggregates_later_work_waits_behind_its_dead_letter() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(5).await;
    let [stuck, other] = [late_payment(&app, &sale).await, late_payment(&app, &sale).await];
    app.settle().await;
    let notary = Arc::new(Notary::default());
    *notary.failing.lock().unwrap() = Some((stuck.clone(), true));
    let clock = run(&app, notary.clone()).await;
    let done = |order: &str| {
        Vec::from_iter(notary.done.lock().unwrap().iter().filter(|it| it.0 == order).map(|it| it.1.clone()))
    };

    eventually("the outage has lasted", async || {
        clock.advance(TimeDelta::seconds(10));
        app.number("SELECT coalesce(max(outages), 0)::bigint FROM reactor_work").await > 5 && done(&other).len() == 6
    })
    .await;
    assert_eq!((app.admin.list(LETTERS, 20).await, done(&stuck)), (vec![], vec![]));
    assert!(app.reactor("test").await["error"].to_string().contains("did not answer in time"));

    *notary.failing.lock().unwrap() = Some((stuck.clone(), false));
    let letter = when_parked(&app, &clock, 1).await.remove(0);
    assert_eq!((&letter["attempts"], &letter["waiting_behind"], done(&stuck)), (&json!(2), &json!(5), vec![]));

    app.cli_json(&["dead-letters", "discard", letter["id"].as_str().unwrap()]).await;
    eventually("the rest is done", async || done(&stuck).len() == 5).await;
    assert_eq!(done(&stuck), done(&other)[1..]);
    assert_eq!(done(&other)[..3], ["OrderPlaced", "OrderPaymentStarted", "OrderCancelled"]);
}

#[tokio::test]
async fn work_is_found_without_reading_its_backlog_when_the_statistics_say_that_there_is_none() {
    let app = TestApp::with(&[Role::Commands], &[]).await;
    app.sql("ALTER TABLE reactor_work SET (autovacuum_enabled = off); ANALYZE reactor_work").await;
    app.sql(
        "INSERT INTO reactor_work (id, reactor, aggregate_id, position)
         SELECT gen_random_uuid(), 'test', gen_random_uuid(), position FROM generate_series(20000, 1, -1) position",
    )
    .await;
    let mut transaction = app.database.begin().await.unwrap();
    let read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'reactor_work'";
    let before: i64 = sqlx::query_scalar(read).fetch_one(&mut *transaction).await.unwrap();

    let due = sqlx::query_scalar("SELECT position FROM due_work('test', now(), '{}', 3)");
    let due: Vec<i64> = due.fetch_all(&mut *transaction).await.unwrap();

    let after: i64 = sqlx::query_scalar(read).fetch_one(&mut *transaction).await.unwrap();
    assert_eq!(due, [1, 2, 3]);
    assert!((3..=10).contains(&(after - before)), "{} rows were read", after - before);
}
