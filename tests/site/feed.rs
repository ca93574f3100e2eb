//! The feed, against its definition: my posts and those of everyone I follow now, newest first.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use plaza::settings::Role;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Client, TestApp, each};

/// Small enough that every author crosses the threshold, and every inbox overflows.
const SMALL: [&str; 3] = ["--rate-limit-scale=1000", "--feed-pull-from=3", "--feed-inbox-posts=6"];

/// The definition. It shares nothing with the site.
#[derive(Default)]
struct Model {
    follows: BTreeSet<(usize, usize)>,
    blocks: BTreeSet<(usize, usize)>,
    /// Each with its author, oldest first.
    posts: Vec<(usize, String)>,
    hidden: BTreeSet<String>,
    suspended: BTreeSet<usize>,
    likes: BTreeSet<(usize, String)>,
}

impl Model {
    /// Each post's id, and whether the reader likes it.
    fn feed(&self, reader: usize) -> Vec<Value> {
        let is_read = |author: usize| {
            (author == reader || self.follows.contains(&(reader, author))) && !self.suspended.contains(&author)
        };
        let posts = self.posts.iter().rev().filter(|(author, id)| is_read(*author) && !self.hidden.contains(id));
        posts.map(|(_, id)| json!([id, self.likes.contains(&(reader, id.clone()))])).collect()
    }

    async fn compare(&self, reader: usize, client: &Client, limit: u32, context: &str) {
        let served = client.list("/v1/me/feed", limit).await;
        let served = Vec::from_iter(served.iter().map(|post| json!([post["id"], post["liked"]])));
        assert_eq!(served, self.feed(reader), "{context}, reader {reader}, pages of {limit}");
    }

    /// Does one random thing on the site, and notes what the definition makes of it.
    async fn step(&mut self, app: &TestApp, users: &[Client], random: &mut StdRng) {
        let one = random.random_range(0..users.len());
        let other = random.random_range(0..users.len());
        let user = &users[one];
        let path = |list: &str| format!("/v1/users/{}/{list}", users[other].id);
        let recent = self.posts.len().saturating_sub(random.random_range(1..20));
        let is_blocked =
            |model: &Self, other| model.blocks.contains(&(one, other)) || model.blocks.contains(&(other, one));
        let may_meet = |model: &Self, other| {
            !is_blocked(model, other) && !model.suspended.contains(&one) && !model.suspended.contains(&other)
        };
        match (random.random_range(0..100), self.posts.get(recent).cloned()) {
            (0..45, _) if !self.suspended.contains(&one) => self.posts.push((one, user.say("A post").await)),
            (45..63, _) => {
                let is_allowed = one != other && may_meet(self, other);
                assert_eq!(user.put(&path("follow")).await.status == 200, is_allowed);
                self.follows.extend(is_allowed.then_some((one, other)));
            }
            (63..73, _) => drop((user.delete(&path("follow")).await.expect(204), self.follows.remove(&(one, other)))),
            (73..75, _) if one != other => {
                user.put(&path("block")).await.expect(200);
                self.blocks.insert((one, other));
                self.follows.retain(|pair| ![(one, other), (other, one)].contains(pair));
            }
            (75..83, _) => drop((user.delete(&path("block")).await.expect(204), self.blocks.remove(&(one, other)))),
            (83..89, Some((author, post))) => {
                drop((users[author].delete_post(&post).await.expect(204), self.posts.remove(recent)))
            }
            (89..94, Some((author, post))) => {
                let is_allowed = may_meet(self, author) && !self.hidden.contains(&post);
                assert_eq!(user.like(&post).await.status == 200, is_allowed);
                self.likes.extend(is_allowed.then_some((one, post)));
            }
            (94..97, Some((_, post))) => {
                let post = self.hidden.first().filter(|_| random.random()).cloned().unwrap_or(post);
                let method =
                    if self.hidden.remove(&post) || !self.hidden.insert(post.clone()) { "DELETE" } else { "PUT" };
                app.admin.send(method, &format!("/v1/admin/posts/{post}/hidden"), "").await;
            }
            (97..99, _) => {
                let (method, who) = self.suspended.pop_first().map_or(("PUT", one), |who| ("DELETE", who));
                self.suspended.extend((method == "PUT").then_some(who));
                app.admin.send(method, &format!("/v1/admin/users/{}/suspension", users[who].id), "").await;
            }
            (99, _) => app.redis::<()>(&["FLUSHALL"]).await,
            _ => {}
        }
    }
}

#[tokio::test]
async fn after_any_history_every_feed_equals_its_definition() {
    let app = TestApp::with(&Role::ALL, &SMALL).await;
    let mut was_pulled = false;
    for seed in 0..std::env::var("PLAZA_TEST_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        let users = app.users(6).await;
        let mut model = Model::default();
        let mut random = StdRng::seed_from_u64(seed);
        for step in 0..250 {
            // This reader asks for no position, so its inbox is made and filled while the change is on its way.
            let hasty = users[random.random_range(0..users.len())].with("plaza-position", 0);
            tokio::join!(model.step(&app, &users, &mut random), hasty.read("/v1/me/feed?limit=2"));
            let reader = random.random_range(0..users.len());
            let limit = [3, 5, 40][random.random_range(0..3)];
            model.compare(reader, &users[reader], limit, &format!("seed {seed}, step {step}")).await;
            was_pulled |= step % 25 == 0 && !app.redis::<Vec<String>>(&["KEYS", "*:cache:outbox:*"]).await.is_empty();
        }
    }

    let reads =
        |result| app.metric(&format!(r#"plaza_cache_reads_total{{cache="feeds",layer="redis",result="{result}"}}"#));
    assert!(
        was_pulled && reads("hit") > 200.0 && reads("miss") > 200.0,
        "{was_pulled}, {}, {}",
        reads("hit"),
        reads("miss")
    );
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
}

/// `PLAZA_TEST_GRAPH` may name a file with a follower's and a followee's number on each line.
#[tokio::test]
async fn on_a_whole_graph_every_feed_equals_its_definition() {
    let mut random = StdRng::seed_from_u64(7);
    let mut model = Model::default();
    let edges: Vec<(usize, usize)> = match std::env::var("PLAZA_TEST_GRAPH") {
        Ok(path) => Vec::from_iter(std::fs::read_to_string(path).unwrap().lines().map(|line| {
            let mut numbers = line.split_whitespace().map(|number| number.parse().unwrap());
            (numbers.next().unwrap(), numbers.next().unwrap())
        })),
        Err(_) => (0..150)
            .map(|_| (random.random_range(10..20), random.random_range(0..10) * random.random_range(0..10) / 9))
            .collect(),
    };
    let count = edges.iter().map(|edge| edge.0.max(edge.1)).max().unwrap() + 1;
    let pull_from = format!("--feed-pull-from={}", edges.len() / count);
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", &pull_from, "--feed-inbox-posts=30"]).await;
    let users = app.users(count).await;
    let send = async |method, edges: &[(usize, usize)]| {
        let sent = edges.iter().map(async |(one, other)| {
            assert!(users[*one].send(method, &format!("/v1/users/{}/follow", users[*other].id), "").await.status < 300);
        });
        stream::iter(sent).buffer_unordered(50).count().await;
    };

    for (round, (method, edges)) in
        [("PUT", &edges[..]), ("PUT", &[]), ("DELETE", &edges[..edges.len() / 3])].into_iter().enumerate()
    {
        send(method, edges).await;
        edges.iter().for_each(|edge| {
            _ = if method == "PUT" { model.follows.insert(*edge) } else { model.follows.remove(edge) }
        });
        for author in (0..count).map(|_| random.random_range(0..count)) {
            model.posts.push((author, users[author].say("A post").await));
        }
        for (reader, user) in users.iter().enumerate() {
            model.compare(reader, user, 20, &format!("round {round}")).await;
        }
    }
}

#[tokio::test]
async fn twenty_five_posts_of_one_instant_come_as_ten_ten_and_five_though_another_arrives() {
    let app = TestApp::start().await;
    let reader = app.user().await;
    let authors = app.users(25).await;
    join_all(authors.iter().map(|author| reader.follow(author))).await;
    reader.read("/v1/me/feed").await;
    join_all(authors.iter().map(|author| author.say("At once"))).await;
    let in_log = "SELECT aggregate_id FROM events WHERE event_type = 'PostPublished' ORDER BY position DESC";
    let in_log: Vec<String> = sqlx::query_scalar(in_log).fetch_all(&app.database).await.unwrap();
    assert!(app.number("SELECT count(DISTINCT recorded_at) FROM events WHERE event_type = 'PostPublished'").await < 25);

    let mut cursor = json!("");
    for expected in in_log.chunks(10) {
        let page = reader.read(&format!("/v1/me/feed?limit=10&cursor={}", cursor.as_str().unwrap())).await;
        assert_eq!(each(page["items"].as_array().unwrap(), "id"), json!(expected));
        cursor = page["next"].clone();
        authors[0].say("In between").await;
    }
    assert_eq!(cursor, Value::Null);
}

#[tokio::test]
async fn an_inbox_is_capped_and_kept_only_for_a_reader_who_misses_nothing_of_a_prolific_author() {
    let app =
        TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--feed-pull-from=3", "--feed-inbox-posts=60"]).await;
    let users = app.users(4).await;
    let mut model = Model::default();
    join_all(users[1..].iter().map(|user| user.follow(&users[0]))).await;
    model.follows.insert((1, 0));
    app.settle().await;

    // The second run is longer than an outbox.
    for run in [40, 55, 10] {
        model.compare(1, &users[1], 25, "before a run").await;
        for _ in 0..run {
            model.posts.push((0, users[0].say("A post").await));
        }
    }
    model.compare(1, &users[1], 25, "at the end").await;

    let inboxes: Vec<String> = app.redis(&["KEYS", "*:cache:inbox:*"]).await;
    assert_eq!(inboxes.len(), 1);
    assert_eq!(app.redis::<i64>(&["ZCOUNT", &inboxes[0], "1", "+inf"]).await, 60);
    assert!((1..=3 * 86_400).contains(&app.redis::<i64>(&["TTL", &inboxes[0]]).await));
}
