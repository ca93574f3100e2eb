//! What the clients asked, and what they were told.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use uuid::Uuid;

/// The price of one unit of every voucher.
pub const PRICE: i64 = 100;

#[derive(Clone, Copy, Debug)]
pub enum Asked {
    OpenPlace,
    MovePlace,
    SetTerms,
    OpenSale(Terms),
    Buy { sale: Uuid, user: Uuid, quantity: i64 },
    Enter { sale: Uuid, user: Uuid },
    Withdraw { sale: Uuid, user: Uuid },
    StartPayment { order: Uuid },
    Confirm { payment: Uuid },
    Cancel { order: Uuid },
    Refund { order: Uuid, amount: Option<i64> },
    Redeem { order: Uuid },
    OpenChallenge,
    Sport { challenge: Uuid, act: Act },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub stock: i64,
    pub limit: i64,
    /// When the sale's draw closes, if it has one.
    pub closes_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Join { user: Uuid },
    Leave { user: Uuid },
    Record { user: Uuid, completed: bool },
    SetSlots(i64),
    Cancel,
}

impl Asked {
    pub fn method(self) -> &'static str {
        match self {
            Self::MovePlace | Self::Sport { act: Act::SetSlots(_), .. } => "PATCH",
            Self::SetTerms | Self::Enter { .. } | Self::Sport { act: Act::Join { .. } | Act::Record { .. }, .. } => {
                "PUT"
            }
            Self::Withdraw { .. } | Self::Sport { .. } => "DELETE",
            _ => "POST",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Told {
    /// A 409's code.
    pub refusal: Option<Box<str>>,
    pub id: Option<Uuid>,
    pub is_waiting: bool,
    pub ticket: Option<usize>,
    pub checkout_url: Option<Box<str>>,
    pub position: i64,
    /// The highest position that any client had been told before this request was sent.
    pub known_before: i64,
    /// When the answer came.
    pub at: DateTime<Utc>,
}

/// One command, however often it was sent. Its id is its `Idempotency-Key` and its `X-Request-Id`, so its events have it.
#[derive(Debug)]
pub struct Command {
    pub id: Uuid,
    pub asked: Asked,
    /// The first answer, and then that of a repeat.
    pub told: Vec<Told>,
    /// Tries that ended without an answer, and so may take effect at any later time.
    pub unanswered: u32,
}

/// An order that someone got from a draw or a waiting list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Award {
    pub sale: Uuid,
    pub user: Uuid,
    pub order: Uuid,
}

#[derive(Default)]
pub struct History {
    pub commands: Vec<Command>,
    pub hang_ups: u64,
    pub reads: u64,
    /// A sale, the position that its reader had seen, and the units that its page said were left.
    pub pages: Vec<(Uuid, i64, i64)>,
    /// The same for the place, and its version.
    pub versions: Vec<(i64, usize)>,
    /// The orders that entrants found when they read their entries.
    pub awards: Vec<Award>,
    /// Answers that no fault excuses, such as a 500, or a 404 for what was made.
    pub wrong_answers: Vec<String>,
}

impl History {
    pub fn add(&mut self, other: Self) {
        self.commands.extend(other.commands);
        self.pages.extend(other.pages);
        self.versions.extend(other.versions);
        self.awards.extend(other.awards);
        self.wrong_answers.extend(other.wrong_answers);
        self.hang_ups += other.hang_ups;
        self.reads += other.reads;
    }

    pub fn summary(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::from([("hang-ups".to_owned(), self.hang_ups), ("reads".to_owned(), self.reads)]);
        let mut count = |what: &str, more: u64| *counts.entry(what.to_owned()).or_default() += more;
        count("awarded orders that their winners found", self.awards.len() as u64);
        for Command { asked, told, unanswered, .. } in &self.commands {
            match asked {
                _ if told.first().is_none_or(|told| told.refusal.is_some()) => {}
                Asked::OpenSale(Terms { closes_at: Some(_), .. }) => count("draws", 1),
                Asked::Enter { .. } => count("entries acknowledged", 1),
                Asked::Buy { quantity: 2.., .. } => count("orders of several units", 1),
                _ => {}
            }
            count("commands answered", told.len().min(1) as u64);
            count("repeats of a success", told.len().saturating_sub(1) as u64);
            count("tries without an answer", u64::from(*unanswered));
            if let Some(code) = told.first().and_then(|told| told.refusal.as_ref()) {
                count(&format!("commands refused with {code}"), 1);
            }
        }
        counts
    }
}
