//! A client, who sends each command until some node answers it.

mod athlete;
mod buyer;
mod entrant;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use self::athlete::CHALLENGES;
use self::buyer::{SALES, Sale};
use self::entrant::{Entry, FairSale, Kind};
use super::cluster::{Addresses, NODES};
use super::history::{Asked, Command, History, Terms, Told};
use super::providers::Providers;
use crate::load::{Connection, bearer};
use crate::rig::Crowd;

const PATIENCE: Duration = Duration::from_secs(2);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);

pub struct Shared {
    pub crowd: Crowd,
    addresses: Addresses,
    providers: Arc<Providers>,
    place: watch::Sender<Uuid>,
    sales: watch::Sender<[Sale; SALES]>,
    fair_sales: watch::Sender<[FairSale; Kind::ALL.len()]>,
    /// The awarded orders that a client has found. Only that client pays or cancels them.
    found_orders: Mutex<HashSet<Uuid>>,
    challenges: watch::Sender<[Uuid; CHALLENGES]>,
    pub highest_position: AtomicI64,
    pub answered: AtomicU64,
    /// Requests that got a 5xx, or no answer in time.
    pub failed: AtomicU64,
    pub stop: AtomicBool,
}

impl Shared {
    pub fn new(crowd: Crowd, addresses: Addresses, providers: Arc<Providers>) -> Self {
        let (place, sales, fair_sales, found_orders, challenges, highest_position, answered, failed, stop) =
            Default::default();
        Self {
            crowd,
            addresses,
            providers,
            place,
            sales,
            fair_sales,
            found_orders,
            challenges,
            highest_position,
            answered,
            failed,
            stop,
        }
    }
}

pub struct Client {
    shared: Arc<Shared>,
    random: StdRng,
    connection: Option<Connection>,
    history: History,
    latest_entries: VecDeque<Entry>,
}

impl Client {
    pub fn new(shared: Arc<Shared>, seed: u64, number: u64) -> Self {
        let random = StdRng::seed_from_u64(seed.wrapping_add(number << 32));
        Self { shared, random, connection: None, history: History::default(), latest_entries: VecDeque::new() }
    }

    pub async fn open_shop(mut self) -> Result<History> {
        let admin = self.shared.crowd.admin_token.clone();
        let place = json!({"name": "Faults", "category": "shop", "lat": 1, "lon": 1});
        let place = self.command(Asked::OpenPlace, &admin, "/v1/places", place).await.and_then(|told| told.id);
        let place = place.context("the place could not be opened")?;
        self.shared.place.send_replace(place);
        for (part, body) in self.shared.providers.merchant_terms() {
            let path = format!("/v1/admin/places/{place}/{part}");
            self.command(Asked::SetTerms, &admin, &path, body).await.context("the place's terms could not be set")?;
        }
        for slot in 0..SALES {
            self.open_sale(slot).await.context("a sale could not be opened")?;
        }
        for kind in Kind::ALL {
            self.open_fair_sale(kind).await.context("a draw or a waiting list could not be opened")?;
        }
        for slot in 0..CHALLENGES {
            self.open_challenge(slot).await.context("a challenge could not be opened")?;
        }
        Ok(self.history)
    }

    pub async fn run(mut self) -> History {
        while !self.shared.stop.load(Relaxed) {
            match self.random.random_range(0..10) {
                0..2 => self.compete().await,
                2..5 => self.try_luck().await,
                _ => self.shop().await,
            };
        }
        self.withdraw_latest_entries().await;
        self.history
    }

    async fn command(&mut self, asked: Asked, token: &str, path: &str, body: Value) -> Option<Told> {
        self.send(asked, path, &bearer(token), &body.to_string()).await
    }

    async fn send(&mut self, asked: Asked, path: &str, headers: &str, body: &str) -> Option<Told> {
        let id = Uuid::from_u128(self.random.random());
        let method = asked.method();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: faults\r\n{headers}idempotency-key: {id}\r\n\
             x-request-id: {id}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut command = Command { id, asked, told: Vec::new(), unanswered: 0 };
        if self.random.random_ratio(1, 50) {
            self.hang_up(request.as_bytes()).await;
            command.unanswered += 1;
        }
        self.until_answered(&mut command, &request).await;
        let first = command.told.first().cloned();
        if first.as_ref().is_some_and(|told| told.refusal.is_none()) && self.random.random_ratio(1, 30) {
            self.connection = None;
            self.until_answered(&mut command, &request).await;
        }
        self.shared.answered.fetch_add(u64::from(first.is_some()), Relaxed);
        self.history.commands.push(command);
        first
    }

    async fn until_answered(&mut self, command: &mut Command, request: &str) {
        let started = Instant::now();
        while started.elapsed() < GIVE_UP_AFTER {
            let known_before = self.shared.highest_position.load(Relaxed);
            match self.exchange(request).await {
                Some((status, position, body)) if is_expected(command.asked, status) => {
                    self.shared.highest_position.fetch_max(position, Relaxed);
                    let refusal = body["code"].as_str().map(Box::from);
                    let id = body["id"].as_str().and_then(|id| id.parse().ok());
                    let is_waiting = body["status"] == "waiting";
                    let checkout_url = body["checkout_url"].as_str().map(Box::from);
                    let ticket = body["ticket"].as_u64().map(|ticket| ticket as usize);
                    let told =
                        Told { refusal, id, is_waiting, ticket, checkout_url, position, known_before, at: Utc::now() };
                    return command.told.push(told);
                }
                Some((503, ..)) | None => command.unanswered += 1,
                Some((status, _, body)) => {
                    return self.history.wrong_answers.push(format!("{command:?}: {status} {body}"));
                }
            }
            self.connection = None;
            sleep(Duration::from_millis(self.random.random_range(20..200))).await;
        }
        self.history.wrong_answers.push(format!("{command:?} was never answered"));
    }

    /// What the reader has made is found, or the answer says that it cannot be read now.
    async fn read(&mut self, token: &str, path: &str, position: i64) -> Option<Value> {
        let headers = format!("host: faults\r\nauthorization: Bearer {token}\r\nplaza-position: {position}");
        match self.exchange(&format!("GET /v1/{path} HTTP/1.1\r\n{headers}\r\n\r\n")).await {
            Some((200, _, body)) if body["items"] != json!([]) => {
                let sale = body["id"].as_str().and_then(|id| id.parse().ok());
                self.history
                    .pages
                    .extend(sale.zip(body["remaining"].as_i64()).map(|(sale, left)| (sale, position, left)));
                self.history.versions.extend(body["version"].as_u64().map(|version| (position, version as usize)));
                self.history.reads += 1;
                return Some(body);
            }
            Some((503, ..)) | None => {}
            Some((status, _, body)) => self.history.wrong_answers.push(format!("GET {path}: {status} {body}")),
        }
        None
    }

    /// After part of the request, or after all of it and before or around its answer.
    async fn hang_up(&mut self, request: &[u8]) {
        let sent = if self.random.random() { request.len() } else { self.random.random_range(1..request.len()) };
        let wait = Duration::from_millis(self.random.random_range(0..20));
        if let Some(mut connection) = self.connection().await {
            let _ = timeout(wait, connection.exchange(&request[..sent])).await;
        }
        self.history.hang_ups += 1;
    }

    async fn exchange(&mut self, request: &str) -> Option<(u16, i64, Value)> {
        let answer = self.try_exchange(request).await;
        self.shared.failed.fetch_add(u64::from(answer.as_ref().is_none_or(|answer| answer.0 >= 500)), Relaxed);
        answer
    }

    async fn try_exchange(&mut self, request: &str) -> Option<(u16, i64, Value)> {
        let mut connection = self.connection().await?;
        let answer = timeout(PATIENCE, connection.exchange(request.as_bytes())).await.ok()?.ok()?;
        let answer = (answer.status, answer.position as i64, serde_json::from_slice(answer.body).unwrap_or_default());
        self.connection = Some(connection);
        Some(answer)
    }

    async fn connection(&mut self) -> Option<Connection> {
        if self.connection.is_some() {
            return self.connection.take();
        }
        let address = self.shared.addresses.borrow()[self.random.random_range(0..NODES)];
        timeout(PATIENCE, Connection::open(address)).await.ok()?.ok()
    }
}

/// Whether a status is a success or a refusal, which the checker judges later.
fn is_expected(asked: Asked, status: u16) -> bool {
    match (asked, status) {
        // A fault can delay the request until its draw would have closed.
        (Asked::OpenSale(Terms { closes_at: Some(_), .. }), 422) => true,
        _ => matches!(status, 200..300 | 409),
    }
}
