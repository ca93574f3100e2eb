//! Projections, reactors and schedulers without NATS or Redis.

use std::sync::Arc;
use std::time::Duration;

use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::reactor::{self, Deadline, DeadlinesRequest, Reacted, Reactor, Scheduler};
use plaza_eventsourcing::sqlx::{self, PgConnection};
use plaza_eventsourcing::transfer::json_lines;
use plaza_eventsourcing::{
    AnyEvent, Application, CancellationToken, Context, Engine, Recorded, Result, Timed, Uuid, aggregates, async_trait,
    effects, verify,
};

use crate::customer::{Command, Customer, Event, TooFewPoints};
use crate::{number, sql, start};

const ANN: Uuid = Uuid::from_u128(1);

/// Points lapse a day after they were last earned.
struct Points;

#[async_trait]
impl PostgresModel for Points {
    const SPEC: Spec = Spec { name: "points", version: 1, aggregates: aggregates![Customer] };
    const TABLES: &[&str] = &["points"];
    const SCHEMA: &str = "CREATE TABLE points (id uuid PRIMARY KEY, due_at timestamptz, position bigint)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        for recorded in events {
            let Some((id, event)) = recorded.event.of::<Customer>() else { continue };
            let earned_at = matches!(event, Event::Earned(_)).then_some(recorded.recorded_at);
            let set = "INSERT INTO points VALUES ($1, $2 + interval '1 day', $3)
                       ON CONFLICT (id) DO UPDATE SET due_at = excluded.due_at, position = $3";
            sqlx::query(set).bind(id).bind(earned_at).bind(recorded.position).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

struct Lapse {
    points: Arc<ReadModel>,
    engine: Engine<TooFewPoints>,
}

#[async_trait]
impl Scheduler for Lapse {
    fn name(&self) -> &'static str {
        "lapse"
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT * FROM points WHERE due_at <= $1 AND (due_at, position) > ($2, $3) ORDER BY 2, 3 LIMIT $4";
        self.points.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }

    async fn decide(&self, id: Uuid, _set_at: i64) -> Result<i64> {
        let spent = self.engine.run(Context::default(), move |work| {
            let points = work.read::<Customer>(id)?.points;
            work.execute::<Customer>(id, Command::Spend(points))
        });
        Ok(spent.await?.position)
    }
}

/// Its effect is a row in the table `letters`.
struct Letters(Application);

#[async_trait]
impl Reactor for Letters {
    fn spec(&self) -> reactor::Spec {
        reactor::Spec { reaches_outside: true, ..reactor::Spec::new("letters", aggregates![Customer]) }
    }

    fn wants(&self, _: &AnyEvent) -> bool {
        true
    }

    async fn react(&self, recorded: &Recorded) -> Result<Reacted> {
        sqlx::query("INSERT INTO letters VALUES ($1)").bind(recorded.position).execute(self.0.pool()).await?;
        Ok(Reacted::Done)
    }
}

async fn eventually(app: &Application, select: &str, expected: i64) {
    for _ in 0..3000 {
        if number(app, select).await == expected {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("{select} never gave {expected}");
}

async fn earn(engine: &Engine<TooFewPoints>) -> i64 {
    engine.run(Context::default(), |work| work.execute::<Customer>(ANN, Command::Earn(1))).await.unwrap().position
}

#[tokio::test]
async fn a_scheduler_acts_when_its_deadline_has_passed_and_verify_repairs_its_read_model() {
    let (_database, mut app) = start().await;
    let engine = app.engine();
    let points = app.projection::<Points>();
    app.scheduler(Arc::new(Lapse { points: points.clone(), engine: engine.clone() }));
    app.invariant("no spending", "SELECT aggregate_id FROM events WHERE event_type = 'Spent' AND position <= $1");
    tokio::spawn(app.clone().run_workers(CancellationToken::new()));
    let failing = async |repair| {
        let report = verify::verify(&app, repair, &|_, _, _| ()).await.unwrap();
        Vec::from_iter(report.checks.into_iter().filter(|check| !check.passes()).map(|check| check.name))
    };

    points.reach(earn(&engine).await).await.unwrap();
    sql(&app, "UPDATE points SET position = 9").await;
    assert_eq!(failing(false).await, ["read model points"]);
    assert_eq!((failing(true).await.len(), number(&app, "SELECT log_head()").await), (0, 1));

    app.clock().advance(chrono::TimeDelta::days(1));

    eventually(&app, "SELECT count(*) FROM points WHERE due_at IS NULL", 1).await;
    assert_eq!(failing(false).await, ["no spending"]);
}

#[tokio::test]
async fn outside_effects_wait_while_they_are_paused_and_are_not_repeated_for_an_imported_log() {
    let with_letters = async || {
        let (database, mut app) = start().await;
        sql(&app, "CREATE TABLE letters (position bigint)").await;
        app.reactor(Arc::new(Letters(app.clone())));
        (database, app)
    };
    let (_database, app) = with_letters().await;
    effects::pause(app.pool(), "a test").await.unwrap();
    tokio::spawn(app.clone().run_workers(CancellationToken::new()));

    earn(&app.engine()).await;
    eventually(&app, "SELECT count(*) FROM reactor_work", 1).await;
    assert_eq!(number(&app, "SELECT count(*) FROM letters").await, 0);
    effects::resume(app.pool()).await.unwrap();
    eventually(&app, "SELECT count(*) FROM letters", 1).await;

    let mut file = Vec::new();
    json_lines::export(app.log(), &mut file, &|_, _, _| ()).await.unwrap();
    let (_other_database, other) = with_letters().await;
    json_lines::import(&other, &file[..], 0, &|_, _, _| ()).await.unwrap();
    tokio::spawn(other.clone().run_workers(CancellationToken::new()));
    earn(&other.engine()).await;
    eventually(&other, "SELECT count(*) FROM letters WHERE position = 2", 1).await;
    assert_eq!(number(&other, "SELECT count(*) FROM letters").await, 1);
}
