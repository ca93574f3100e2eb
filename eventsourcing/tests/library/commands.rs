//! Commands with an application's own errors, metadata and rows.

use futures_util::future::join_all;
use plaza_eventsourcing::testing::Scenario;
use plaza_eventsourcing::{CommandError, Context, EventMetadata, UnitOfWork, Uuid, aggregates};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::customer::{Command, Customer, Event, TooFewPoints};
use crate::{number, sql, start};

type Work<'a> = UnitOfWork<'a, TooFewPoints>;

const ANN: Uuid = Uuid::from_u128(1);
const BEN: Uuid = Uuid::from_u128(2);

#[tokio::test]
async fn an_ordinary_aggregate_is_never_overdrawn_by_two_engines_and_a_thousand_commands_at_once() {
    let (_database, app) = start().await;
    let engines = [app.engine::<TooFewPoints>(), app.engine()];
    engines[0].run(Context::default(), |work| work.execute::<Customer>(ANN, Command::Earn(300))).await.unwrap();

    let spend = |work: &mut Work<'_>| work.execute::<Customer>(ANN, Command::Spend(1));
    let results = join_all((0..1000).map(|index| engines[index % 2].run(Context::default(), spend))).await;

    let errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
    assert_eq!(errors, vec![CommandError::Refused { refusal: TooFewPoints, position: 601 }; 400]);
    assert!(number(&app, "SELECT count(DISTINCT commit_id) FROM events").await < 100, "they are committed in groups");
}

#[tokio::test]
async fn a_handler_that_waits_fails_its_own_command_and_no_other() {
    let (_database, app) = start().await;
    let engine = app.engine::<TooFewPoints>();

    let (waiting, other) = tokio::join!(
        engine.run(Context::default(), |work| work.execute::<Customer>(ANN, Command::Wait)),
        engine.run(Context::default(), |work| work.execute::<Customer>(ANN, Command::Earn(1))),
    );

    assert!(matches!(waiting, Err(CommandError::Fault(_))), "{waiting:?}");
    assert_eq!(other.unwrap().position, 1);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Origin<Till> {
    actor: String,
    till: Till,
}

impl<Till: Serialize> EventMetadata for Origin<Till> {}

#[tokio::test]
async fn metadata_is_read_back_as_its_own_type_and_must_be_strings() {
    let (_database, app) = start().await;
    let engine = app.engine::<TooFewPoints>();
    let earn = |work: &mut Work<'_>| work.execute::<Customer>(ANN, Command::Earn(1));
    let origin = Origin { actor: "clerk:\"7\"".to_owned(), till: "东门".to_owned() };

    engine.run(origin.clone().into(), earn).await.unwrap();
    let with_number = engine.run(Origin { actor: String::new(), till: 7 }.into(), earn).await;

    assert!(with_number.unwrap_err().to_string().starts_with("metadata must be an object of strings"));
    let commits = app.reader().after(Default::default()).await.unwrap();
    let events = plaza_eventsourcing::subscription::Selection::all_of(&commits, aggregates![Customer]).unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|it| it.metadata.parse::<Origin<String>>().unwrap())), [origin]);
}

#[tokio::test]
async fn a_row_commits_with_its_event_and_one_that_cannot_be_written_fails_only_its_own_command() {
    let (_database, app) = start().await;
    sql(&app, "CREATE TABLE emails (address text PRIMARY KEY, id uuid NOT NULL)").await;
    let engine = app.engine::<TooFewPoints>();
    let sign_up = |number: u128| {
        let id = Uuid::from_u128(number);
        // The last one asks for the address of the first.
        let row = json!({"id": id, "address": format!("{}@shop.example", number % 200)});
        engine.run(Context::default(), move |work| {
            work.create::<Customer>(id, Command::Earn(1))?;
            work.require_write(
                "INSERT INTO emails VALUES ($1->>'address', ($1->>'id')::uuid) ON CONFLICT DO NOTHING",
                &row,
            )
        })
    };

    let results = join_all((0..=200).map(sign_up)).await;

    assert_eq!(Vec::from_iter(results.into_iter().filter_map(Result::err)), [CommandError::NotWritten]);
    assert_eq!(number(&app, "SELECT count(*) FROM emails JOIN events ON aggregate_id = id::text").await, 200);
    assert_eq!(number(&app, "SELECT count(*) FROM events").await, 200);
    assert!(number(&app, "SELECT count(DISTINCT commit_id) FROM events").await < 20, "they are committed in groups");
}

#[tokio::test]
async fn a_statement_that_postgres_refuses_takes_its_events_with_it() {
    let (_database, app) = start().await;
    let engine = app.engine::<TooFewPoints>();

    let (broken, other) = tokio::join!(
        engine.run(Context::default(), |work| {
            work.create::<Customer>(ANN, Command::Earn(1))?;
            work.write("DELETE FROM no_such_table", &())
        }),
        engine.run(Context::default(), |work| work.create::<Customer>(BEN, Command::Earn(1))),
    );

    assert!(broken.unwrap_err().to_string().contains("no_such_table"));
    assert_eq!((other.unwrap().position, number(&app, "SELECT log_head()").await), (1, 1));
}

#[test]
fn a_scenario_knows_the_claims_of_its_past_events() {
    let rename = |work: &mut Work<'_>| work.execute::<Customer>(BEN, Command::Name("ann"));

    let error = Scenario::new().given::<Customer>(ANN, [Event::Named("ann".into())]).when(rename).error();

    assert_eq!(error.to_string(), "ann is taken");
    Scenario::new().when(rename).then::<Customer>(BEN, [Event::Named("ann".into())]).and_nothing_else();
}

#[test]
#[should_panic(expected = "the unit also wrote")]
fn a_scenario_fails_on_an_event_that_was_not_expected() {
    Scenario::new().when(|work: &mut Work<'_>| work.execute::<Customer>(ANN, Command::Earn(1))).and_nothing_else();
}

#[test]
#[should_panic(expected = "the events of Customer")]
fn a_scenario_fails_on_another_event_than_was_expected() {
    let outcome = Scenario::new().when(|work: &mut Work<'_>| work.execute::<Customer>(ANN, Command::Earn(1)));
    outcome.then::<Customer>(ANN, [Event::Earned(1)]).and_nothing_else();
}
