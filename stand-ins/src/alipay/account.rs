//! What Alipay keeps: trades, and who holds each fen of them. Amounts are in fen, and times in seconds since 1970.

use std::collections::{BTreeMap, BTreeSet};

use super::signing::{Notification, time, yuan};
use super::{APP_ID, SELLER_ID};

pub(super) const DAY: i64 = 86_400;
const FROZEN_FOR: i64 = 30 * DAY;
const REFUNDABLE_FOR: i64 = 365 * DAY;

/// Alipay's error code, such as `ACQ.TRADE_NOT_EXIST`.
pub(super) type Code = &'static str;

#[derive(Default)]
pub struct Account {
    /// Whether the app must name its certificates in each request.
    pub uses_certificates: bool,
    /// Whether the app may only act for merchants, and not for the site's own account.
    pub is_only_for_merchants: bool,
    /// Whether the site has not allowed merchants to take splits back.
    pub forbids_reversals: bool,
    /// By the site's number for each.
    pub trades: BTreeMap<String, Trade>,
    /// Every notification so far, the oldest first. A test may take them out.
    pub notifications: Vec<Notification>,
    /// The method and the content of each request that had a valid signature, in order.
    pub calls: Vec<(String, serde_json::Value)>,
    /// The merchant's PID for each token.
    pub tokens: BTreeMap<String, String>,
    /// Each merchant, with an account that may receive its splits.
    pub(super) relations: BTreeSet<(String, String)>,
    /// Each bill that was asked for, and when.
    pub(super) bill_files: Vec<(Vec<u8>, i64)>,
    /// What sellers have paid into their accounts, less what they have taken out.
    deposits: BTreeMap<String, i64>,
    pub(super) url: String,
    pub(super) now: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Balance {
    pub available: i64,
    pub frozen: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Trade {
    pub number: String,
    pub trade_no: String,
    pub seller_id: String,
    pub amount: i64,
    pub subject: String,
    pub body: String,
    pub status: &'static str,
    pub paid_at: Option<i64>,
    /// The part of the seller's money that is held back for splits.
    pub frozen: i64,
    /// A reversal is a refund of nothing.
    pub refunds: Vec<Refund>,
    pub(super) splits: Vec<Split>,
    pub(super) is_to_freeze: bool,
    pub(super) is_released: bool,
    pub(super) created_at: i64,
    pub(super) expires_at: i64,
    pub(super) notify_url: String,
    pub(super) return_url: String,
}

#[derive(Clone, Debug, Default)]
pub struct Refund {
    pub number: String,
    pub amount: i64,
    /// What the site gave back to the seller.
    pub reversed: i64,
    pub(super) reason: String,
    pub(super) returned_fee: i64,
    pub(super) at: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Split {
    pub number: String,
    pub amount: i64,
    pub is_final: bool,
}

/// The fee is 0.6%, rounded to the nearest fen.
pub(super) fn fee_on(amount: i64) -> i64 {
    (amount * 6 + 500) / 1000
}

impl Trade {
    pub fn refunded(&self) -> i64 {
        self.refunds.iter().map(|refund| refund.amount).sum()
    }

    /// Returns what the buyer has paid and not got back.
    pub fn kept(&self) -> i64 {
        self.paid_at.map_or(0, |_| self.amount - self.refunded())
    }

    /// Returns what Alipay has charged and not given back.
    pub fn fee(&self) -> i64 {
        fee_on(self.kept())
    }

    /// Returns what splits have moved to the site, less what it has given back.
    pub fn commission(&self) -> i64 {
        let reversed: i64 = self.refunds.iter().map(|refund| refund.reversed).sum();
        self.splits.iter().map(|split| split.amount).sum::<i64>() - reversed
    }

    fn notification(&self, now: i64, serial: usize) -> Notification {
        let mut fields = vec![
            ("app_id", APP_ID.to_owned()),
            ("auth_app_id", if self.seller_id == SELLER_ID { APP_ID } else { "2021000000000002" }.to_owned()),
            ("body", self.body.clone()),
            ("charset", "utf-8".to_owned()),
            ("fund_bill_list", format!(r#"[{{"amount":"{}","fundChannel":"ALIPAYACCOUNT"}}]"#, yuan(self.amount))),
            ("gmt_create", time(self.created_at)),
            ("gmt_payment", self.paid_at.map(time).unwrap_or_default()),
            ("notify_id", format!("{serial:034}")),
            ("notify_time", time(now)),
            ("notify_type", "trade_status_sync".to_owned()),
            ("out_trade_no", self.number.clone()),
            ("seller_id", self.seller_id.clone()),
            ("subject", self.subject.clone()),
            ("total_amount", yuan(self.amount)),
            ("trade_no", self.trade_no.clone()),
            ("trade_status", self.status.to_owned()),
            ("version", "1.0".to_owned()),
        ];
        if let Some(last) = self.refunds.last() {
            fields.push(("out_biz_no", last.number.clone()));
            fields.push(("refund_fee", yuan(self.refunded())));
            fields.push(("gmt_refund", format!("{}.000", time(last.at))));
        }
        let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
        Notification { url: self.notify_url.clone(), fields: filled.map(|(name, it)| (name.to_owned(), it)).collect() }
    }
}

impl Account {
    /// A merchant lets the app act for its account. Returns the `app_auth_token`.
    pub fn authorize(&mut self, seller_id: &str) -> String {
        let token = format!("202701BB{seller_id:0>32}");
        self.tokens.insert(token.clone(), seller_id.to_owned());
        token
    }

    /// A seller pays money into its account, or with a negative amount takes some out.
    pub fn deposit(&mut self, seller_id: &str, amount: i64) {
        *self.deposits.entry(seller_id.to_owned()).or_default() += amount;
    }

    pub fn balance(&self, seller_id: &str) -> Balance {
        let mut balance = Balance { available: self.deposits.get(seller_id).copied().unwrap_or(0), frozen: 0 };
        for trade in self.trades.values() {
            if trade.seller_id == seller_id {
                balance.available += trade.kept() - trade.fee() - trade.commission() - trade.frozen;
                balance.frozen += trade.frozen;
            } else if seller_id == SELLER_ID {
                balance.available += trade.commission();
            }
        }
        balance
    }

    /// The buyer pays a trade that has been opened.
    pub fn pay(&mut self, number: &str) -> Result<Notification, Code> {
        let trade = self.trades.get_mut(number).ok_or("ACQ.TRADE_NOT_EXIST")?;
        match trade.status {
            "WAIT_BUYER_PAY" => trade.status = "TRADE_SUCCESS",
            "TRADE_CLOSED" => return Err("ACQ.TRADE_HAS_CLOSE"),
            _ => return Err("ACQ.TRADE_HAS_SUCCESS"),
        }
        trade.paid_at = Some(self.now);
        trade.frozen = if trade.is_to_freeze { trade.amount - trade.fee() } else { 0 };
        Ok(self.notify(number))
    }

    /// The seller refunds in Alipay's dashboard, which chooses the refund's number.
    pub fn refund_in_dashboard(&mut self, number: &str, amount: i64) -> Result<Notification, Code> {
        let earlier = self.trades.get(number).ok_or("ACQ.TRADE_NOT_EXIST")?.refunds.len();
        let refund_number = format!("{}{earlier:04}", self.now);
        self.refund(
            number,
            Refund { number: refund_number, amount, reason: "协商退款".to_owned(), ..Refund::default() },
        )
    }

    pub(super) fn refund(&mut self, number: &str, mut refund: Refund) -> Result<Notification, Code> {
        let trade = self.trades.get(number).ok_or("ACQ.TRADE_NOT_EXIST")?;
        match trade.status {
            "TRADE_SUCCESS" => {}
            "TRADE_CLOSED" => return Err("ACQ.TRADE_HAS_CLOSE"),
            "TRADE_FINISHED" => return Err("ACQ.TRADE_HAS_FINISHED"),
            _ => return Err("ACQ.TRADE_STATUS_ERROR"),
        }
        if refund.amount > trade.kept() || refund.amount + refund.reversed <= 0 {
            return Err("ACQ.REASON_TRADE_REFUND_FEE_ERR");
        }
        if refund.reversed > trade.commission() {
            return Err("ACQ.ALLOC_AMOUNT_VALIDATE_ERROR");
        }
        if refund.reversed > 0 && self.forbids_reversals {
            return Err("ACQ.REFUNDALLOC_UNAUTH_LIMIT");
        }
        refund.at = self.now;
        refund.returned_fee = trade.fee() - fee_on(trade.kept() - refund.amount);
        let cost = refund.amount - refund.returned_fee;
        if cost > trade.frozen + self.balance(&trade.seller_id).available + refund.reversed {
            return Err("ACQ.SELLER_BALANCE_NOT_ENOUGH");
        }
        let trade = self.trades.get_mut(number).ok_or("ACQ.TRADE_NOT_EXIST")?;
        trade.frozen -= cost.min(trade.frozen);
        trade.refunds.push(refund);
        if trade.kept() == 0 {
            trade.status = "TRADE_CLOSED";
        }
        Ok(self.notify(number))
    }

    fn notify(&mut self, number: &str) -> Notification {
        let notification = self.trades[number].notification(self.now, self.notifications.len());
        self.notifications.push(notification.clone());
        notification
    }

    /// Does what Alipay does by itself as time passes.
    pub(super) fn move_to(&mut self, now: i64) {
        if std::mem::replace(&mut self.now, now) == now {
            return;
        }
        for trade in self.trades.values_mut() {
            let age = trade.paid_at.map_or(0, |paid_at| now - paid_at);
            match trade.status {
                "WAIT_BUYER_PAY" if now >= trade.expires_at => trade.status = "TRADE_CLOSED",
                "TRADE_SUCCESS" if age >= REFUNDABLE_FOR => trade.status = "TRADE_FINISHED",
                _ => {}
            }
            if age >= FROZEN_FOR {
                trade.frozen = 0;
            }
        }
    }
}
