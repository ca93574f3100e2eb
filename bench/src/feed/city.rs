//! The users, follows and posts, written straight into the log, and the same in plain tables for the baseline.

use anyhow::Result;
use plaza_domain::post::{PostEvent, PostText, Published};
use plaza_domain::time::Time;
use plaza_identity::Key;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use sqlx::{Executor, PgConnection};
use uuid::Uuid;

use crate::process::measure;
use crate::report::mib;
use crate::rig::Rig;

pub const POSTS: usize = 1_000_000;
const AT_ONCE: usize = 20_000;
const WORDS: &str = "the broth was rich and worth a queue we came back for tea by river with friends on Sunday fine \
                     court pool run 面馆 好吃 排队 周末 朋友 咖啡 环境 不错 推荐 篮球 跑步 老街";

pub async fn build(rig: &Rig, database: &mut PgConnection, users: &[Uuid]) -> Result<()> {
    eprintln!("Writing follows and {POSTS} posts");
    database.execute("SET work_mem = '512MB'; SELECT setseed(0.7); UPDATE accounts SET name = 'A neighbour'").await?;
    let follows = sqlx::query(include_str!("follows.sql")).bind(users).execute(&mut *database).await?.rows_affected();
    write_posts(database).await?;
    for name in ["posts", "follows"] {
        let (elapsed, peak) = measure(rig.cli(&["replay", name]))?;
        println!(
            "`replay {name}` of {follows} follows and {POSTS} posts: {:.0} s, {} MiB",
            elapsed.as_secs_f64(),
            mib(peak)
        );
    }
    database.execute(include_str!("plain.sql")).await?;
    Ok(())
}

async fn write_posts(database: &mut PgConnection) -> Result<()> {
    let keys: Vec<Key> =
        sqlx::query_as("SELECT id, key FROM accounts WHERE role = 'user'").fetch_all(&mut *database).await?;
    let mut random = StdRng::seed_from_u64(7);
    let words = Vec::from_iter(WORDS.split_whitespace());
    database
        .execute("CREATE TABLE plain_posts (position bigint, id uuid, author_id uuid, likes bigint, json text)")
        .await?;
    for _ in 0..POSTS / AT_ONCE {
        let mut ids = Vec::new();
        let mut payloads = Vec::new();
        let mut plain = Vec::new();
        for _ in 0..AT_ONCE {
            let id = Uuid::now_v7();
            let key = &keys[random.random_range(0..keys.len())];
            let body = Vec::from_iter((0..30).filter_map(|_| words.choose(&mut random).copied())).join(" ");
            let at = Time::from_timestamp_millis((id.as_u128() >> 80) as i64).unwrap_or_default();
            let ready = json!({
                "id": id, "title": null, "body": body, "images": [], "place_id": null, "rating": null, "hidden": false,
                "parent_id": null, "comments": 0, "from_place": false, "verified": false, "created_at": at,
            });
            let text = key.encrypt(id, &PostText { title: None, body })?;
            let post = Published {
                author_id: key.id,
                at,
                place_id: None,
                rating: None,
                images: Vec::new(),
                from_place: false,
                text,
            };
            ids.push(id);
            payloads.push(serde_json::to_string(&PostEvent::PostPublished(post.into()))?);
            plain.push(ready.to_string().trim_end_matches('}').to_owned());
        }
        let insert = sqlx::query(
            "WITH new AS MATERIALIZED (
                 SELECT *, (SELECT max(position) FROM events) + number AS position
                 FROM unnest($1::uuid[], $2::text[], $3::text[]) WITH ORDINALITY AS new (id, payload, json, number)
             ), plain AS (
                 INSERT INTO plain_posts SELECT position, id, (payload::json->>'author_id')::uuid, 0, json FROM new
             )
             INSERT INTO events SELECT 'post', id, 1, 'PostPublished', '1', payload::json, '{}', position,
                                       md5('post' || position / 100)::uuid, now() FROM new",
        );
        insert.bind(ids).bind(payloads).bind(plain).execute(&mut *database).await?;
    }
    Ok(())
}
