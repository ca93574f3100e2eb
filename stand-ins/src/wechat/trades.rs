//! Trades: the merchant opens, asks about and closes them, and a test pays them.

use chrono::DateTime;
use serde_json::{Value, json};

use super::account::{Account, beijing_time, fee_on};
use super::routes::{Failure, Given, bad_parameter, failure, invalid};
use super::{BillEntry, MCH_ID, Notice};

const PARAMETERS: &str = "description out_trade_no time_expire attach notify_url amount scene_info settle_info";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TradeState {
    NotPaid,
    Closed,
    Paid,
    /// It is paid, and a refund has been accepted.
    Refund,
}

#[derive(Clone, Debug)]
pub struct Trade {
    /// It is `NATIVE`, `MWEB` or `JSAPI`.
    pub kind: &'static str,
    /// The body of the request that opened the trade.
    pub request: Value,
    pub sub_merchant: Option<String>,
    pub total: i64,
    /// The part of the total that a coupon of WeChat Pay's covers. A test may set it before it pays.
    pub discount: i64,
    pub state: TradeState,
    pub transaction_id: String,
    pub opened_at: i64,
    pub expires_at: Option<i64>,
    pub paid_at: Option<i64>,
    /// The fee that has been charged and not given back.
    pub fee: i64,
    /// What can still be split. It is `None` unless the trade is frozen.
    pub frozen: Option<i64>,
}

impl Trade {
    pub fn payee(&self) -> &str {
        self.sub_merchant.as_deref().unwrap_or(MCH_ID)
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.request[name].as_str().unwrap_or_default()
    }

    pub(super) fn is_for_sharing(&self) -> bool {
        self.request["settle_info"]["profit_sharing"] == true
    }

    /// Returns the fields of these names that the trade's request had. The names are separated by spaces.
    pub(super) fn repeated(&self, names: &str) -> Value {
        names.split(' ').filter_map(|name| Some((name, self.request.get(name)?.clone()))).collect()
    }

    /// An unpaid trade has few fields, and a closed one has not even an amount.
    fn object(&self) -> Value {
        let mut object = self.repeated("appid mchid sp_appid sp_mchid sub_mchid out_trade_no");
        let (state, description) = match self.state {
            TradeState::NotPaid => ("NOTPAY", "订单未支付"),
            TradeState::Closed => ("CLOSED", "订单已关闭"),
            TradeState::Paid => ("SUCCESS", "支付成功"),
            TradeState::Refund => ("REFUND", "转入退款"),
        };
        object["trade_state"] = json!(state);
        object["trade_state_desc"] = json!(description);
        if self.state == TradeState::NotPaid {
            object["amount"] = json!({"total": self.total, "payer_currency": "CNY"});
        }
        if let Some(paid_at) = self.paid_at {
            let paid = self.total - self.discount;
            let open_id = if self.sub_merchant.is_some() { "sp_openid" } else { "openid" };
            object["amount"] =
                json!({"total": self.total, "payer_total": paid, "currency": "CNY", "payer_currency": "CNY"});
            object["attach"] = json!(self.text("attach"));
            object["bank_type"] = json!("OTHERS");
            object["payer"] = self.request.get("payer").cloned().unwrap_or_else(|| json!({open_id: "oBuyer"}));
            object["success_time"] = json!(beijing_time(paid_at));
            object["trade_type"] = json!(self.kind);
            object["transaction_id"] = json!(self.transaction_id);
        }
        object
    }
}

/// Checks the parameters of a new trade that it does not keep in fields of their own.
fn check(kind: &str, is_partner: bool, given: &Given) -> Result<(), Failure> {
    let owner = if is_partner { "sp_appid sp_mchid sub_mchid" } else { "appid mchid" };
    given.only(&format!("{PARAMETERS} {owner}{}", if kind == "jsapi" { " payer" } else { "" }))?;
    given.app_id(if is_partner { "sp_appid" } else { "appid" })?;
    given.text("description", 127)?;
    given.notify_url()?;
    if given.optional("attach").is_some_and(|attach| attach.len() > 128) {
        return Err(bad_parameter("attach"));
    }
    if given.optional("amount/currency").is_some_and(|currency| currency != "CNY") {
        return Err(bad_parameter("amount/currency"));
    }
    if kind == "jsapi" {
        given.text(if is_partner { "payer/sp_openid" } else { "payer/openid" }, 128)?;
    }
    if kind == "h5" {
        given.text("scene_info/h5_info/type", 32)?;
        let address = given.text("scene_info/payer_client_ip", 45)?;
        address.parse::<std::net::IpAddr>().map_err(|_| bad_parameter("payer_client_ip"))?;
    }
    Ok(())
}

impl Account {
    /// Pays a trade as its buyer. Returns `None` if it is unknown, paid, closed or past its `time_expire`.
    pub fn pay(&mut self, number: &str) -> Option<Notice> {
        let now = self.now;
        let is_payable =
            |trade: &&mut Trade| trade.state == TradeState::NotPaid && trade.expires_at.is_none_or(|at| now < at);
        let trade = self.trades.get_mut(number).filter(is_payable)?;
        trade.state = TradeState::Paid;
        trade.paid_at = Some(now);
        trade.fee = fee_on(trade.total);
        trade.frozen = trade.is_for_sharing().then_some(trade.total - trade.fee);
        let trade = trade.clone();
        if trade.frozen.is_none() {
            self.credit(trade.payee(), trade.total - trade.fee);
        }
        self.bill.push(BillEntry::of(&trade, now));
        let url = trade.text("notify_url").to_owned();
        self.notices.push(Notice { url, event_type: "TRANSACTION.SUCCESS".to_owned(), resource: trade.object() });
        self.notices.last().cloned()
    }

    pub(super) fn open(&mut self, kind: &str, is_partner: bool, given: &Given) -> Result<Value, Failure> {
        check(kind, is_partner, given)?;
        let number = given.number("out_trade_no", 32)?;
        let expires_at = given.optional("time_expire").map(|text| DateTime::parse_from_str(text, "%FT%T%:z"));
        let expires_at = expires_at.transpose().map_err(|_| bad_parameter("time_expire"))?;
        let new = Trade {
            kind: match kind {
                "native" => "NATIVE",
                "h5" => "MWEB",
                _ => "JSAPI",
            },
            request: given.all.clone(),
            sub_merchant: given.sub_merchant(is_partner)?.map(str::to_owned),
            total: given.fen("amount/total")?,
            discount: 0,
            state: TradeState::NotPaid,
            transaction_id: self.id(42),
            opened_at: self.now,
            expires_at: expires_at.map(|at| at.timestamp().max(self.now + 60)),
            paid_at: None,
            fee: 0,
            frozen: None,
        };
        let trade = self.trades.entry(number.to_owned()).or_insert_with(|| new.clone());
        match trade.state {
            TradeState::Closed => return Err(failure(400, "ORDER_CLOSED", "订单已关闭")),
            TradeState::Paid | TradeState::Refund => return Err(failure(400, "ORDER_PAID", "该订单已支付")),
            TradeState::NotPaid if (trade.kind, &trade.request) != (new.kind, &new.request) => {
                return Err(invalid("请求重入时，参数与首次请求时不一致"));
            }
            TradeState::NotPaid => {}
        }
        // The real values are opaque. These name the trade, so that a test can pay what a page shows.
        Ok(match kind {
            "native" => json!({"code_url": format!("weixin://wxpay/bizpayurl?pr={number}")}),
            "h5" => json!({"h5_url": format!("https://wx.tenpay.example/checkmweb?prepay_id=wx{number}&package=1")}),
            _ => json!({"prepay_id": format!("wx{number}")}),
        })
    }

    fn trade_of(&mut self, number: &str, is_partner: bool, given: &Given) -> Result<&mut Trade, Failure> {
        given.only(if is_partner { "sp_mchid sub_mchid" } else { "mchid" })?;
        let sub_merchant = given.sub_merchant(is_partner)?;
        let trade = self.trades.get_mut(number).ok_or(failure(404, "ORDER_NOT_EXIST", "订单不存在"))?;
        if trade.sub_merchant.as_deref() == sub_merchant {
            Ok(trade)
        } else {
            Err(invalid("子商户号和订单信息不匹配"))
        }
    }

    pub(super) fn query(&mut self, number: &str, is_partner: bool, given: &Given) -> Result<Value, Failure> {
        Ok(self.trade_of(number, is_partner, given)?.object())
    }

    pub(super) fn close(&mut self, number: &str, is_partner: bool, given: &Given) -> Result<Value, Failure> {
        let trade = self.trade_of(number, is_partner, given)?;
        if trade.paid_at.is_some() {
            return Err(failure(400, "ORDER_PAID", "订单已支付"));
        }
        trade.state = TradeState::Closed;
        Ok(Value::Null)
    }
}
