//! The library by itself, on Postgres alone. Each test has a server of its own.

#![allow(clippy::unwrap_used)]

mod adopting;
mod commands;
mod customer;
mod migrations;
mod registration;
mod workers;

use plaza_eventsourcing::sqlx;
use plaza_eventsourcing::testing::TestDatabase;
use plaza_eventsourcing::{Application, Namespace};

use self::customer::Customer;

/// An application with the one aggregate, whose database is not migrated yet.
async fn connect() -> (TestDatabase, Application) {
    let database = TestDatabase::start().unwrap();
    let mut app = Application::connect(&Namespace::new("shop"), &database.url()).await.unwrap();
    app.aggregate::<Customer>();
    (database, app)
}

async fn start() -> (TestDatabase, Application) {
    let (database, app) = connect().await;
    app.migrate().await.unwrap();
    (database, app)
}

async fn number(app: &Application, select: &str) -> i64 {
    sqlx::query_scalar(select).fetch_one(app.pool()).await.unwrap()
}

async fn sql(app: &Application, statements: &str) {
    sqlx::raw_sql(statements).execute(app.pool()).await.unwrap();
}
