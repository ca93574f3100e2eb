//! All that the stand-in knows: the trades, and who holds each fen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, SecondsFormat};

use super::keys::{Keys, PUBLIC_KEY_ID};
use super::sharing::{ReturnOrder, SharingOrder};
use super::{BillEntry, Notice, Refund, RefundState, Trade, TradeState};

pub(super) const DAY_SECS: i64 = 86_400;
const FREEZE_SECS: i64 = 30 * DAY_SECS;
const UNPAID_SECS: i64 = 7 * DAY_SECS;

/// A merchant's money, in fen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Balance {
    pub available: i64,
    pub frozen: i64,
}

/// At any time, what buyers have paid equals the balances, plus the fees, plus the refunds that are not closed.
pub struct Account {
    pub(super) now: i64,
    pub(super) keys: Arc<Keys>,
    ids: u64,
    /// The trades by `out_trade_no`.
    pub trades: BTreeMap<String, Trade>,
    /// The refunds by `out_refund_no`.
    pub refunds: BTreeMap<String, Refund>,
    /// Every notice so far, the oldest first.
    pub notices: Vec<Notice>,
    /// The lines of all bills. A test may change them, so that a bill differs from what has happened.
    pub bill: Vec<BillEntry>,
    /// What each merchant can spend, by merchant number.
    pub available: BTreeMap<String, i64>,
    /// The sub-merchants that have the site as a receiver of splits.
    pub receivers: BTreeSet<String>,
    /// Any number is a sub-merchant of the site, except these.
    pub strangers: BTreeSet<String>,
    /// The share of a payment that may be split off, in basis points.
    pub max_split_bps: i64,
    /// How long after it was paid a trade can first be split.
    pub settles_after_secs: i64,
    /// Whether a refund succeeds as soon as it is accepted. Otherwise it waits for [`Self::end_refund`].
    pub refunds_at_once: bool,
    /// Whether splits, releases and return orders wait for [`Self::end_splits`].
    pub holds_splits: bool,
    /// The `Wechatpay-Serial` of answers and callbacks.
    pub signs_with: &'static str,
    /// The address under which bills are said to be.
    pub download_from: String,
    pub(super) sharing_orders: BTreeMap<String, SharingOrder>,
    pub(super) return_orders: BTreeMap<String, ReturnOrder>,
    /// The files of bills by their token, each with the time at which it was requested.
    pub(super) downloads: BTreeMap<String, (String, i64)>,
}

pub(super) fn in_beijing(seconds: i64) -> DateTime<FixedOffset> {
    let beijing = FixedOffset::east_opt(8 * 3600).expect("eight hours are less than a day");
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().with_timezone(&beijing)
}

pub(super) fn beijing_time(seconds: i64) -> String {
    in_beijing(seconds).to_rfc3339_opts(SecondsFormat::Secs, false)
}

/// Returns 0.6% of an amount, rounded to the nearest fen.
pub(super) fn fee_on(amount: i64) -> i64 {
    (amount * 6 + 500) / 1000
}

impl Account {
    pub(super) fn new(keys: Arc<Keys>) -> Self {
        Self {
            now: 0,
            keys,
            ids: 0,
            trades: BTreeMap::new(),
            refunds: BTreeMap::new(),
            notices: Vec::new(),
            bill: Vec::new(),
            available: BTreeMap::new(),
            receivers: BTreeSet::new(),
            strangers: BTreeSet::new(),
            max_split_bps: 3000,
            settles_after_secs: 60,
            refunds_at_once: false,
            holds_splits: false,
            signs_with: PUBLIC_KEY_ID,
            download_from: String::new(),
            sharing_orders: BTreeMap::new(),
            return_orders: BTreeMap::new(),
            downloads: BTreeMap::new(),
        }
    }

    /// Closes the trades that are unpaid after 7 days, and releases the money that is frozen after 30.
    pub(super) fn move_to(&mut self, now: i64) {
        if std::mem::replace(&mut self.now, now) == now {
            return;
        }
        for trade in self.trades.values_mut() {
            if trade.state == TradeState::NotPaid && now >= trade.opened_at + UNPAID_SECS {
                trade.state = TradeState::Closed;
            }
            if let Some(frozen) = trade.frozen.take_if(|_| trade.paid_at.is_some_and(|at| now >= at + FREEZE_SECS)) {
                *self.available.entry(trade.payee().to_owned()).or_default() += frozen;
            }
        }
    }

    /// Returns a number of 28 digits, such as WeChat Pay gives to its records.
    pub(super) fn id(&mut self, prefix: u8) -> String {
        self.ids += 1;
        format!("{prefix:02}{:026}", self.ids)
    }

    pub(super) fn credit(&mut self, merchant: &str, amount: i64) {
        *self.available.entry(merchant.to_owned()).or_default() += amount;
    }

    /// The money of a split that is still being processed counts as frozen.
    pub fn balance(&self, merchant: &str) -> Balance {
        let trades = self.trades.values().filter(|trade| trade.payee() == merchant);
        let orders = self.sharing_orders.values().filter(|order| order.merchant == merchant);
        Balance {
            available: self.available.get(merchant).copied().unwrap_or_default(),
            frozen: trades.filter_map(|trade| trade.frozen).chain(orders.map(SharingOrder::under_way)).sum(),
        }
    }

    /// Returns all that buyers have paid.
    pub fn paid(&self) -> i64 {
        self.trades.values().filter(|trade| trade.paid_at.is_some()).map(|trade| trade.total).sum()
    }

    /// Returns the sum of the refunds in one state.
    pub fn refunded(&self, state: RefundState) -> i64 {
        self.refunds.values().filter(|refund| refund.state == state).map(|refund| refund.amount).sum()
    }

    /// Returns the fees that WeChat Pay has charged and not given back.
    pub fn fees(&self) -> i64 {
        self.trades.values().map(|trade| trade.fee).sum()
    }
}
