use std::ops::Deref;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use chrono::TimeDelta;
use clap::Parser;
use plaza::node::{Node, NodeConfig};
use plaza::settings::{NodeSettings, Payments, PictureSettings, Role};
use plaza_clock::Clock;
use plaza_commands::started_by;
use plaza_domain::Actor;
use plaza_identity::{NewAccount, Regions, Sender};
use plaza_messaging::SendError;
use plaza_messaging::sms::{Message, Sms};
use serde_json::{Value, json};

use super::{Client, Servers, eventually, with};

const OPEN_REFUNDS: &str = "SELECT count(*) FROM (SELECT FROM events WHERE payload->'refund' IS NOT NULL
                            GROUP BY payload->'refund'->>'id'
    HAVING (array_agg(event_type ORDER BY position DESC))[1] IN ('OrderRefundRequested', 'OrderRefundResubmitted')) open";

pub struct TestApp {
    pub node: Node,
    pub anyone: Client,
    pub admin: Client,
    pub clock: Clock,
    phones: Arc<Phones>,
    flags: Vec<String>,
    servers: Servers,
}

/// A voucher's id. By default, the voucher costs 500 minor units and an order must be paid within 900 s.
pub type Sale = String;

/// A fake SMS sender that keeps the last code that was sent.
#[derive(Default)]
struct Phones(Mutex<String>);

#[async_trait]
impl Sms for Phones {
    async fn send(&self, message: Message<'_>) -> Result<(), SendError> {
        message.code.clone_into(&mut self.0.lock().unwrap());
        Ok(())
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: NodeSettings,
    #[command(flatten)]
    pictures: PictureSettings,
}

impl Deref for TestApp {
    type Target = Servers;

    fn deref(&self) -> &Servers {
        &self.servers
    }
}

impl TestApp {
    /// Starts a node with every role. Its rate limits are so high that tests do not reach them.
    pub async fn start() -> Self {
        Self::with(&Role::ALL, &["--rate-limit-scale=1000"]).await
    }

    pub async fn with(roles: &[Role], flags: &[&str]) -> Self {
        let app = Self::launch(Servers::start().await, roles, flags, Clock::default()).await;
        if roles == Role::ALL {
            app.node.caught_up().await.unwrap();
        }
        app
    }

    /// Starts a node with every role on servers that already hold a site.
    pub async fn on(servers: Servers) -> Self {
        Self::launch(servers, &Role::ALL, &["--rate-limit-scale=1000"], Clock::default()).await
    }

    pub async fn launch(servers: Servers, roles: &[Role], flags: &[&str], clock: Clock) -> Self {
        let flags = Vec::from_iter(flags.iter().map(|flag| flag.to_string()));
        let phones = Arc::default();
        let node = start_node(&servers, roles, &flags, &clock, &phones).await;
        let anyone = Client::new(&node.public_url);
        let admin = open_accounts(&node, &anyone, plaza_domain::Role::Admin, 1).await.remove(0);
        Self { node, anyone, admin, clock, phones, flags, servers }
    }

    /// Stops the node, and starts a new node on the same servers, with every role and these flags.
    pub async fn restart_with(self, flags: &[&str]) -> Self {
        self.node.stop().await;
        Self::launch(self.servers, &Role::ALL, &[&["--rate-limit-scale=1000"], flags].concat(), self.clock).await
    }

    /// Stops the node, and leaves its servers running.
    pub async fn stop(self) -> Servers {
        self.node.stop().await;
        self.servers
    }

    /// Replaces `admin` with a new admin. Use this when the previous admin's session has ended.
    pub async fn with_new_admin(mut self) -> Self {
        self.admin = open_accounts(&self.node, &self.anyone, plaza_domain::Role::Admin, 1).await.remove(0);
        self
    }

    /// Starts another node, whose system clock is wrong by `error`.
    pub async fn node_with_clock_off_by(&self, roles: &[Role], error: TimeDelta) -> Node {
        start_node(self, roles, &self.flags, &Clock::starting_at(chrono::Utc::now() + error), &self.phones).await
    }

    pub async fn another_node(&self, roles: &[Role]) -> Node {
        start_node(self, roles, &self.flags, &self.clock, &self.phones).await
    }

    /// Starts the site's first worker, and waits for the read models. On a busy machine, their first build takes longer
    /// than a query would wait.
    pub async fn first_worker(&self) -> Node {
        let worker = self.another_node(&[Role::Workers]).await;
        self.node.caught_up().await.unwrap();
        worker
    }

    pub async fn users(&self, count: usize) -> Vec<Client> {
        open_accounts(&self.node, &self.anyone, plaza_domain::Role::User, count).await
    }

    pub async fn user(&self) -> Client {
        self.users(1).await.remove(0)
    }

    pub async fn code_for(&self, phone: &str) -> String {
        self.anyone.post("/v1/auth/codes", json!({ "phone": phone })).await.expect(202);
        self.phones.0.lock().unwrap().clone()
    }

    pub async fn place(&self) -> String {
        self.admin.post("/v1/places", json!({"name": "老街面馆", "category": "restaurant"})).await.id()
    }

    /// Imports places. A place without a category gets the category `shop`.
    pub async fn places(&self, places: impl IntoIterator<Item = Value>) {
        let file = Value::from_iter(places).to_string();
        let report = self.admin.send("POST", "/v1/admin/imports/places?category=shop", file).await.expect(200);
        assert_eq!(report["skipped"], 0, "{report}");
    }

    pub async fn voucher(&self, fields: Value) -> Sale {
        let voucher = json!({"place_id": self.place().await, "title": "Two teas", "price": 500, "currency": "GBP"});
        self.admin.post("/v1/vouchers", with(voucher, fields)).await.id()
    }

    pub async fn flash_sale(&self, stock: u32) -> Sale {
        self.voucher(json!({ "stock": stock })).await
    }

    pub async fn advance_clock_and_settle(&self, secs: i64) {
        self.clock.advance(TimeDelta::seconds(secs));
        self.settle().await;
    }

    /// Returns the reactor's entry in the output of `plaza status`.
    pub async fn reactor(&self, name: &str) -> Value {
        let status = self.cli_json(&["status"]).await;
        status["reactors"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    }

    /// Waits until no order or challenge is overdue, no refund is open, and every read model has caught up with the
    /// log.
    pub async fn settle(&self) {
        eventually("the reactors are done", async || {
            self.node.caught_up().await.unwrap();
            let overdue = format!(
                "SELECT (SELECT count(*) FROM orders WHERE status = 'pending' AND pay_by <= '{0}')
                      + (SELECT count(*) FROM challenges WHERE due_at <= '{0}')",
                self.clock.now()
            );
            self.number(&overdue).await == 0 && self.number(OPEN_REFUNDS).await == 0
        })
        .await;
        self.node.caught_up().await.unwrap();
    }
}

async fn start_node(servers: &Servers, roles: &[Role], flags: &[String], clock: &Clock, phones: &Arc<Phones>) -> Node {
    plaza::tls::choose_provider();
    let Flags { mut settings, pictures } =
        Flags::parse_from(["test", "--listen=127.0.0.1:0"].into_iter().chain(flags.iter().map(String::as_str)));
    if settings.payments.payments.is_empty() {
        settings.payments.payments.push(Payments::Sandbox);
    }
    let sms = match settings.sms.sms {
        Some(_) => settings.sms.sender("CN".parse().unwrap()).unwrap(),
        None => Some(Sender { sms: phones.clone(), text: String::new(), daily_cap: None, regions: Regions::ALL }),
    };
    let config = NodeConfig {
        roles: roles.to_vec(),
        urls: servers.urls(),
        search_url: crate::search::server_url(),
        namespace: plaza_domain::NAMESPACE.clone(),
        dir: servers.dir.path().to_owned(),
        files: pictures.files(servers.dir.path()).unwrap(),
        settings: settings.into(),
        sms,
        phone_region: "CN".parse().unwrap(),
        clock: clock.clone(),
    };
    let node = Node::start(config).await.unwrap();
    node.set_ready();
    node
}

async fn open_accounts(node: &Node, client: &Client, role: plaza_domain::Role, count: usize) -> Vec<Client> {
    let accounts = (0..count).map(|_| NewAccount::new(role)).collect();
    let sessions = node.accounts.open(started_by(Actor::Operator).metadata, accounts).await.unwrap();
    sessions.iter().map(|session| client.signed_in(&session.user.id.to_string(), session.token.as_str())).collect()
}
