//! Adds up one node's clicks, and sends them on in batches.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::{FutureExt, StreamExt, stream};
use plaza_domain::clicks::{Batch, Clicked, Tally, quarter_of};
use plaza_domain::time::Time;
use plaza_domain::{BatchId, LinkId};
use plaza_eventsourcing::Site;
use plaza_eventsourcing::nats::{Bus, Queue};
use plaza_visitors::Regions;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::counter::{Click, Person};
use super::{Clicks, Counter};

const WAITING_CLICKS: usize = 200_000;
const COLLECT_EVERY: Duration = Duration::from_millis(25);
const SEND_EVERY: Duration = Duration::from_secs(1);
/// A node with more than this many tallies waits this long between batches. Each link in a batch costs the statistics
/// two rows, however many clicks it has, so fewer batches mean fewer writes.
const BUSY: (usize, Duration) = (500, Duration::from_millis(2500));
/// A batch is closed once it exceeds this size. One tally is under 130 KiB, so the batch's event stays under the limit
/// of 256 KiB.
const BATCH_BYTES: usize = 120 << 10;
const SENT_AT_ONCE: usize = 8;
const RETRY_AFTER: Duration = Duration::from_millis(250);
const STOP_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct ClickSettings {
    /// The fraction of human clicks whose details, such as the referrer and the browser, are recorded.
    pub sample: f64,
    /// The most entries that may wait to be sent. Each tally, and each name in a tally, counts as one entry.
    pub buffer: usize,
    pub regions: Option<Arc<Regions>>,
}

pub struct Collector {
    clicks: mpsc::Receiver<Click>,
    settings: ClickSettings,
    sender: Sender,
    tallies: HashMap<(Time, LinkId), Tally>,
    entries: usize,
}

#[derive(Clone)]
struct Sender {
    log: Clicks,
    queue: Queue,
    dropped: metrics::Counter,
}

impl Clicks {
    pub fn collector(&self, bus: &Bus, site: &Site, settings: ClickSettings) -> (Counter, Collector) {
        let (counted, clicks) = mpsc::channel(WAITING_CLICKS);
        let dropped = metrics::counter!("plaza_clicks_dropped_total");
        let sender = Sender { log: self.clone(), queue: super::queue(bus), dropped: dropped.clone() };
        let collector = Collector { clicks, settings, sender, tallies: HashMap::default(), entries: 0 };
        (Counter { clicks: counted, site: site.clone(), dropped }, collector)
    }
}

impl Collector {
    /// Collects and sends clicks until `stop` is cancelled, and then sends the clicks that are left.
    pub async fn run(mut self, stop: CancellationToken) {
        let mut sending = JoinSet::new();
        let mut sent_at = Instant::now();
        let mut is_stopping = false;
        while !is_stopping {
            is_stopping = stop.run_until_cancelled(sleep(COLLECT_EVERY)).await.is_none();
            for _ in 0..WAITING_CLICKS {
                let Ok(click) = self.clicks.try_recv() else { break };
                self.add(click);
            }
            sending.try_join_next();
            let pause = if self.tallies.len() > BUSY.0 { BUSY.1 } else { SEND_EVERY };
            let is_due = sent_at.elapsed() >= pause || self.entries > self.settings.buffer / 2;
            // While earlier batches are being sent, new clicks are added to the tallies, where they use the least
            // memory.
            if !self.tallies.is_empty() && (is_stopping || (is_due && sending.is_empty())) {
                sending.spawn(self.sender.clone().send_all(self.cut(), stop.clone()));
                sent_at = Instant::now();
            }
        }
        sending.join_all().await;
    }

    fn add(&mut self, Click { link_id, at, person }: Click) {
        let key = (quarter_of(at), link_id);
        let is_full = self.entries >= self.settings.buffer;
        if is_full && !self.tallies.contains_key(&key) {
            return self.sender.dropped.increment(1);
        }
        let tally = self.tallies.entry(key).or_insert_with(|| {
            self.entries += 1;
            Tally::default()
        });
        let Some(Person { agent, address, hash, referrer }) = person else { return tally.bots += 1 };
        tally.clicks += 1;
        tally.visitors.note(hash);
        if is_full || (self.settings.sample < 1.0 && rand::random::<f64>() >= self.settings.sample) {
            return;
        }
        let region = self.settings.regions.as_ref().and_then(|regions| regions.of(address));
        let names = [Some(&*referrer), Some(agent.device), Some(agent.browser), Some(agent.system), region.as_deref()];
        for (counts, name) in tally.details_mut().into_iter().zip(names) {
            let before = counts.0.len();
            name.into_iter().for_each(|name| counts.add(name, 1));
            self.entries += counts.0.len() - before;
        }
    }

    fn cut(&mut self) -> Vec<Batch> {
        let mut tallies = Vec::from_iter(self.tallies.drain());
        let mut batches = Vec::<Batch>::new();
        let mut bytes = 0;
        tallies.sort_unstable_by_key(|(key, _)| *key);
        self.entries = 0;
        for ((at, link_id), tally) in tallies {
            if bytes >= BATCH_BYTES || batches.last().is_none_or(|batch| batch.at != at) {
                batches.push(Batch { at, links: Vec::new() });
                bytes = 0;
            }
            bytes += tally.bytes();
            if let Some(batch) = batches.last_mut() {
                batch.links.push(Clicked { link_id, tally });
            }
        }
        batches
    }
}

fn size(batch: &Batch) -> u64 {
    batch.links.iter().map(|link| link.tally.clicks + link.tally.bots).sum()
}

impl Sender {
    async fn send_all(self, batches: Vec<Batch>, stop: CancellationToken) {
        let mut left = batches.iter().map(size).sum::<u64>();
        let late = stop.cancelled().then(|()| sleep(STOP_WITHIN));
        let sent = stream::iter(batches).map(|batch| self.send(batch, &stop)).buffer_unordered(SENT_AT_ONCE);
        let mut sent = std::pin::pin!(sent.take_until(late));
        while let Some(clicks) = sent.next().await {
            left -= clicks;
        }
        if left > 0 {
            self.dropped.increment(left);
            tracing::error!(clicks = left, "clicks are lost: neither Postgres nor NATS took them");
        }
    }

    /// Sends a batch, and retries until NATS or the log has accepted it. Returns the number of clicks in the batch.
    async fn send(&self, batch: Batch, stop: &CancellationToken) -> u64 {
        let id = BatchId(Uuid::now_v7());
        let message = serde_json::to_vec(&(id, &batch)).unwrap_or_default();
        let to_nats = || async { self.queue.send(message.clone().into()).await.is_ok() };
        let to_log = || async { self.log.record(id, batch.clone()).await.is_ok() };
        loop {
            // During shutdown the log is tried first, because the workers that read from NATS may be stopping too.
            let way = match stop.is_cancelled() {
                true if to_log().await => "log",
                _ if to_nats().await => "nats",
                false if to_log().await => "log",
                _ => {
                    sleep(RETRY_AFTER).await;
                    continue;
                }
            };
            metrics::counter!("plaza_clicks_sent_total", "to" => way).increment(size(&batch));
            return size(&batch);
        }
    }
}
