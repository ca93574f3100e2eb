//! `plaza up`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use futures_util::future::{join, join_all};
use plaza_local::Stack;
use serde_json::json;
use sqlx::Connection;

use super::*;
use crate::support::{each, open_tempdir};

/// The process, and what it printed.
async fn up(dir: &Path, flags: &[&str]) -> (Running, Value) {
    let mut site = Running::start(plaza(dir).args(["up", "--json"]).args(flags)).await;
    eventually("it is ready", async || site.client.get("/readyz").await.status == 200).await;
    let printed = site.first_line_of_output();
    (site, printed)
}

async fn sign_in(site: &Running, login: &Value) -> Client {
    site.client.in_session(&site.client.post("/v1/auth/sessions", login.clone()).await.expect(201))
}

fn server_pids(dir: &Path) -> [Pid; 3] {
    let pid = |name| fs::read_to_string(dir.join(format!("run/{name}.pid"))).unwrap().parse().unwrap();
    ["postgres", "redis", "nats"].map(|name| Pid::from_raw(pid(name)))
}

#[tokio::test]
async fn the_demo_is_there_when_ready_is_loaded_once_and_a_signal_stops_everything() {
    let dir = open_tempdir();
    let mut seen = Vec::new();

    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (site, printed) = up(dir.path(), &["--demo"]).await;
        let places = site.client.list("/v1/places", 100).await;
        let orders = sign_in(&site, &printed["visitor"]).await.list("/v1/me/orders", 100).await;
        assert_eq!(sign_in(&site, &printed["admin"]).await.read("/v1/me").await["role"], "admin");
        assert_eq!((places.len(), orders.len(), &orders[0]["status"]), (12, 2, &json!("paid")));
        let posts = site.client.list("/v1/posts", 100).await;
        let pictures = Vec::from_iter(posts.iter().flat_map(|post| post["images"].as_array().unwrap()));
        assert_eq!((posts.len(), each(pictures, "width")), (7, json!([720])));
        assert!(refusal(plaza(dir.path()).args(["up", "--listen=0"])).contains("another `plaza up` is running"));
        seen.push((places, orders));

        let servers = server_pids(dir.path());
        assert!(site.end(signal).success());
        assert!(servers.iter().all(|pid| kill(*pid, None).is_err()));
    }

    assert_eq!(seen[0], seen[1]);
}

#[tokio::test]
async fn the_servers_want_passwords_sync_to_disk_and_are_started_again_when_they_die() {
    let dir = open_tempdir();
    let (site, _) = up(dir.path(), &[]).await;
    let urls = Stack::find(dir.path()).unwrap().unwrap();
    let with_wrong_password = |url: &str| url.replace('@', "x@");

    assert!(sqlx::PgConnection::connect(&with_wrong_password(&urls.database)).await.is_err());
    assert!(async_nats::connect(urls.nats.rsplit('@').next().unwrap()).await.is_err());
    let redis = redis::Client::open(format!("redis://{}", urls.redis.rsplit('@').next().unwrap())).unwrap();
    assert!(redis.get_connection().and_then(|mut connection| redis::cmd("DBSIZE").exec(&mut connection)).is_err());
    let settings = "SELECT concat_ws(' ', current_setting('fsync'), current_setting('synchronous_commit'), current_setting('listen_addresses'))";
    let mut database = sqlx::PgConnection::connect(&urls.database).await.unwrap();
    assert_eq!(sqlx::query_scalar::<_, String>(settings).fetch_one(&mut database).await.unwrap(), "on on 127.0.0.1");
    for secret in ["stack.json", "accounts.json"] {
        assert_eq!(fs::metadata(dir.path().join(secret)).unwrap().mode() & 0o077, 0, "{secret}");
    }

    drop(database);
    server_pids(dir.path()).into_iter().for_each(|pid| kill(pid, Signal::SIGKILL).unwrap());
    let send_code = async || site.client.post("/v1/auth/codes", json!({"phone": "13800138000"})).await.status;
    eventually("Postgres is back", async || site.client.get("/v1/places").await.status == 200).await;
    eventually("Redis is back", async || send_code().await == 202).await;
}

#[tokio::test]
async fn after_kill_9_in_a_rush_every_order_that_was_answered_exists() {
    const STOCK: usize = 100_000;
    let dir = open_tempdir();
    let flags = ["--rate-limit-scale=100000"];
    let (mut site, printed) = up(dir.path(), &flags).await;
    let admin = sign_in(&site, &printed["admin"]).await;
    let place = admin.post("/v1/places", json!({"name": "Pool", "category": "sport"})).await.id();
    let sale = json!({"place_id": place, "title": "Swim", "price": 1, "currency": "GBP", "stock": STOCK, "per_user_limit": STOCK});
    let sale = admin.post("/v1/vouchers", sale).await.id();
    let answered = RefCell::new(BTreeSet::new());

    for with_its_servers in [false, true] {
        let buyer = admin.via(&site.client.url);
        let enough = answered.borrow().len() + 300;
        let rush = join_all((0..50).map(|_| async {
            while let Ok(answer) = buyer.try_send("POST", &format!("/v1/vouchers/{sale}/orders"), Vec::new()).await {
                answered.borrow_mut().extend((answer.status == 201).then(|| answer.id()));
            }
        }));
        let crash = async {
            eventually("the rush is on", async || answered.borrow().len() > enough).await;
            for server in server_pids(dir.path()).into_iter().filter(|_| with_its_servers) {
                kill(server, Signal::SIGKILL).unwrap();
            }
            site.end(Signal::SIGKILL);
        };
        join(rush, crash).await;

        (site, _) = up(dir.path(), &flags).await;
        let admin = admin.via(&site.client.url);
        let orders = admin.list(&format!("/v1/vouchers/{sale}/orders"), 100).await;
        let stored: BTreeSet<_> = orders.iter().map(|order| order["id"].as_str().unwrap().to_owned()).collect();
        assert!(answered.borrow().is_subset(&stored));
        assert_eq!(admin.remaining(&sale).await, STOCK - stored.len());
    }
}

#[tokio::test]
async fn in_a_private_folder_it_works_and_loosens_nothing() {
    let home = open_tempdir();
    fs::set_permissions(home.path(), PermissionsExt::from_mode(0o700)).unwrap();
    let dir = home.path().join("site");
    fs::create_dir(&dir).unwrap();

    let (site, printed) = up(&dir, &[]).await;
    site.end(Signal::SIGTERM);

    let system_folder = printed["system_folder"].as_str().map(PathBuf::from);
    let data = fs::metadata(system_folder.clone().unwrap_or(dir.join("data"))).unwrap();
    if let Some(folder) = &system_folder {
        let copy = home.path().join("copy");
        fs::create_dir(&copy).unwrap();
        fs::copy(dir.join("stack.json"), copy.join("stack.json")).unwrap();
        let said = refusal(plaza(&copy).args(["up", "--listen=0"]));
        fs::remove_dir_all(folder).unwrap();
        assert!(said.contains("is a copy of"), "{said}");
    }
    assert_eq!(system_folder.is_some(), nix::unistd::geteuid().is_root());
    assert_eq!((data.uid() == 0, data.mode() & 0o777), (false, 0o700));
    assert_eq!(fs::metadata(home.path()).unwrap().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn a_missing_server_another_postgres_and_lost_data_are_each_explained() {
    let dir = open_tempdir();
    let up_says = |flags: &[&str]| refusal(plaza(dir.path()).args(["up", "--listen=0"]).args(flags));
    assert!(up_says(&["--servers-path", "nowhere"]).contains("apt install postgresql"));
    up(dir.path(), &[]).await.0.end(Signal::SIGTERM);

    fs::write(dir.path().join("data/postgres/PG_VERSION"), "11\n").unwrap();
    let said = up_says(&[]);
    assert!(said.contains("made by Postgres 11") && said.contains("apt install postgresql-11"), "{said}");

    fs::remove_dir_all(dir.path().join("data/postgres")).unwrap();
    assert!(up_says(&[]).contains("is missing"));
}

#[tokio::test]
async fn a_stopped_site_is_backed_up_and_restored_into_a_new_folder_without_a_second_demo() {
    let old = open_tempdir();
    let new = open_tempdir();
    let (site, printed) = up(old.path(), &["--demo"]).await;
    site.end(Signal::SIGTERM);
    let file = old.path().join("site.backup");

    assert!(plaza(old.path()).arg("backup").arg(&file).output().unwrap().status.success());
    assert!(plaza(new.path()).arg("restore").arg(&file).output().unwrap().status.success());

    let (site, printed_now) = up(new.path(), &["--demo"]).await;
    assert_eq!((&printed_now["admin"], fs::metadata(file).unwrap().mode() & 0o077), (&Value::Null, 0));
    assert_eq!(sign_in(&site, &printed["admin"]).await.list("/v1/places", 100).await.len(), 12);
}

#[tokio::test]
async fn a_nats_that_hangs_is_started_again_and_an_erased_admin_stays_erased() {
    let dir = open_tempdir();
    let (site, printed) = up(dir.path(), &[]).await;
    let nats = || fs::read_to_string(dir.path().join("run/nats.pid")).unwrap().parse().ok().map(Pid::from_raw);
    let hung = nats().unwrap();

    kill(hung, Signal::SIGSTOP).unwrap();
    let admin = sign_in(&site, &printed["admin"]).await;
    let heir = site.client.post("/v1/users", json!({"username": "heir", "password": "long enough"})).await.expect(201);
    let role = format!("/v1/admin/users/{}/role", heir["user"]["id"].as_str().unwrap());
    admin.send("PUT", &role, json!({"role": "admin"}).to_string()).await.expect(200);
    admin.delete("/v1/me").await.expect(204);

    eventually("NATS is new", async || nats().is_some_and(|pid| pid != hung)).await;
    assert!(site.end(Signal::SIGTERM).success());
    let (site, _) = up(dir.path(), &[]).await;
    assert_eq!(site.client.post("/v1/auth/sessions", printed["admin"].clone()).await.status, 401);
}
