//! Queries on a real streaming replica.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use plaza::settings::Role;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::support::{Servers, TestApp, eventually};

struct Standby {
    url: String,
    server: Child,
}

impl Standby {
    async fn of(primary: &Servers) -> Self {
        let paths = "SELECT setting, current_setting('data_directory') FROM pg_config WHERE name = 'BINDIR'";
        let (programs, original): (String, String) = sqlx::query_as(paths).fetch_one(&primary.database).await.unwrap();
        let owner = std::fs::metadata(&original).unwrap();
        let data = primary.path("standby");
        std::fs::DirBuilder::new().create(&data).unwrap();
        std::fs::set_permissions(&data, owner.permissions()).unwrap();
        chown(&data, Some(owner.uid()), Some(owner.gid())).unwrap();
        let command = |name| {
            let mut command = Command::new(PathBuf::from(&programs).join(name));
            command.uid(owner.uid()).gid(owner.gid()).current_dir(&data).args(["-D", &data]);
            command
        };
        let mut url = url::Url::parse(&primary.stack.urls.database).unwrap();
        let copied = command("pg_basebackup")
            .args(["-R", "--no-sync", "--checkpoint=fast", "-d", url.as_str()])
            .output()
            .unwrap();
        assert!(copied.status.success(), "{copied:?}");
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "max_connections=200",
            "fsync=off",
            &format!("port={port}"),
        ];
        let server =
            command("postgres").args(settings.iter().flat_map(|it| ["-c", it])).stderr(Stdio::null()).spawn().unwrap();
        url.set_port(Some(port)).unwrap();
        let standby = Self { url: url.into(), server };
        eventually("the standby answers", async || PgConnection::connect(&standby.url).await.is_ok()).await;
        standby
    }

    async fn set_paused(&self, paused: bool) {
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        connection
            .execute(if paused { "SELECT pg_wal_replay_pause()" } else { "SELECT pg_wal_replay_resume()" })
            .await
            .unwrap();
        let state = || sqlx::query_scalar::<_, bool>("SELECT pg_get_wal_replay_pause_state() = 'paused'");
        eventually("it has obeyed", async || state().fetch_one(&mut connection).await.unwrap() == paused).await;
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.server.id() as i32), Signal::SIGQUIT).unwrap();
        self.server.wait().unwrap();
    }
}

#[tokio::test]
async fn queries_use_the_replica_unless_it_lacks_the_position_is_far_behind_or_is_down() {
    let servers = Servers::start().await;
    let standby = Standby::of(&servers).await;
    let flags = [format!("--replica-url={}", standby.url), "--replica-max-lag-secs=3600".to_owned()];
    let app = TestApp::launch(servers, &Role::ALL, &[&flags[0], &flags[1]], Default::default()).await;
    let user = app.user().await;
    let sale = app.flash_sale(1).await;
    let from_replica = || app.metric(r#"plaza_cache_reads_total{cache="posts",layer="replica",result="hit"}"#);
    let anyhow = user.with("plaza-position", "");
    let posts = "/v1/posts";
    user.say("first").await;
    eventually("the replica has it", async || {
        (user.all(posts, "body").await, from_replica() > 0.0) == (json!(["first"]), true)
    })
    .await;

    standby.set_paused(true).await;
    let second = user.say("second").await;
    let order = user.buy(&sale).await;

    let both = json!(["second", "first"]);
    assert_eq!([user.all(posts, "body").await, user.all("/v1/me/feed", "body").await], [both.clone(), both.clone()]);
    assert_eq!(user.all("/v1/me/orders", "id").await, json!([order]));
    assert_eq!(
        [anyhow.all(posts, "body").await, anyhow.all("/v1/me/orders", "id").await],
        [json!(["first"]), json!([])]
    );
    assert_eq!(
        [anyhow.get_post(&second).await.status, anyhow.get(&format!("/v1/orders/{order}")).await.status],
        [200, 200]
    );

    let age = |by| {
        format!("UPDATE events SET recorded_at = recorded_at + interval '{by} hours' WHERE aggregate_id = '{second}'")
    };
    app.sql(&age(-2)).await;
    eventually("it is given up", async || anyhow.all(posts, "body").await == both).await;
    app.sql(&age(2)).await;
    standby.set_paused(false).await;
    let before = from_replica();
    eventually("it is used again", async || user.all(posts, "body").await == both && from_replica() > before).await;

    drop(standby);
    user.say("third").await;
    assert_eq!(user.all(posts, "body").await, json!(["third", "second", "first"]));
    assert_eq!(anyhow.all(posts, "body").await, json!(["third", "second", "first"]));
}
