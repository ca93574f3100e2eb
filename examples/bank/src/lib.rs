//! A bank: its projection, its reactor, and their registration.

pub mod account;
pub mod http;

use std::sync::Arc;

use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::reactor::{self, Reacted, Reactor};
use plaza_eventsourcing::sqlx::{self, PgConnection};
use plaza_eventsourcing::{AnyEvent, Application, Context, Engine, Recorded, Result, Uuid, aggregates, async_trait};

use self::account::{Account, Command, Event, Refusal};

#[derive(Clone)]
pub struct Bank {
    pub engine: Engine<Refusal>,
    pub balances: Arc<ReadModel>,
}

impl Bank {
    pub fn register(app: &mut Application) -> Self {
        let engine = app.engine();
        app.aggregate::<Account>().reactor(Arc::new(WelcomeBonus { engine: engine.clone() }));
        Self { engine, balances: app.projection::<Balances>() }
    }
}

struct Balances;

#[async_trait]
impl PostgresModel for Balances {
    const SPEC: Spec = Spec { name: "balances", version: 1, aggregates: aggregates![Account] };
    const TABLES: &[&str] = &["balances"];
    const SCHEMA: &str = "CREATE TABLE balances (id uuid PRIMARY KEY, balance bigint NOT NULL)";
    const REBUILD_BATCH_EVENTS: usize = 50_000;

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let changes = events.iter().filter_map(|recorded| recorded.event.of::<Account>());
        let (ids, amounts): (Vec<Uuid>, Vec<i64>) = changes.map(|(id, event)| (id, event.change())).unzip();
        let add =
            "INSERT INTO balances SELECT id, sum(by) FROM unnest($1::uuid[], $2::bigint[]) change (id, by) GROUP BY id
                   ON CONFLICT (id) DO UPDATE SET balance = balances.balance + excluded.balance";
        sqlx::query(add).bind(ids).bind(amounts).execute(connection).await?;
        Ok(())
    }
}

/// Gives each new account 10. A reactor may get an event twice, so the account grants the bonus only once.
struct WelcomeBonus {
    engine: Engine<Refusal>,
}

#[async_trait]
impl Reactor for WelcomeBonus {
    fn spec(&self) -> reactor::Spec {
        reactor::Spec::new("welcome_bonus", aggregates![Account])
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event.of::<Account>(), Some((_, Event::Opened)))
    }

    async fn react(&self, opened: &Recorded) -> Result<Reacted> {
        let id = opened.event.aggregate_id();
        self.engine.run(Context::default(), move |work| work.execute::<Account>(id, Command::GrantBonus(10))).await?;
        Ok(Reacted::Done)
    }
}
