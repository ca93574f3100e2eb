//! One large draw on a node with every role, which goes on selling another voucher meanwhile.

use std::cell::Cell;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;
use sqlx::PgConnection;
use tokio::time::{sleep, sleep_until, timeout};
use uuid::Uuid;

use super::DrawOptions;
use super::order::drawn_order;
use crate::load::{Connection, bearer, buy, request};
use crate::plaza::{ALL_ROLES, Site};
use crate::report::{median_of, mib, percentile, verdict};
use crate::rig::{Crowd, Rig};

/// The other sale runs for this long before the draw closes. Its first second is not measured.
const LEAD: Duration = Duration::from_secs(6);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);
/// The other sale has a stock and a limit, so it is counted like any other, but it reaches neither.
const PLENTY: usize = 1_000_000_000;

#[derive(Debug)]
struct Round {
    seconds: f64,
    /// The node's peak since it started, which includes taking all the entries.
    peak_mib: Option<f64>,
    before: Purchases,
    during: Purchases,
}

#[derive(Debug)]
struct Purchases {
    rate: f64,
    p99_ms: f64,
}

impl Purchases {
    /// Each purchase lasts from its request to its answer. The p99 includes those that were answered after the period.
    fn within(period: Range<Instant>, purchases: &[Range<Instant>]) -> Self {
        let answered = purchases.iter().filter(|purchase| period.contains(&purchase.end)).count();
        let overlapping =
            purchases.iter().filter(|purchase| purchase.start < period.end && purchase.end > period.start);
        let mut waits = Vec::from_iter(overlapping.map(|purchase| (purchase.end - purchase.start).as_secs_f64() * 1e3));
        Self { rate: answered as f64 / (period.end - period.start).as_secs_f64(), p99_ms: percentile(&mut waits, 99) }
    }
}

pub async fn run(rig: &Rig, options: &DrawOptions, count: u32) -> Result<()> {
    let DrawOptions { entrants, winners, other_connections } = options;
    let crowd = rig.crowd(*entrants as usize).await?;
    let mut rounds = Vec::new();
    for number in 1..=count {
        let round = measure(rig, &crowd, options).await?;
        eprintln!("Round {number} of {count}: {round:.1?}");
        rounds.push(round);
    }
    let seconds = median_of(&rounds, |round| round.seconds);
    let each = Vec::from_iter(rounds.iter().map(|round| round.seconds));
    let peak = rounds.iter().filter_map(|round| round.peak_mib).reduce(f64::max);
    let met = verdict(seconds < 10.0 && peak.is_none_or(|mib| mib * 1024.0 * 1024.0 < 1e9));
    println!("\n| A draw, every role | Seconds | By round | Peak MiB | Under 10 s and 1 GB |\n|---|--:|---|--:|---|");
    println!("| {winners} among {entrants} | {seconds:.2} | {each:.2?} | {} | {met} |", mib(peak));

    println!("\n| Another sale, {other_connections} connections | Purchases a second | p99 ms |\n|---|--:|--:|");
    let print = |name: &str, period: fn(&Round) -> &Purchases| {
        let rate = median_of(&rounds, |round| period(round).rate);
        println!("| {name} | {rate:.0} | {:.1} |", median_of(&rounds, |round| period(round).p99_ms));
    };
    print("Before the draw", |round| &round.before);
    print("During the draw", |round| &round.during);
    println!("Each draw was repeated from its seed, and its winners were the same.");
    Ok(())
}

async fn measure(rig: &Rig, crowd: &Crowd, options: &DrawOptions) -> Result<Round> {
    let winners = options.winners as usize;
    let mut site = Site::start(rig, crowd, ALL_ROLES).await?;
    let sale = site.open_sale_of(PLENTY, PLENTY).await?;
    let (draw, entering) = super::open(&site, winners).await?;
    let entries = entering.expecting(200).await?;
    site.caught_up(entries.position).await?;
    eprintln!("  {:.0} entries a second, with a peak of {} MiB", entries.rate(), mib(site.node.peak_mib()));
    super::check_entries(&mut site, draw, crowd.tokens.len()).await?;

    let started = Instant::now();
    let closes = started + LEAD;
    let change = json!({"draw": {"closes_at": chrono::Utc::now() + LEAD}}).to_string();
    let (status, answer) = site.node.call("PATCH", &format!("/v1/vouchers/{draw}"), &site.admin, &change).await?;
    ensure!(status == 200, "the draw's closing time could not be moved: {answer}");

    let other = OtherSale { address: site.node.address, sale, crowd, sent: Cell::new(0), stop: Cell::new(false) };
    let buying = try_join_all((0..options.other_connections).map(|_| other.buy()));
    let drawing = async {
        sleep_until(closes.into()).await;
        await_winners(&mut site.database, draw, crowd.tokens.len(), winners).await?;
        other.stop.set(true);
        Ok(Instant::now())
    };
    let (purchases, drawn) = timeout(GIVE_UP_AFTER, async { tokio::try_join!(buying, drawing) }).await??;
    site.settle().await?;
    check_winners(&mut site.database, draw, winners).await?;

    let purchases = purchases.concat();
    Ok(Round {
        seconds: (drawn - closes).as_secs_f64(),
        peak_mib: site.node.peak_mib(),
        before: Purchases::within(started + Duration::from_secs(1)..closes, &purchases),
        during: Purchases::within(closes..drawn, &purchases),
    })
}

struct OtherSale<'a> {
    address: SocketAddr,
    sale: Uuid,
    crowd: &'a Crowd,
    sent: Cell<usize>,
    stop: Cell<bool>,
}

impl OtherSale<'_> {
    /// Buys on one connection until it is stopped. Returns when each purchase was sent and answered.
    async fn buy(&self) -> Result<Vec<Range<Instant>>> {
        let mut connection = Connection::open(self.address).await?;
        let asking = buy(self.sale);
        let mut purchases = Vec::new();
        while !self.stop.get() {
            let buyer = self.sent.replace(self.sent.get() + 1) % self.crowd.tokens.len();
            let request = request(&asking, &bearer(&self.crowd.tokens[buyer]), b"{}");
            let sent = Instant::now();
            let answer = connection.exchange(&request).await?;
            ensure!(answer.status == 201, "the other sale answered {}", String::from_utf8_lossy(answer.body));
            purchases.push(sent..Instant::now());
        }
        Ok(purchases)
    }
}

/// A unit is reserved in the commit that places its order. Reservations are counted because an index finds them.
async fn await_winners(database: &mut PgConnection, draw: Uuid, entrants: usize, winners: usize) -> Result<()> {
    loop {
        let count = sqlx::query_scalar(
            "SELECT count(*) FROM events
             WHERE aggregate_type = 'stock' AND aggregate_id = $1 AND sequence > $2 AND event_type = 'StockReserved'",
        );
        let reserved: i64 = count.bind(draw.to_string()).bind(entrants as i64).fetch_one(&mut *database).await?;
        if reserved >= winners as i64 {
            return Ok(());
        }
        sleep(Duration::from_millis(50)).await;
    }
}

/// The orders belong to the holders of the first tickets that the seed gives, in that order.
async fn check_winners(database: &mut PgConnection, draw: Uuid, winners: usize) -> Result<()> {
    let seed = sqlx::query_scalar(
        "SELECT payload->>'seed' FROM events
         WHERE aggregate_type = 'stock' AND aggregate_id = $1 AND event_type = 'DrawHeld'",
    );
    let seed: String = seed.bind(draw.to_string()).fetch_one(&mut *database).await?;
    let holders = sqlx::query_scalar(
        "SELECT (payload->>'user_id')::uuid FROM events
         WHERE aggregate_type = 'stock' AND aggregate_id = $1 AND event_type = 'DrawEntered'
         ORDER BY (payload->>'ticket')::bigint",
    );
    let holders: Vec<Uuid> = holders.bind(draw.to_string()).fetch_all(&mut *database).await?;
    let buyers = sqlx::query_scalar(
        "SELECT (payload->>'user_id')::uuid FROM events
         WHERE event_type = 'OrderPlaced' AND payload->>'voucher_id' = $1 ORDER BY position",
    );
    let buyers: Vec<Uuid> = buyers.bind(draw.to_string()).fetch_all(database).await?;
    let expected = drawn_order(&seed, holders.len()).take(winners).map(|ticket| holders[ticket - 1]);
    ensure!(expected.eq(buyers), "the orders are not those of the {winners} winners that the seed gives");
    Ok(())
}
