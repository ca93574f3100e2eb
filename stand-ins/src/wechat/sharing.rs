//! Profit sharing in partner mode, with the site as the only receiver: splits, releases and return orders.

use serde_json::{Value, json};

use super::account::{Account, DAY_SECS};
use super::keys::{PLATFORM_SERIAL, PUBLIC_KEY_ID};
use super::routes::{Failure, Given, bad_parameter, failure, invalid};
use super::{MCH_ID, MCH_NAME, Trade};

const MAX_ORDERS: usize = 50;

/// An order is being processed until it has a result. The error is its `fail_reason`.
type Outcome = Option<Result<(), &'static str>>;

pub(super) struct SharingOrder {
    pub merchant: String,
    trade: String,
    id: String,
    request: Value,
    /// What goes to the site.
    amount: i64,
    /// What is released to the merchant.
    released: i64,
    accepted_at: i64,
    outcome: Outcome,
}

pub(super) struct ReturnOrder {
    merchant: String,
    /// The number of the sharing order.
    of: String,
    id: String,
    amount: i64,
    outcome: Outcome,
}

fn not_found() -> Failure {
    failure(404, "RESOURCE_NOT_EXISTS", "记录不存在")
}

impl SharingOrder {
    pub fn under_way(&self) -> i64 {
        if self.outcome.is_none() { self.amount + self.released } else { 0 }
    }

    fn object(&self) -> Value {
        let receiver = |account: &str, amount: i64, outcome: Outcome| {
            let result = outcome.map_or("PENDING", |outcome| outcome.map_or("CLOSED", |()| "SUCCESS"));
            let mut part = json!({"type": "MERCHANT_ID", "account": account, "amount": amount, "result": result});
            if let Some(Err(reason)) = outcome {
                part["fail_reason"] = json!(reason);
            }
            (amount > 0).then_some(part)
        };
        let to_merchant = receiver(&self.merchant, self.released, self.outcome.map(|_| Ok(())));
        json!({
            "sub_mchid": self.merchant,
            "transaction_id": self.request["transaction_id"],
            "out_order_no": self.request["out_order_no"],
            "order_id": self.id,
            "state": if self.outcome.is_some() { "FINISHED" } else { "PROCESSING" },
            "receivers": Vec::from_iter(to_merchant.into_iter().chain(receiver(MCH_ID, self.amount, self.outcome))),
        })
    }
}

impl ReturnOrder {
    fn object(&self, number: &str) -> Value {
        let mut object = json!({
            "sub_mchid": self.merchant,
            "out_order_no": self.of,
            "out_return_no": number,
            "return_id": self.id,
            "return_mchid": MCH_ID,
            "amount": self.amount,
            "result": self.outcome.map_or("PROCESSING", |outcome| outcome.map_or("FAILED", |()| "SUCCESS")),
        });
        if let Some(Err(reason)) = self.outcome {
            object["fail_reason"] = json!(reason);
        }
        object
    }
}

impl Account {
    /// Ends every split, release and return order that is being processed. With a reason, those that move money to or
    /// from the site fail. The money of a failed split stays frozen.
    pub fn end_splits(&mut self, fail_reason: Option<&'static str>) {
        for order in self.sharing_orders.values_mut().filter(|order| order.outcome.is_none()) {
            order.outcome = Some(fail_reason.map_or(Ok(()), Err));
            let frozen = self.trades.get_mut(&order.trade).and_then(|trade| trade.frozen.as_mut());
            let receiver = if fail_reason.is_some() { &order.merchant } else { MCH_ID };
            let available = self.available.entry(receiver.to_owned()).or_default();
            *frozen.filter(|_| fail_reason.is_some()).unwrap_or(available) += order.amount;
            *self.available.entry(order.merchant.clone()).or_default() += order.released;
        }
        for order in self.return_orders.values_mut().filter(|order| order.outcome.is_none()) {
            let site = self.available.entry(MCH_ID.to_owned()).or_default();
            let reason = fail_reason.or((*site < order.amount).then_some("BALANCE_NOT_ENOUGH"));
            order.outcome = Some(reason.map_or(Ok(()), Err));
            if reason.is_none() {
                *site -= order.amount;
                *self.available.entry(order.merchant.clone()).or_default() += order.amount;
            }
        }
    }

    /// Returns what the site has received from a trade, minus what it has given back.
    pub fn commission(&self, trade: &str) -> i64 {
        let is_done = |outcome: Outcome| outcome == Some(Ok(()));
        let orders = self.sharing_orders.values().filter(|order| order.trade == trade && is_done(order.outcome));
        let is_of_trade =
            |order: &&ReturnOrder| is_done(order.outcome) && self.sharing_orders[&order.of].trade == trade;
        let returned: i64 = self.return_orders.values().filter(is_of_trade).map(|order| order.amount).sum();
        orders.map(|order| order.amount).sum::<i64>() - returned
    }

    pub(super) fn add_receiver(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid appid type account name relation_type")?;
        given.app_id("appid")?;
        given.text("relation_type", 32)?;
        let names_key = given.key_serial.as_deref().is_some_and(|it| [PUBLIC_KEY_ID, PLATFORM_SERIAL].contains(&it));
        let name = self.keys.decrypt(given.text("name", 1024)?).filter(|_| names_key).ok_or(bad_parameter("name"))?;
        if (given.text("type", 32)?, given.text("account", 64)?, &*name) != ("MERCHANT_ID", MCH_ID, MCH_NAME) {
            return Err(invalid("分账接收方全称不匹配"));
        }
        self.receivers.insert(given.text("sub_mchid", 32)?.to_owned());
        Ok(["sub_mchid", "type", "account", "relation_type"]
            .map(|name| (name, given.all[name].clone()))
            .into_iter()
            .collect())
    }

    fn trade_to_share(&self, given: &Given) -> Result<&Trade, Failure> {
        let (id, merchant) = (given.text("transaction_id", 32)?, given.text("sub_mchid", 32)?);
        let trade = self.trades.values().find(|trade| trade.transaction_id == id && trade.payee() == merchant);
        let trade = trade.filter(|trade| trade.is_for_sharing()).ok_or(invalid("非分账订单不支持分账"))?;
        let is_settled = trade.paid_at.is_some_and(|at| self.now >= at + self.settles_after_secs);
        if is_settled { Ok(trade) } else { Err(invalid("订单处理中，请稍后重试")) }
    }

    /// Sets money aside for an order, and answers that the order is being processed.
    fn accept_sharing(&mut self, given: &Given, amount: i64, releases: bool) -> Result<Value, Failure> {
        let number = given.number("out_order_no", 64)?.to_owned();
        let trade = self.trade_to_share(given)?;
        let left = trade.frozen.filter(|frozen| *frozen >= amount.max(1));
        let left = left.ok_or(failure(403, "NOT_ENOUGH", "分账金额不足"))? - amount;
        let order = SharingOrder {
            merchant: trade.payee().to_owned(),
            trade: trade.text("out_trade_no").to_owned(),
            id: self.id(30),
            request: given.all.clone(),
            amount,
            released: if releases { left } else { 0 },
            accepted_at: self.now,
            outcome: None,
        };
        self.trades.entry(order.trade.clone()).and_modify(|trade| trade.frozen = (!releases).then_some(left));
        let accepted = order.object();
        self.sharing_orders.insert(number, order);
        if !self.holds_splits {
            self.end_splits(None);
        }
        Ok(accepted)
    }

    pub(super) fn share(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid appid transaction_id out_order_no receivers unfreeze_unsplit")?;
        given.app_id("appid")?;
        given.text("receivers/0/description", 80)?;
        let amount = given.fen("receivers/0/amount")?;
        let releases = given.all["unfreeze_unsplit"].as_bool().ok_or(bad_parameter("unfreeze_unsplit"))?;
        if let Some(known) = self.sharing_orders.get(given.number("out_order_no", 64)?) {
            return if known.request == given.all {
                Ok(known.object())
            } else {
                Err(invalid("分账接收方与原请求不一致"))
            };
        }
        let trade = self.trade_to_share(given)?;
        let is_site =
            given.text("receivers/0/type", 32)? == "MERCHANT_ID" && given.text("receivers/0/account", 64)? == MCH_ID;
        if !is_site || given.get("receivers/1").is_some() || !self.receivers.contains(trade.payee()) {
            return Err(failure(400, "PARAM_ERROR", "分账接收方关系不存在，请检查参数中每个接收方的关系。"));
        }
        let earlier =
            Vec::from_iter(self.sharing_orders.values().filter(|order| order.trade == trade.text("out_trade_no")));
        let shared: i64 = earlier.iter().filter(|it| !matches!(it.outcome, Some(Err(_)))).map(|it| it.amount).sum();
        if (shared + amount) * 10_000 > trade.total * self.max_split_bps || earlier.len() >= MAX_ORDERS {
            return Err(invalid("分账金额超出最大分账比例"));
        }
        self.accept_sharing(given, amount, releases)
    }

    /// Under the number of an earlier split, it answers with that split and releases nothing.
    pub(super) fn unfreeze(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid transaction_id out_order_no description")?;
        given.text("description", 80)?;
        match self.sharing_orders.get(given.number("out_order_no", 64)?) {
            Some(known) => Ok(known.object()),
            None => self.accept_sharing(given, 0, true),
        }
    }

    pub(super) fn query_sharing(&self, number: &str, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid transaction_id")?;
        let (id, merchant) = (given.text("transaction_id", 32)?, given.text("sub_mchid", 32)?);
        let order =
            self.sharing_orders.get(number).filter(|it| it.merchant == merchant && it.request["transaction_id"] == id);
        order.map(SharingOrder::object).ok_or_else(not_found)
    }

    pub(super) fn give_back(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid out_order_no out_return_no return_mchid amount description")?;
        given.text("description", 80)?;
        let number = given.number("out_return_no", 64)?;
        let (of, merchant, amount) =
            (given.number("out_order_no", 64)?, given.text("sub_mchid", 32)?, given.fen("amount")?);
        if let Some(known) = self.return_orders.get(number) {
            let is_same = (&*known.of, known.amount) == (of, amount);
            return if is_same { Ok(known.object(number)) } else { Err(invalid("回退请求与原请求不一致")) };
        }
        let split = self.sharing_orders.get(of).filter(|it| it.merchant == merchant && it.outcome == Some(Ok(())));
        let split = split.filter(|_| given.optional("return_mchid") == Some(MCH_ID)).ok_or(invalid("回退方不存在"))?;
        let earlier = self.return_orders.values().filter(|it| it.of == of && !matches!(it.outcome, Some(Err(_))));
        if earlier.map(|it| it.amount).sum::<i64>() + amount > split.amount
            || self.now > split.accepted_at + 180 * DAY_SECS
        {
            return Err(invalid("回退金额或时间超出限制"));
        }
        let order =
            ReturnOrder { merchant: merchant.to_owned(), of: of.to_owned(), id: self.id(31), amount, outcome: None };
        self.return_orders.insert(number.to_owned(), order);
        if !self.holds_splits {
            self.end_splits(None);
        }
        Ok(self.return_orders[number].object(number))
    }

    pub(super) fn query_return(&self, number: &str, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid out_order_no")?;
        let (of, merchant) = (given.number("out_order_no", 64)?, given.text("sub_mchid", 32)?);
        let order = self.return_orders.get(number).filter(|order| order.merchant == merchant && order.of == of);
        order.map(|order| order.object(number)).ok_or_else(not_found)
    }
}
