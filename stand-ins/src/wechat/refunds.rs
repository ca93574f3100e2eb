//! Refunds. The money leaves the merchant when a refund is accepted, and comes back if the refund is closed.

use serde_json::{Value, json};

use super::account::{Account, DAY_SECS, beijing_time, fee_on};
use super::routes::{Failure, Given, bad_parameter, failure, invalid};
use super::{BillEntry, Notice, TradeState};

const MAX_REFUNDS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RefundState {
    Processing,
    Success,
    Closed,
    /// The buyer's bank has sent the money back, and WeChat Pay holds it until a person acts.
    Abnormal,
}

#[derive(Clone, Debug)]
pub struct Refund {
    /// The `out_trade_no` of the payment.
    pub trade: String,
    pub amount: i64,
    pub state: RefundState,
    /// The part of the payment's fee that this refund gives back.
    pub fee: i64,
    pub(super) id: String,
    accepted_at: i64,
    notify_url: String,
}

impl RefundState {
    fn name(self) -> &'static str {
        match self {
            Self::Processing => "PROCESSING",
            Self::Success => "SUCCESS",
            Self::Closed => "CLOSED",
            Self::Abnormal => "ABNORMAL",
        }
    }
}

impl Account {
    /// Refunds a trade as its merchant would on WeChat Pay's site. Returns the refund's number, or the error's code.
    pub fn refund_from_dashboard(&mut self, trade: &str, amount: i64) -> Result<String, &'static str> {
        let number = self.id(77);
        let notify_url = self.trades.get(trade).ok_or("RESOURCE_NOT_EXISTS")?.text("notify_url").to_owned();
        self.accept_refund(&number, trade, amount, notify_url).map(|_| number).map_err(|failure| failure.code)
    }

    /// Returns the numbers of the refunds that are being processed.
    pub fn open_refunds(&self) -> Vec<String> {
        let open = self.refunds.iter().filter(|(_, refund)| refund.state == RefundState::Processing);
        open.map(|(number, _)| number.clone()).collect()
    }

    /// Gives a refund its result. Returns `None` if the refund is unknown, has succeeded or is closed.
    pub fn end_refund(&mut self, number: &str, state: RefundState) -> Option<Notice> {
        let is_open = |refund: &&mut Refund| matches!(refund.state, RefundState::Processing | RefundState::Abnormal);
        let refund = self.refunds.get_mut(number).filter(is_open)?;
        refund.state = state;
        let trade = self.trades.get_mut(&refund.trade)?;
        if state == RefundState::Closed {
            trade.fee += refund.fee;
            let payee = trade.payee().to_owned();
            *trade.frozen.as_mut().unwrap_or(self.available.entry(payee).or_default()) += refund.amount - refund.fee;
        }
        let url = refund.notify_url.clone();
        let mut resource = trade.repeated("mchid sp_mchid sub_mchid");
        let mut object = self.refund_object(number);
        for name in ["out_trade_no", "transaction_id", "out_refund_no", "refund_id", "user_received_account", "amount"]
        {
            resource[name] = object[name].take();
        }
        resource["refund_status"] = json!(state.name());
        self.note_refund_in_bill(number, state);
        self.notices.push(Notice { url, event_type: format!("REFUND.{}", state.name()), resource });
        self.notices.last().cloned()
    }

    fn refund_object(&self, number: &str) -> Value {
        let refund = &self.refunds[number];
        let trade = &self.trades[&refund.trade];
        let paid = trade.total - trade.discount;
        json!({
            "refund_id": refund.id,
            "out_refund_no": number,
            "transaction_id": trade.transaction_id,
            "out_trade_no": refund.trade,
            "channel": "ORIGINAL",
            "user_received_account": "支付用户零钱",
            "create_time": beijing_time(refund.accepted_at),
            "status": refund.state.name(),
            "amount": {
                "total": trade.total,
                "refund": refund.amount,
                "payer_total": paid,
                "payer_refund": refund.amount * paid / trade.total,
            },
        })
    }

    /// While a trade is frozen, only its frozen money can pay for its refund.
    fn accept_refund(&mut self, number: &str, of: &str, amount: i64, notify_url: String) -> Result<Value, Failure> {
        let id = self.id(50);
        let earlier = self.refunds.values().filter(|refund| refund.trade == of && refund.state != RefundState::Closed);
        let (count, refunded) = earlier.fold((0, 0), |(count, sum), refund| (count + 1, sum + refund.amount));
        let trade = self.trades.get_mut(of).filter(|trade| trade.paid_at.is_some());
        let trade = trade.ok_or(failure(404, "RESOURCE_NOT_EXISTS", "订单不存在"))?;
        if refunded + amount > trade.total || count >= MAX_REFUNDS {
            return Err(invalid("申请退款金额超过订单可退金额"));
        }
        if trade.paid_at.is_some_and(|at| self.now > at + 365 * DAY_SECS) {
            return Err(invalid("超过退款期限"));
        }
        let fee = (trade.fee - fee_on(trade.total - refunded - amount)).max(0);
        let payee = trade.payee().to_owned();
        let source = trade.frozen.as_mut().unwrap_or(self.available.entry(payee).or_default());
        if *source < amount - fee {
            return Err(failure(403, "NOT_ENOUGH", "基本账户余额不足，请充值后重新发起"));
        }
        *source -= amount - fee;
        trade.fee -= fee;
        trade.state = TradeState::Refund;
        let state = RefundState::Processing;
        let refund = Refund { trade: of.to_owned(), amount, state, fee, id, accepted_at: self.now, notify_url };
        self.bill.push(BillEntry::of(trade, self.now).for_refund(number, &refund));
        self.refunds.insert(number.to_owned(), refund);
        let accepted = self.refund_object(number);
        if self.refunds_at_once {
            self.end_refund(number, RefundState::Success);
        }
        Ok(accepted)
    }

    pub(super) fn request_refund(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid out_trade_no out_refund_no reason notify_url amount")?;
        let number = given.number("out_refund_no", 64)?;
        let of = given.number("out_trade_no", 32)?;
        let amount = given.fen("amount/refund")?;
        let notify_url = given.optional("notify_url").map(|_| given.notify_url()).transpose()?;
        if given.text("amount/currency", 3)? != "CNY" {
            return Err(bad_parameter("amount/currency"));
        }
        let trade = self.trades.get(of).ok_or(failure(404, "RESOURCE_NOT_EXISTS", "订单不存在"))?;
        if trade.sub_merchant.as_deref() != given.optional("sub_mchid") {
            return Err(invalid("子商户号和订单信息不匹配"));
        }
        let known = self.refunds.get(number);
        if given.fen("amount/total")? != trade.total || known.is_some_and(|it| (&*it.trade, it.amount) != (of, amount))
        {
            return Err(invalid("订单金额或退款金额与之前请求不一致，请核实后再试"));
        }
        match known {
            Some(_) => Ok(self.refund_object(number)),
            None => self.accept_refund(number, of, amount, notify_url.unwrap_or_default().to_owned()),
        }
    }

    pub(super) fn query_refund(&self, number: &str, given: &Given) -> Result<Value, Failure> {
        given.only("sub_mchid")?;
        let trade = self.refunds.get(number).map(|refund| &self.trades[&refund.trade]);
        let trade = trade.filter(|trade| trade.sub_merchant.as_deref() == given.optional("sub_mchid"));
        trade.map(|_| self.refund_object(number)).ok_or(failure(404, "RESOURCE_NOT_EXISTS", "退款单不存在"))
    }
}
