//! The index follows the log, is rebuilt and checked, and may be away.

use std::path::PathBuf;

use futures_util::future::join;
use plaza::settings::Role;
use serde_json::json;

use super::{city, names, server_url};
use crate::support::{Client, TestApp, each, eventually};

fn live_folder(app: &TestApp) -> PathBuf {
    let slot = app.dir.path().join("search/0");
    slot.join(std::fs::read_to_string(slot.join("live")).unwrap())
}

/// Behind Plaza's back.
async fn on_server(app: &TestApp, method: &str, path: &str, body: serde_json::Value) -> Option<serde_json::Value> {
    let url = server_url()?;
    let site = app.node.stores.site.id.as_fields().0;
    let request =
        reqwest::Client::new().request(method.parse().unwrap(), format!("{url}/plaza-{site:08x}-search{path}"));
    let request = if body.is_null() { request } else { request.json(&body) };
    Some(request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap())
}

#[tokio::test]
async fn every_node_finds_an_edit_with_its_position_and_a_replay_fails_no_search() {
    let app = TestApp::start().await;
    let path = format!("/v1/places/{}", app.place().await);
    let other = app.another_node(&[Role::Queries]).await;
    let nodes = if server_url().is_some() { 1 } else { 2 };
    eventually("status has them", async || {
        app.cli_json(&["status"]).await["projections"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] == "search")
            .count()
            == nodes
    })
    .await;
    let replaying = std::cell::Cell::new(true);
    let replay = async {
        for _ in 0..2 {
            assert_eq!(app.cli_json(&["replay", "search"]).await["rebuilt"].as_array().unwrap().len(), nodes);
        }
        replaying.set(false);
    };
    let edit = async {
        for round in (0..).take_while(|_| replaying.get()) {
            app.admin.patch(&path, json!({"name": format!("Stall {round}")})).await.expect(200);
            for reader in [app.anyone.clone(), app.anyone.via(&other.public_url), app.anyone.with("plaza-position", "")]
            {
                assert_eq!(
                    each(&reader.list("/v1/search?q=stall", 20).await, "name"),
                    json!([format!("Stall {round}")])
                );
            }
        }
    };

    join(replay, edit).await;

    assert_eq!(names(&app, "面馆").await, json!([]));
    match on_server(&app, "GET", "-*/_alias", json!(null)).await {
        Some(indexes) => assert_eq!(indexes.as_object().unwrap().len(), 1),
        None => {
            eventually("the old are gone", async || std::fs::read_dir(app.path("search/0")).unwrap().count() == 3).await
        }
    }
}

#[tokio::test]
async fn verify_names_a_damaged_index_and_repair_mends_it() {
    let app = city(&["Pool", "Gym"]).await;
    app.settle().await;
    app.cli_json(&["verify"]).await;
    let pool = app.anyone.read("/v1/search?q=pool").await["items"][0]["id"].as_str().unwrap().to_owned();
    let words = match on_server(&app, "DELETE", &format!("/_doc/{pool}?refresh=true"), json!(null)).await {
        Some(_) => format!("the document {pool} is missing"),
        None => {
            app.sql("ALTER TABLE events DISABLE TRIGGER USER").await;
            app.sql(&format!(
                "UPDATE events SET payload = replace(payload::text, 'Pool', 'Pond')::json WHERE aggregate_id = '{pool}'"
            ))
            .await;
            format!("the document {pool} differs")
        }
    };

    let said = String::from_utf8(app.cli(&["verify"]).await.stdout).unwrap();

    assert!(said.contains("DIFFERS  read model search") && said.contains(&words), "{said}");
    app.cli_json(&["verify", "--repair"]).await;
    assert_eq!(app.anyone.read("/v1/search?q=po").await["items"][0]["id"], pool);
}

#[tokio::test]
async fn an_index_that_is_deleted_is_rebuilt_without_a_person() {
    let app = city(&["Pool"]).await;
    app.settle().await;

    match on_server(&app, "GET", "-*/_alias", json!(null)).await {
        Some(indexes) => {
            let name = indexes.as_object().unwrap().keys().next().unwrap().split_once("search").unwrap().1;
            on_server(&app, "DELETE", name, json!(null)).await;
        }
        None => std::fs::remove_dir_all(app.path("search")).unwrap(),
    }

    app.places([json!({"name": "Pond"})]).await;
    eventually("both are found", async || app.anyone.get("/v1/search?q=po").await.body["total"] == 2).await;
}

#[tokio::test]
async fn a_node_goes_on_from_its_own_files_unless_they_are_damaged() {
    let app = TestApp::with(&[Role::Commands, Role::Workers], &[]).await;
    let mut folders = Vec::new();
    for (round, is_damaged) in [false, false, true].into_iter().enumerate() {
        if is_damaged {
            let files = std::fs::read_dir(live_folder(&app)).unwrap().map(|entry| entry.unwrap().path());
            let file = files.into_iter().find(|file| file.extension().is_some_and(|it| it == "store")).unwrap();
            std::fs::write(&file, [b"damaged", &std::fs::read(&file).unwrap()[7..]].concat()).unwrap();
        }
        app.place().await;
        let node = app.another_node(&[Role::Queries]).await;
        assert_eq!(app.anyone.via(&node.public_url).read("/v1/search?q=面馆").await["total"], round + 1);
        eventually("it is marked live", async || {
            std::fs::exists(app.path("search/0/live")).unwrap() && live_folder(&app).exists()
        })
        .await;
        folders.push(live_folder(&app));
        node.stop().await;
        let is_free = || std::fs::File::open(app.path("search/0/lock")).unwrap().try_lock().is_ok();
        eventually("its folder is free", async || is_free()).await;
    }

    assert!(folders[0] == folders[1] && folders[1] != folders[2], "{folders:?}");
    assert!(app.cli_error(&["replay", "search"]).await.contains("none is running"));
}

#[tokio::test]
async fn without_search_a_node_starts_and_everything_else_works() {
    let app = TestApp::with(&[Role::Commands], &[]).await;
    // It accepts, and hangs up.
    let broken = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://user:secret@{}", broken.local_addr().unwrap());
    tokio::spawn(async move { while broken.accept().await.is_ok() {} });
    std::fs::write(app.path("search"), "a file in the folder's place").unwrap();

    for flags in [format!("--search-url={url}"), "--search-url=".to_owned()] {
        let mut serve = crate::process::plaza(app.dir.path());
        let node =
            crate::process::Running::start(serve.args(["serve", "--payments=sandbox", "--sms=log", &flags])).await;
        let reader: Client = app.anyone.via(&node.client.url);
        eventually("it is ready", async || reader.get("/readyz").await.status == 200).await;

        reader.read(&format!("/v1/places/{}", app.place().await)).await;
        assert_eq!(reader.get("/v1/search?q=tea").await.outcome(), "503 unavailable");
        eventually("doctor says so", async || {
            let said = String::from_utf8(app.cli(&["doctor", &flags]).await.stdout).unwrap();
            said.contains("is failing: the search") && !said.contains("secret")
        })
        .await;
    }
}
