//! Someone who enters a draw or a waiting list, withdraws, follows up on an order that they won, or tries to buy first.

use chrono::{DateTime, TimeDelta, Utc};
use rand::RngExt;
use serde_json::json;
use uuid::Uuid;

use super::Client;
use crate::faults::history::{Asked, Award, Terms};

/// There are few, so that one person's commands race each other.
const ENTRANTS: usize = 30;
const REMEMBERED_ENTRIES: usize = 20;
/// On a slow machine clients stay longer, until the sale has had this many visits.
const VISITS: u32 = 100;
/// Clients stay with a sale for at least this long after its draw has closed. A sale without a draw closes as it opens.
const STAY: TimeDelta = TimeDelta::seconds(4);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Draw,
    WaitingList,
}

impl Kind {
    pub(super) const ALL: [Self; 2] = [Self::Draw, Self::WaitingList];
}

#[derive(Clone, Copy, Default)]
pub(super) struct FairSale {
    id: Uuid,
    /// The first client that comes after this time, and after these visits, opens the next sale.
    replace_at: DateTime<Utc>,
    visits_left: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry {
    sale: Uuid,
    /// The entrant's index in the crowd.
    person: usize,
}

impl Client {
    pub(super) async fn open_fair_sale(&mut self, kind: Kind) -> Option<()> {
        let window = TimeDelta::milliseconds(self.random.random_range(2000..4000));
        let closes_at = (kind == Kind::Draw).then(|| Utc::now() + window);
        let terms = Terms { stock: self.random.random_range(2..7), limit: self.random.random_range(1..=2), closes_at };
        let id = self.create_voucher(terms).await?;
        let replace_at = closes_at.unwrap_or_else(Utc::now) + STAY;
        self.shared
            .fair_sales
            .send_modify(|sales| sales[kind as usize] = FairSale { id, replace_at, visits_left: VISITS });
        Some(())
    }

    pub(super) async fn try_luck(&mut self) -> Option<()> {
        let shared = self.shared.clone();
        let kind = Kind::ALL[self.random.random_range(0..Kind::ALL.len())];
        let is_due = shared.fair_sales.send_if_modified(|sales| {
            let sale = &mut sales[kind as usize];
            sale.visits_left = sale.visits_left.saturating_sub(1);
            let is_due = sale.visits_left == 0 && sale.replace_at < Utc::now();
            if is_due {
                // If this client fails to open the next sale, another tries later.
                sale.replace_at = Utc::now() + STAY;
            }
            is_due
        });
        if is_due {
            return self.open_fair_sale(kind).await;
        }
        let sale = shared.fair_sales.borrow()[kind as usize].id;
        let entry = Entry { sale, person: self.random.random_range(0..ENTRANTS) };
        let token = &shared.crowd.tokens[entry.person];
        if let Some(order) = self.find_award(entry).await {
            return self.follow_up(order, token).await;
        }
        match self.random.random_range(0..10) {
            0..6 => self.enter(entry).await,
            6 => self.withdraw(entry).await,
            _ => {
                let quantity = self.random.random_range(1..=2);
                let order = self.buy(sale, entry.person, quantity).await?.id?;
                self.follow_up(order, token).await
            }
        }
    }

    /// Otherwise the site would settle slowly, because each unit would go down its list one expiry at a time.
    pub(super) async fn withdraw_latest_entries(&mut self) {
        while let Some(entry) = self.latest_entries.pop_front() {
            self.withdraw(entry).await;
        }
    }

    async fn enter(&mut self, entry: Entry) -> Option<()> {
        let Entry { sale, person } = entry;
        let shared = self.shared.clone();
        let asked = Asked::Enter { sale, user: shared.crowd.ids[person].parse().ok()? };
        let told = self.command(asked, &shared.crowd.tokens[person], &entry.path(), json!({})).await?;
        if told.refusal.is_none() && !self.latest_entries.contains(&entry) {
            self.latest_entries.push_front(entry);
            self.latest_entries.truncate(REMEMBERED_ENTRIES);
        }
        Some(())
    }

    async fn withdraw(&mut self, entry: Entry) -> Option<()> {
        let Entry { sale, person } = entry;
        let shared = self.shared.clone();
        let asked = Asked::Withdraw { sale, user: shared.crowd.ids[person].parse().ok()? };
        self.command(asked, &shared.crowd.tokens[person], &entry.path(), json!({})).await.map(drop)
    }

    /// Returns the order that the entry has won, unless another client has found it first.
    async fn find_award(&mut self, entry: Entry) -> Option<Uuid> {
        let path = entry.path();
        let token = &self.shared.crowd.tokens[entry.person];
        let request = format!("GET {path} HTTP/1.1\r\nhost: faults\r\nauthorization: Bearer {token}\r\n\r\n");
        let (status, _, body) = self.exchange(&request).await?;
        if ![200, 404, 503].contains(&status) {
            self.history.wrong_answers.push(format!("GET {path}: {status} {body}"));
        }
        let order = body["order_id"].as_str()?.parse().ok()?;
        self.shared.found_orders.lock().await.insert(order).then_some(())?;
        let user = self.shared.crowd.ids[entry.person].parse().ok()?;
        self.history.awards.push(Award { sale: entry.sale, user, order });
        Some(order)
    }
}

impl Entry {
    fn path(self) -> String {
        format!("/v1/vouchers/{}/entry", self.sale)
    }
}
