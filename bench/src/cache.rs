//! Reading one place: from the cache, against an empty route and against Postgres.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sqlx::Executor;
use uuid::Uuid;

use crate::city;
use crate::load::{CONNECTIONS, get, rate};
use crate::report::{median_of, verdict};
use crate::rig::Rig;

const PLACES: usize = 10_000;
const EACH: Duration = Duration::from_secs(4);
const ROWS: [&str; 4] = ["An empty route", "A cached place", "A plain Postgres read", "An unknown id"];

pub async fn run(rig: &Rig, rounds: u32) -> Result<()> {
    rig.crowd(1).await?;
    let place = json!({
        "name": "老街面馆", "other_names": {"en": "Old Street Noodles"}, "category": "restaurant", "address": "老街18号",
        "phone": "0571 0000 0000", "opening_hours": "Mo-Su 06:30-21:00", "rating": 4.5, "dishes": ["牛肉面", "小笼包", "葱油饼"],
    });
    let (node, mut database) = city::site(rig, city::grown(&[place], PLACES)).await?;
    let ids: Vec<Uuid> =
        sqlx::query_scalar("SELECT id FROM places ORDER BY md5(id::text)").fetch_all(&mut database).await?;
    let mut bodies = Vec::new();
    for id in &ids {
        bodies.push(node.call("GET", &format!("/v1/places/{id}"), "", "").await?.1);
    }
    database.execute("CREATE TABLE plain_places (id uuid PRIMARY KEY, body text NOT NULL)").await?;
    let insert = sqlx::query("INSERT INTO plain_places SELECT * FROM unnest($1::uuid[], $2::text[])");
    insert.bind(&ids).bind(&bodies).execute(&mut database).await?;
    database.execute("VACUUM ANALYZE plain_places").await?;

    let reads =
        |ids: &mut dyn Iterator<Item = Uuid>| ids.map(|id| get(format_args!("/v1/places/{id}"))).collect::<Arc<[_]>>();
    let known = reads(&mut ids.into_iter());
    let unknown = reads(&mut (0..200_000).map(|_| Uuid::new_v4()));
    let mut best = (0.0, "");
    for connections in ["2", "4", "8", "16", "32"] {
        let server = rig.baseline(&["plain-read", connections]).await?;
        let tried = (rate(server.address, CONNECTIONS, &known, 200, EACH / 2).await?, connections);
        best = if tried.0 > best.0 { tried } else { best };
    }
    let plain = rig.baseline(&["plain-read", best.1]).await?;
    let empty = [get("/healthz")].into();

    let mut measured = Vec::new();
    for _ in 0..rounds {
        let mut round = Vec::new();
        for (server, requests, status) in
            [(&node, &empty, 200), (&node, &known, 200), (&plain, &known, 200), (&node, &unknown, 404)]
        {
            round.push(rate(server.address, CONNECTIONS, requests, status, EACH).await?);
        }
        measured.push(round);
    }
    let of = |figure: &dyn Fn(&Vec<f64>) -> f64| median_of(&measured, figure);
    println!(
        "\n| {CONNECTIONS} connections | A second | To an empty route | To Postgres, with {} connections |\n|---|--:|--:|--:|",
        best.1
    );
    for (row, name) in ROWS.iter().enumerate() {
        println!(
            "| {name} | {:.0} | {:.2} | {:.2} |",
            of(&|it| it[row]),
            of(&|it| it[row] / it[0]),
            of(&|it| it[row] / it[2])
        );
    }
    println!(
        "0.6 of an empty route: {}. 5 times Postgres: {}",
        verdict(of(&|it| it[1] / it[0]) >= 0.6),
        verdict(of(&|it| it[1] / it[2]) >= 5.0)
    );
    Ok(())
}
