//! Second sites and copies that are pointed at a Redis or a NATS which another database uses.

use std::process::Command;

use plaza::settings::Role;
use serde_json::json;

use crate::process::{Running, SERVE, plaza, refusal};
use crate::stream::assert_stream_equals_log;
use crate::support::{Servers, TestApp, eventually};

/// Serves the database of `own`, with the Redis and the NATS at these addresses.
fn serve(own: &Servers, redis: &str, nats: &str) -> Command {
    let mut command = plaza(own.dir.path());
    command.args(SERVE).env("PLAZA_REDIS_URL", redis).env("PLAZA_NATS_URL", nats);
    command
}

/// On another thread, since the site under test runs on this one.
async fn refused(mut command: Command) -> String {
    tokio::task::spawn_blocking(move || refusal(command.arg("--listen=0"))).await.unwrap()
}

async fn copy_of(app: &TestApp) -> Servers {
    let copy = Servers::start().await;
    let file = app.path("site.backup");
    app.cli_json(&["backup", &file]).await;
    copy.cli_json(&["restore", &file]).await;
    copy
}

#[tokio::test]
async fn a_copy_of_a_running_site_is_refused_its_servers_and_shares_them_safely_in_a_namespace() {
    let app = TestApp::start().await;
    let copy = copy_of(&app).await;
    let live = app.stack.urls.clone();
    let own = &copy.stack.urls;

    let said =
        tokio::join!(refused(serve(&copy, &live.redis, &own.nats)), refused(serve(&copy, &own.redis, &live.nats)));
    assert!(said.0.contains("PLAZA_REDIS_URL") && said.0.contains("PLAZA_NAMESPACE"), "{said:?}");
    assert!(said.1.contains("PLAZA_NATS_URL") && said.1.contains("PLAZA_NAMESPACE"), "{said:?}");
    assert!(copy.cli_error(&["replay", "nearby", "--redis-url", &live.redis]).await.contains("another database"));

    let mut staging = Running::start(serve(&copy, &live.redis, &live.nats).env("PLAZA_NAMESPACE", "Staging")).await;
    staging.client.post("/v1/auth/codes", json!({"phone": "13800138000"})).await.expect(202);
    let login = json!({"phone": "13800138000", "code": staging.logs("message", "sign-in code").await["code"]});
    assert_eq!(app.anyone.post("/v1/auth/sessions", login.clone()).await.status, 401);
    staging.client.post("/v1/auth/sessions", login).await.expect(201);
    eventually("the copy has a stream", async || {
        app.jetstream().await.get_stream("PLAZA-STAGING_EVENTS").await.is_ok()
    })
    .await;
    crate::support::used_sale(&app).await;
    assert_stream_equals_log(&app).await;
    assert_eq!(app.cli_json(&["status"]).await["effects_paused"], json!(null));
}

#[tokio::test]
async fn what_is_revoked_on_a_copy_in_the_same_folder_never_reaches_the_original() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let copy = copy_of(&app).await;
    let folder = app.dir.path().to_owned();
    let in_same_folder = || {
        let mut command = plaza(&folder);
        command.args(SERVE).env("PLAZA_NAMESPACE", "staging").env("PLAZA_DATABASE_URL", &copy.stack.urls.database);
        command.env("PLAZA_REDIS_URL", &copy.stack.urls.redis).env("PLAZA_NATS_URL", &copy.stack.urls.nats);
        command
    };
    assert!(refused(in_same_folder()).await.contains("give it a folder of its own"));

    let original = app.stop().await;
    let admin = copy.cli_json(&["users", "create", "--role", "admin"]).await;
    let staging = Running::start(&mut in_same_folder()).await;
    let admin = staging.client.signed_in("", admin["token"].as_str().unwrap());
    admin.delete(&format!("/v1/admin/users/{}", user.id)).await.expect(204);
    drop(staging);

    let app = TestApp::on(original).await;
    user.via(&app.node.public_url).get("/v1/me").await.expect(200);
}

#[tokio::test]
async fn a_recovery_takes_over_by_starting_and_another_site_only_when_it_is_told_to() {
    let app = TestApp::start().await;
    assert_stream_equals_log(&app).await;
    let recovered = copy_of(&app).await;
    let other = Servers::start().await;
    let urls = app.stack.urls.clone();
    let take_over = ["take-over", "--nats-url", &urls.nats];
    assert!(other.cli_error(&take_over).await.contains("running nodes of another database"));
    let _lost = app.stop().await;

    drop(Running::start(&mut serve(&recovered, &urls.redis, &urls.nats)).await);

    assert!(refused(serve(&other, &urls.redis, &urls.nats)).await.contains("plaza take-over"));
    assert!(other.cli_json(&take_over).await["previous_site"].is_string());
    Running::start(&mut serve(&other, &urls.redis, &urls.nats)).await;
}

#[tokio::test]
async fn a_server_that_was_away_at_the_start_is_not_used_when_it_turns_out_to_be_another_sites() {
    let app = TestApp::with(&Role::ALL, &[]).await;
    assert_stream_equals_log(&app).await;
    let other = Servers::start().await;
    app.stack.nats.set_running(false);
    let mut intruder = Running::start(&mut serve(&other, &other.stack.urls.redis, &app.stack.urls.nats)).await;

    app.stack.nats.set_running(true);

    intruder.logs("message", "this node does without a server that is not its own").await;
    app.place().await;
    assert_stream_equals_log(&app).await;
}
