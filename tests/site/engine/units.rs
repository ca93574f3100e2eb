//! What a unit may rely on.

use futures_util::future::join_all;
use plaza_domain::stock::{Quota, Stock, StockCommand};
use plaza_eventsourcing::log::{Checkpoint, Log};

use super::*;

#[tokio::test]
async fn the_engine_and_stock_cqrs_es_make_the_same_events_of_the_same_commands() {
    let servers = Servers::start().await;
    servers
        .sql(
            "CREATE SCHEMA stock; CREATE TABLE stock.events AS SELECT aggregate_type, aggregate_id, sequence,
                 event_type, event_version, payload, metadata FROM events",
        )
        .await;
    let url = format!("{}?options=-csearch_path%3Dstock", servers.stack.urls.database);
    let framework = postgres_es::postgres_cqrs::<Stock>(sqlx::PgPool::connect(&url).await.unwrap(), Vec::new(), ());
    let mut commands = vec![StockCommand::Open(Quota { stock: Some(6), per_user_limit: 2 })];
    commands.extend((0..90_u128).map(|step| {
        let user_id = Uuid::from_u128(step * step % 7).into();
        let order_id = Uuid::from_u128(step).into();
        match step % 10 {
            2 | 5 | 6 => StockCommand::Release { user_id, order_id, quantity: 1, round: None },
            9 => StockCommand::Change { stock: Some(step as u32 % 8), per_user_limit: None },
            _ => StockCommand::Reserve { user_id, order_id, quantity: 1 },
        }
    }));

    let engine = engine(&servers);
    let run =
        |command: StockCommand| engine.run(operator(), move |work| work.execute::<Stock>(A.into(), command.clone()));
    let mut ours = vec![run(commands[0].clone()).await.is_ok()];
    ours.extend(join_all(commands[1..].iter().cloned().map(run)).await.iter().map(Result::is_ok));
    let mut theirs = Vec::new();
    for command in commands {
        theirs.push(framework.execute(&A.to_string(), command).await.is_ok());
    }

    let events = async |table: &str| {
        let row = "(aggregate_type, aggregate_id, sequence, event_type, event_version, payload::jsonb)::text";
        let select = format!("SELECT {row} FROM {table} ORDER BY sequence");
        sqlx::query_scalar::<_, String>(&select).fetch_all(&servers.database).await.unwrap()
    };
    assert_eq!(ours, theirs);
    assert_eq!(events("events").await, events("stock.events").await);
    assert!(servers.head().await > 30 && ours.contains(&false));
    assert!(servers.number("SELECT count(DISTINCT commit_id) FROM events").await < 5, "they were committed together");
}

#[tokio::test]
async fn units_over_two_aggregates_are_atomic_among_three_engines_and_leave_no_gap() {
    let servers = Servers::start().await;
    let engines = [engine(&servers), engine(&servers), engine(&servers)];
    fill(&engines[0], A, 100).await.unwrap();
    let transfers = async |engine: &Engine| {
        let mut moved = 0;
        for _ in 0..10 {
            let transfer = engine.run(operator(), |work| {
                work.execute::<Jar>(B, JarEvent::Filled { cents: 1 })?;
                work.execute::<Jar>(A, JarEvent::Filled { cents: -1 })
            });
            let outcome = outcome(&transfer.await);
            assert!(["done", "empty"].contains(&outcome.as_str()), "{outcome}");
            moved += i64::from(outcome == "done");
        }
        moved
    };

    let moved: i64 = join_all(engines.iter().cycle().take(15).map(transfers)).await.into_iter().sum();

    assert_eq!((moved, cents(&engines[1], A).await, cents(&engines[2], B).await), (100, 0, 100));
    assert!(servers.metric("plaza_engine_conflicts_total") > 0.0);
    assert_eq!((servers.number("SELECT count(*) FROM events").await, servers.head().await), (201, 201));
    let backwards = "SELECT count(*) FROM events a JOIN events b ON b.position = a.position + 1 WHERE b.recorded_at < a.recorded_at";
    assert_eq!(servers.number(backwards).await, 0);
}

#[tokio::test]
async fn a_claim_has_one_holder_among_engines_and_within_a_batch() {
    let servers = Servers::start().await;
    let engines = [engine(&servers), engine(&servers)];
    let label =
        |n: usize| execute(&engines[n % 2], Uuid::from_u128(n as u128), JarEvent::Labelled { label: "honey".into() });

    let results = join_all((0..10).map(label)).await;

    let winners: Vec<_> = (0..10).filter(|n| outcome(&results[*n]) != "Taken").collect();
    assert_eq!(winners.len(), 1);
    let claim = || plaza_eventsourcing::Claim { namespace: "label", key: "honey".into() };
    let holder = engine(&servers).run(operator(), move |work| work.holder(claim())).await.unwrap().value;
    assert_eq!(holder, Some(Uuid::from_u128(winners[0] as u128)));
}

#[tokio::test]
async fn a_bad_unit_fails_alone() {
    let servers = Servers::start().await;
    let engine = engine(&servers);
    fill(&engine, A, 1).await.unwrap();
    let label = |label: String| execute(&engine, A, JarEvent::Labelled { label });
    let twice = |work: &mut plaza_commands::UnitOfWork| {
        work.execute::<Jar>(A, JarEvent::Filled { cents: -1 })?;
        work.execute::<Jar>(A, JarEvent::Filled { cents: -1 })
    };

    let results = tokio::join!(
        fill(&engine, A, 10),
        label("a\0b".into()),
        label("x".repeat(256 * 1024)),
        engine.run(operator(), |_| -> Result<bool, _> { panic!("a mistake in a rule") }),
        engine.run(operator(), twice),
        // Only Postgres notices this one.
        engine.run(operator(), |work| work.create::<Jar>(A, JarEvent::Filled { cents: 5 }).map(|()| true)),
        label(r"not NUL: \u0000".into()),
        fill(&engine, A, 100),
    );

    let outcomes = <[_; 8]>::from(results).map(|result| outcome(&result));
    assert_eq!(outcomes, ["done", "Unstorable", "Unstorable", "Fault", "Fault", "Fault", "done", "done"]);
    assert_eq!((cents(&engine, A).await, servers.head().await), (111, 4));
}

#[tokio::test]
async fn a_panic_in_apply_writes_nothing_and_the_engine_goes_on() {
    let servers = Servers::start().await;
    let engine = engine(&servers);

    let failed = execute(&engine, A, JarEvent::Labelled { label: "a mistake in apply".into() }).await;
    fill(&engine, A, 1).await.unwrap();

    assert_eq!((outcome(&failed).as_str(), servers.head().await), ("Unavailable", 1));
}

#[tokio::test]
async fn a_cache_smaller_than_the_work_only_costs_loads() {
    let servers = Servers::start().await;
    let settings = EngineSettings { cache: 8, ..Default::default() };
    let engine = Engine::start(&servers.postgres(), settings, Default::default());
    let jars = || (0..300).map(Uuid::from_u128);

    for _ in 0..3 {
        assert!(join_all(jars().map(|jar| fill(&engine, jar, 2))).await.iter().all(Result::is_ok));
    }

    assert_eq!(join_all(jars().map(|jar| cents(&engine, jar))).await, [6; 300]);
}

#[tokio::test]
async fn a_reader_stops_only_between_commits() {
    let servers = Servers::start().await;
    let engine = engine(&servers);
    let log = Log::new(servers.pool());
    let big_unit = |work: &mut plaza_commands::UnitOfWork| {
        (0..1500).try_for_each(|_| work.create::<Jar>(Uuid::new_v4(), JarEvent::Filled { cents: 1 }))
    };
    assert!(join_all((0..7).map(|_| engine.run(operator(), big_unit))).await.iter().all(Result::is_ok));

    let mut read = Checkpoint::default();
    let mut ends = Vec::new();
    while let Some(last) = log.page_after(read).await.unwrap().pop() {
        assert!(last.ends_commit);
        read = last.checkpoint();
        ends.push(read.position);
    }

    assert!(ends.len() > 1 && ends.iter().all(|end| end % 1500 == 0) && read.position == 10_500, "{ends:?}");
}
