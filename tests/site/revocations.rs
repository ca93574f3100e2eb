//! A restore brings back nobody who has left, and no access that was taken away.

use serde_json::{Value, json};

use crate::support::{Client, Servers, TestApp, each, eventually};

/// A site with a backup, after which each kind of access was taken away.
struct Scene {
    app: TestApp,
    file: String,
    place: String,
    leaver: Client,
    key: Client,
}

fn login(username: &str, password: &str) -> Value {
    json!({"username": username, "password": password})
}

impl Scene {
    async fn start() -> Self {
        let app = TestApp::start().await;
        let place = app.place().await;
        let file = app.path("site.backup");
        let sign_up = async |name| {
            app.anyone.in_session(&app.anyone.post("/v1/users", login(name, "first phrase")).await.expect(201))
        };
        let leaver = sign_up("leaver").await;
        let reader = sign_up("reader").await;
        leaver.say("Goodbye").await;
        let regretted = reader.say("Too much").await;
        let spam = reader.say("Buy now").await;
        let clerk = app.staff_of(&place, "staff").await;
        let rogue = app.user().await;
        let key = app
            .admin
            .post(&format!("/v1/places/{place}/keys"), json!({"name": "Till", "scopes": ["books"]}))
            .await
            .expect(201);
        app.cli_json(&["backup", &file]).await;

        reader.delete_post(&regretted).await.expect(204);
        app.admin.put(&format!("/v1/admin/posts/{spam}/hidden")).await.expect(200);
        reader.block(&clerk).await.expect(200);
        leaver.delete("/v1/me").await.expect(204);
        let change = json!({"current_password": "first phrase", "password": "second phrase"});
        reader.send("PUT", "/v1/me/password", change.to_string()).await.expect(204);
        app.admin.put(&format!("/v1/admin/users/{}/suspension", rogue.id)).await.expect(200);
        app.admin.delete(&format!("/v1/places/{place}/staff/{}", clerk.id)).await.expect(204);
        app.admin.delete(&format!("/v1/places/{place}/keys/{}", key["id"].as_str().unwrap())).await.expect(204);
        let key = app.anyone.signed_in("", key["token"].as_str().unwrap());
        Self { app, file, place, leaver, key }
    }

    /// The statuses of the leaver's password, the reader's old and new ones, and the key.
    async fn access_to(&self, site: &TestApp) -> [u16; 4] {
        let sign_in = async |name, password| site.anyone.post("/v1/auth/sessions", login(name, password)).await.status;
        let books = self.key.via(&site.node.public_url).get(&format!("/v1/places/{}/books", self.place)).await;
        [
            sign_in("leaver", "first phrase").await,
            sign_in("reader", "first phrase").await,
            sign_in("reader", "second phrase").await,
            books.status,
        ]
    }
}

#[tokio::test]
async fn a_restore_into_a_new_folder_finds_the_record_applies_it_and_ends_all_sessions() {
    let scene = Scene::start().await;
    let new = Servers::start().await;

    let restored = new.cli_json(&["restore", &scene.file]).await;

    assert_eq!(
        restored["revocations"],
        json!({"erasures": 1, "suspensions": 1, "passwords": 1, "roles": 1, "api_keys": 1, "removals": 3})
    );
    let left = format!(
        "SELECT (SELECT count(*) FROM sessions) + (SELECT count(*) FROM accounts WHERE id = '{}')",
        scene.leaver.id
    );
    assert_eq!(new.number(&left).await, 0);
    let new = TestApp::on(new).await;
    assert_eq!(scene.access_to(&new).await, [401, 401, 201, 401]);
    eventually("no post is shown", async || new.anyone.all("/v1/posts", "id").await == json!([])).await;
    new.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_restore_warns_when_there_is_no_record_and_a_node_applies_one_that_comes_later() {
    let scene = Scene::start().await;
    let new = Servers::start().await;
    let kept = crate::support::open_tempdir();
    std::fs::rename(scene.app.path("revocations"), kept.path().join("revocations")).unwrap();

    let said = String::from_utf8(new.cli(&["restore", &scene.file]).await.stdout).unwrap();

    assert!(said.contains("no record of revocations was found"), "{said}");
    for file in std::fs::read_dir(kept.path().join("revocations")).unwrap().map(Result::unwrap) {
        std::fs::create_dir_all(new.path("revocations")).unwrap();
        std::fs::copy(file.path(), new.dir.path().join("revocations").join(file.file_name())).unwrap();
    }
    assert_eq!(scene.access_to(&TestApp::on(new).await).await, [401, 401, 201, 401]);
}

#[tokio::test]
async fn a_restore_finds_the_newest_record_in_a_folder_that_was_moved_into_an_older_one() {
    let scene = Scene::start().await;
    let sites = [Servers::start().await, Servers::start().await];
    let kept = crate::support::open_tempdir();
    let moved = kept.path().join(sites[0].dir.path().file_name().unwrap());
    let (older, newer) = (kept.path().join("revocations"), moved.join("revocations"));
    for folder in [&older, &moved] {
        std::fs::create_dir(folder).unwrap();
    }
    std::fs::rename(scene.app.path("revocations"), &newer).unwrap();
    for file in std::fs::read_dir(&newer).unwrap() {
        std::fs::write(older.join(file.unwrap().file_name()), "").unwrap();
    }

    for (new, named) in sites.iter().zip([kept.path(), &newer]) {
        let restored = new.cli_json(&["restore", &scene.file, "--revocations", named.to_str().unwrap()]).await;
        assert_eq!(restored["revocations"]["erasures"], 1, "{named:?}");
    }
}

#[tokio::test]
async fn a_restore_that_is_meant_to_undo_revocations_is_not_undone_by_the_running_nodes() {
    let scene = Scene::start().await;

    scene.app.cli_json(&["restore", "--replace", "--without-revocations", &scene.file]).await;

    let _restarted = scene.app.another_node(&[plaza::settings::Role::Commands]).await;
    assert_eq!(scene.access_to(&scene.app).await, [201, 201, 401, 200]);
}

#[tokio::test]
async fn replacing_a_site_first_saves_it_even_with_a_damaged_log_and_names_the_money_that_is_lost() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({})).await;
    let buyer = app.user().await;
    let file = app.path("site.backup");
    let (old, code) = buyer.buy_and_pay(&sale).await;
    app.cli_json(&["backup", &file]).await;
    let (new, _) = buyer.buy_and_pay(&sale).await;
    app.admin.redeem(&code).await.expect(201);
    let place = app.admin.order(&old).await["place_id"].take();
    let transfer = json!({"amount": 500, "currency": "GBP", "reference": "bank-17"});
    app.admin.post(&format!("/v1/admin/places/{}/transfers", place.as_str().unwrap()), transfer).await.expect(201);
    let servers = app.stop().await;
    servers.sql("DELETE FROM events WHERE position = 2").await;
    let damaged = servers.rows("TABLE events").await;

    let preview = servers.cli_error(&["restore", &file]).await;
    let restored = servers.cli_json(&["restore", "--replace", &file]).await;

    assert!(preview.contains("paid orders: 1, redemptions: 1") && preview.contains(&new), "{preview}");
    assert!(preview.contains("bank-17") && restored["lost"]["settlement"][0].to_string().contains("bank-17"));
    let lost = |kind: &str| each(restored["lost"][kind].as_array().unwrap(), "order_id");
    assert_eq!([lost("paid_orders"), lost("redemptions")], [json!([new]), json!([old])]);
    servers.cli_json(&["restore", "--replace", restored["saved_to"].as_str().unwrap()]).await;
    assert_eq!(servers.rows("TABLE events").await, damaged);
}

#[tokio::test]
async fn a_code_that_was_given_out_after_the_backup_goes_to_no_other_link() {
    let app = TestApp::start().await;
    let file = app.path("site.backup");
    app.cli_json(&["backup", &file]).await;
    let app = app.restart_with(&[]).await;
    let shorten = async |app: &TestApp| {
        app.admin.post("/v1/links", json!({"url": "https://shop.example"})).await.expect(201)["code"].take()
    };
    let printed = shorten(&app).await;
    let _lost = app.stop().await;
    let new = Servers::start().await;

    new.cli_json(&["restore", &file]).await;

    assert_ne!(shorten(&TestApp::on(new).await).await, printed);
}
