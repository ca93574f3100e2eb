//! A whole site on a Redis Cluster of three primaries, each with a replica.

use serde_json::json;

use crate::support::{Client, RedisServer, Servers, TestApp, busy_challenge, each, eventually, used_sale};

const CONFIG: &str = "masterauth secret\nsave \"\"\nrepl-diskless-sync-delay 0\nrepl-ping-replica-period 1\n\
    cluster-enabled yes\ncluster-port {second port}\ncluster-node-timeout 5000\ncluster-replica-validity-factor 0\n";
const PRIMARIES: usize = 3;
const SLOTS: usize = 16_384;

struct Cluster(Vec<RedisServer>);

async fn id(server: &RedisServer) -> String {
    server.run(&["CLUSTER", "MYID"]).await.unwrap()
}

impl Cluster {
    async fn start(servers: &Servers) -> Self {
        let mut all = Vec::new();
        for _ in 0..2 * PRIMARIES {
            all.push(RedisServer::start(servers, CONFIG, &[]).await);
        }
        for (index, server) in all.iter().enumerate() {
            server.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await.unwrap();
            if index < PRIMARIES {
                let [first, last] = [index * SLOTS / PRIMARIES, (index + 1) * SLOTS / PRIMARIES - 1];
                server.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first.to_string(), &last.to_string()]).await.unwrap();
            }
            for other in &all[..index] {
                let [port, bus] = [other.port, other.second_port].map(|port| port.to_string());
                server.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port, &bus]).await.unwrap();
            }
        }
        for (primary, replica) in all.iter().zip(&all[PRIMARIES..]) {
            let follow = ["CLUSTER", "REPLICATE", &id(primary).await];
            eventually("it knows its primary", async || replica.run::<()>(&follow).await.is_ok()).await;
            eventually("it replicates", async || replica.says(&["INFO"]).await.contains("master_link_status:up")).await;
        }
        for server in &all {
            eventually("it knows the whole cluster", async || {
                server.says(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
                    && server.says(&["CLUSTER", "NODES"]).await.matches("slave").count() == PRIMARIES
            })
            .await;
        }
        Self(all)
    }

    fn url(&self, password: &str) -> String {
        format!("redis+cluster://:{password}@127.0.0.1:{},127.0.0.1:{}", self.0[0].port, self.0[1].port)
    }

    /// Returns the indexes of the servers that are primaries now.
    async fn primaries(&self) -> Vec<usize> {
        let mut primaries = Vec::new();
        for (index, server) in self.0.iter().enumerate() {
            if server.says(&["INFO", "replication"]).await.contains("role:master") {
                primaries.push(index);
            }
        }
        primaries
    }

    /// Returns the index of the primary that holds the leaderboards, and their keys, with the main key first.
    async fn leaderboards(&self) -> (usize, Vec<String>) {
        for index in self.primaries().await {
            let mut keys: Vec<String> = self.0[index].run(&["KEYS", "*read:leaderboards*"]).await.unwrap();
            keys.sort();
            if !keys.is_empty() {
                return (index, keys);
            }
        }
        panic!("no primary holds the leaderboards");
    }
}

async fn site() -> (TestApp, Cluster) {
    let mut servers = Servers::start().await;
    let cluster = Cluster::start(&servers).await;
    servers.other_redis = Some(cluster.url("secret"));
    let app = TestApp::on(servers).await;
    app.catch_up().await;
    (app, cluster)
}

async fn scores(client: &Client) -> serde_json::Value {
    each(&client.list("/v1/leaderboards/users", 10).await, "score")
}

#[tokio::test]
async fn boards_feeds_caches_codes_and_rebuilds_work_on_a_cluster_and_a_wrong_url_is_explained() {
    let (app, cluster) = site().await;
    let [author, reader] = app.people(["Author", "Reader"]).await;
    reader.follow(&author).await;
    let post = author.say("Noodles").await;
    let van = app.admin.post("/v1/places", json!({"name": "Van", "category": "food", "lat": 10, "lon": 10})).await.id();
    used_sale(&app).await;
    busy_challenge(&app).await;
    let keys_before = cluster.leaderboards().await.1;

    app.cli_json(&["replay", "leaderboards", "follows", "nearby", "voucher_pages"]).await;

    app.catch_up().await;
    assert_eq!(reader.all("/v1/me/feed", "id").await, json!([post]));
    assert_eq!(each(&app.anyone.list("/v1/places?radius=1000&lat=10&lon=10", 5).await, "id"), json!([van]));
    assert_eq!(app.anyone.read(&format!("/v1/places/{van}")).await["name"], "Van");
    let phone = "13800138000";
    app.anyone.post("/v1/auth/sessions", json!({"phone": phone, "code": app.code_for(phone).await})).await.expect(201);
    let kept = Vec::from_iter(cluster.leaderboards().await.1.into_iter().filter(|key| keys_before.contains(key)));
    assert!(keys_before.len() > 3 && kept.len() <= 3, "the old generation's keys are left: {kept:?}");
    let mut keys = String::new();
    for server in &cluster.0 {
        keys += &server.says(&["KEYS", "*"]).await;
    }
    assert!([":limit}:nodes", ":cache:places:"].iter().all(|part| keys.contains(part)), "{keys}");
    assert_eq!(app.redis::<u64>(&["DBSIZE"]).await, 0);
    app.cli_json(&["verify"]).await;

    let doctor = async |url: &str| String::from_utf8(app.cli(&["doctor", "--redis-url", url]).await.stdout).unwrap();
    for (url, expected) in [
        (cluster.url("secret"), "on 3 primaries"),
        (cluster.url("wrong"), "refused the password"),
        (format!("redis://:secret@127.0.0.1:{}", cluster.0[0].port), "begin its URL with redis+cluster://"),
        (app.stack.urls.redis.replace("redis://", "redis+cluster://"), "take +cluster out of its URL"),
    ] {
        let said = doctor(&url).await;
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test]
async fn a_board_stays_right_while_its_keys_move_to_another_primary_and_when_that_one_dies() {
    let (app, mut cluster) = site().await;
    let user = app.user().await;
    app.award(&user, 1).await;
    app.catch_up().await;
    let (holder, keys) = cluster.leaderboards().await;
    let primaries = cluster.primaries().await;
    let heir = *primaries.iter().find(|index| **index != holder).unwrap();
    let [from, to] = [&cluster.0[holder], &cluster.0[heir]];
    let slot = from.run::<u16>(&["CLUSTER", "KEYSLOT", &keys[0]]).await.unwrap().to_string();
    to.run::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from).await]).await.unwrap();
    from.run::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to).await]).await.unwrap();
    let port = to.port.to_string();
    let migrate = async |key: &str| {
        from.run::<()>(&["MIGRATE", "127.0.0.1", &port, key, "0", "10000", "AUTH", "secret"]).await.unwrap();
    };

    // A script that ran on the new primary now would start each board afresh.
    migrate(&keys[0]).await;
    app.award(&user, 2).await;
    eventually("a script has been refused", async || to.says(&["INFO", "errorstats"]).await.contains("TRYAGAIN")).await;
    for key in from.run::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "10000"]).await.unwrap() {
        migrate(&key).await;
    }
    let owner = id(to).await;
    for index in [heir].into_iter().chain(primaries) {
        cluster.0[index].run::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &owner]).await.unwrap();
    }
    app.catch_up().await;
    assert_eq!(scores(&app.anyone).await, json!([3]));
    assert_eq!(cluster.leaderboards().await, (heir, keys));

    drop(cluster.0.remove(heir));

    let sale = app.flash_sale(1).await;
    user.buy(&sale).await;
    app.award(&user, 4).await;
    eventually("its replica has taken over", async || cluster.primaries().await.len() == PRIMARIES).await;
    eventually("the site agrees with its log", async || app.cli(&["verify"]).await.status.success()).await;
    app.catch_up().await;
    assert_eq!(scores(&app.anyone).await, json!([7]));
}
