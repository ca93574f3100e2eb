//! Mistakes in a registration stop the program at its start.

use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::sqlx::PgConnection;
use plaza_eventsourcing::{Aggregates, Application, Recorded, Result, aggregates, async_trait};

use crate::connect;
use crate::customer::Customer;

macro_rules! model {
    ($model:ident, $name:literal, $table:literal) => {
        struct $model;

        #[async_trait]
        impl PostgresModel for $model {
            const SPEC: Spec = Spec { name: $name, version: 1, aggregates: aggregates![Customer] };
            const TABLES: &[&str] = &[$table];
            const SCHEMA: &str = concat!("CREATE TABLE ", $table, " (id uuid PRIMARY KEY)");

            async fn apply(_: &mut PgConnection, _: &[&Recorded]) -> Result<()> {
                Ok(())
            }
        }
    };
}

model!(Seats, "seats", "seats");
model!(SameTable, "rows", "seats");
model!(SameName, "seats", "rows");
model!(LibraryTable, "diary", "events");
model!(OddName, "Seat-Map", "seat_map");

fn refusal<M: PostgresModel + 'static>(app: &Application) -> String {
    let register = std::panic::AssertUnwindSafe(|| drop(app.clone().projection::<M>()));
    *std::panic::catch_unwind(register).unwrap_err().downcast().unwrap()
}

#[tokio::test]
async fn a_read_model_needs_its_aggregates_and_names_of_its_own() {
    let (_database, mut app) = connect().await;
    let without_aggregates = Application::new(app.pool().clone(), app.clock().clone(), Aggregates::default());
    app.projection::<Seats>();

    assert_eq!(refusal::<SameTable>(&app), "the read models seats and rows both have a table seats");
    assert_eq!(refusal::<SameName>(&app), "two read models are named seats");
    assert!(refusal::<LibraryTable>(&app).ends_with("has a table events, as the library has"));
    assert!(refusal::<OddName>(&app).contains("only small letters"));
    assert!(refusal::<Seats>(&without_aggregates).ends_with("call `aggregate` for it first"));
}
