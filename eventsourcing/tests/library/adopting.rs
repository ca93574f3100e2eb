//! Taking over the table of postgres-es.

use std::collections::HashMap;

use clap::Parser;
use cqrs_es::persist::PersistedEventRepository;
use plaza_eventsourcing::{Application, Context, aggregate_id, cli, verify};
use postgres_es::PostgresEventRepository;

use crate::customer::{Command, Customer, RULES, TooFewPoints};
use crate::{connect, number, sql};

const TABLE: &str = "CREATE TABLE events (
    aggregate_type text NOT NULL, aggregate_id text NOT NULL, sequence bigint NOT NULL CHECK (sequence >= 0),
    event_type text NOT NULL, event_version text NOT NULL, payload json NOT NULL, metadata json NOT NULL,
    PRIMARY KEY (aggregate_type, aggregate_id, sequence)
)";
const BEN: &str = "01900000-0000-7000-8000-000000000002";

#[derive(Parser)]
struct Program {
    #[command(subcommand)]
    command: cli::Command,
}

async fn run(app: &Application, command: &str) -> Result<(), String> {
    let command = Program::parse_from(["shop", command]).command;
    command.run(app, cli::Output::default()).await.map_err(|error| format!("{error:#}"))
}

async fn use_postgres_es(app: &Application) {
    sql(app, TABLE).await;
    let framework = postgres_es::postgres_cqrs::<Customer>(app.pool().unguarded(), Vec::new(), RULES);
    let metadata = HashMap::from([("actor".to_owned(), "old".to_owned())]);
    framework.execute_with_metadata("customer-ann", Command::Name("ann"), metadata).await.unwrap();
    framework.execute(BEN, Command::Earn(1)).await.unwrap();
    framework.execute("customer-ann", Command::Earn(5)).await.unwrap();
}

#[tokio::test]
async fn one_command_turns_the_table_of_postgres_es_into_a_log_that_goes_on() {
    let (database, app) = connect().await;
    use_postgres_es(&app).await;
    // An update moves a row to the end of its table, behind the aggregate's later event.
    sql(&app, "UPDATE events SET event_type = event_type WHERE event_type = 'Named'").await;
    assert!(run(&app, "migrate").await.unwrap_err().contains("run the command `adopt`"));

    run(&app, "adopt").await.unwrap();

    let engine = app.engine::<TooFewPoints>();
    let ann = aggregate_id("customer-ann");
    let spent = engine.run(Context::default(), move |work| work.execute::<Customer>(ann, Command::Spend(10))).await;
    assert_eq!(spent.unwrap().position, 4);
    let renamed =
        engine.run(Context::default(), |work| work.execute::<Customer>(aggregate_id(BEN), Command::Name("ann")));
    assert_eq!(renamed.await.unwrap_err().to_string(), "ann is taken");
    assert!(verify::verify(&app, false, &|_, _, _| ()).await.unwrap().ok);

    // New connections, because the old ones have prepared statements for the old table.
    let repository =
        PostgresEventRepository::new(plaza_eventsourcing::sqlx::PgPool::connect(&database.url()).await.unwrap());
    let events = repository.get_events::<Customer>(&ann.to_string()).await.unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|event| &*event.event_type)), ["Named", "Earned", "Spent"]);
    assert_eq!(events[0].metadata, serde_json::json!({"actor": "old", "original_id": "customer-ann"}));
    assert_eq!(repository.get_events::<Customer>(BEN).await.unwrap().len(), 1);
    assert_eq!(number(&app, "SELECT count(*) FROM events_of_postgres_es").await, 3);
    assert!(run(&app, "adopt").await.unwrap_err().contains("has a log already"));
}

#[tokio::test]
async fn an_event_that_cannot_be_read_is_named_and_the_table_stays_as_it_was() {
    let (_database, app) = connect().await;
    use_postgres_es(&app).await;
    sql(&app, "UPDATE events SET payload = '{\"Lost\": 1}' WHERE sequence = 2").await;

    let error = run(&app, "adopt").await.unwrap_err();

    assert!(error.contains("nothing was changed: Customer customer-ann, sequence 2: cannot read Earned"), "{error}");
    assert_eq!(number(&app, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, 1);
    assert_eq!(number(&app, "SELECT count(*) FROM events").await, 3);
}
