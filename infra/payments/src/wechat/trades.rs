//! Opening, asking about and closing a trade, which is WeChat Pay's side of a payment.

use chrono::{SecondsFormat, TimeDelta};
use plaza_domain::order::{Payment, PaymentStatus, PaymentStatusUpdate};
use plaza_domain::{Currency, PaymentId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::WechatPay;
use super::client::Endpoint;
use crate::china::{self, number};
use crate::{Checkout, Method, Opened, Payer, Prompt, ProviderError, Urgency};

const MAX_DESCRIPTION_BYTES: usize = 127;
/// WeChat Pay gives a trade at least one minute. More leaves time for a repeated request, and for a deadline that is
/// extended while the buyer waits in line. Plaza closes the trade at the order's deadline in any case.
const SHORTEST_TRADE: TimeDelta = TimeDelta::minutes(6);
const LONGEST_TRADE: TimeDelta = TimeDelta::days(7);
/// WeChat Pay's answers to opening a trade that has been paid or closed. The first has two spellings.
const TRADE_IS_OVER_CODES: [&str; 3] = ["ORDER_PAID", "ORDERPAID", "ORDER_CLOSED"];

/// A trade, as an inquiry or a callback describes it.
#[derive(Deserialize)]
pub(super) struct Trade {
    pub out_trade_no: String,
    trade_state: String,
    pub transaction_id: Option<String>,
    pub success_time: Option<String>,
    amount: Option<Amount>,
}

#[derive(Deserialize)]
struct Amount {
    /// What Plaza asked for. The buyer pays less if WeChat Pay gives a discount.
    total: Option<i64>,
    currency: Option<String>,
}

/// The answer to a new trade has the one field that its method needs.
#[derive(Deserialize)]
struct Prepared {
    #[serde(alias = "code_url", alias = "h5_url", alias = "prepay_id")]
    value: String,
}

impl Trade {
    pub fn status(&self) -> PaymentStatus {
        match &*self.trade_state {
            // A trade that has a refund was paid.
            "SUCCESS" | "REFUND" => PaymentStatus::Paid,
            "CLOSED" | "REVOKED" => PaymentStatus::Closed,
            _ => PaymentStatus::Open,
        }
    }

    pub fn report(&self, payment: PaymentId, account: Option<&str>) -> Result<PaymentStatusUpdate, &'static str> {
        let mut report = report(payment, account, self.status());
        if report.status == PaymentStatus::Paid {
            let Some(Amount { total: Some(total), currency }) = &self.amount else {
                return Err("a paid trade has no amount");
            };
            let mut received = china::fen(*total);
            if let Some(code) = currency.clone().filter(|code| !code.is_empty()) {
                received.currency = Currency::try_from(code)?;
            }
            report.received = Some(received);
        }
        Ok(report)
    }
}

pub(super) fn report(payment: PaymentId, account: Option<&str>, status: PaymentStatus) -> PaymentStatusUpdate {
    let account = account.map(str::to_owned);
    PaymentStatusUpdate { account, reference: Some(number(payment.0)), ..PaymentStatusUpdate::new(payment, status) }
}

/// Returns a title as WeChat Pay takes it. It refuses characters of four bytes, such as emoji, and invisible ones. A
/// backtick is left out too, because a bill marks the start of each field with one.
fn description(title: &str) -> Option<String> {
    let is_invisible = |letter: char| {
        matches!(letter, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
            || matches!(letter, '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
    };
    let is_taken = |letter: &char| letter.len_utf8() < 4 && !letter.is_control() && !is_invisible(*letter);
    let words = title.split_whitespace().map(|word| String::from_iter(word.chars().filter(is_taken)).replace('`', ""));
    let mut text = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    while text.len() > MAX_DESCRIPTION_BYTES || text.ends_with(' ') {
        text.pop();
    }
    Some(text).filter(|text| !text.is_empty())
}

/// Returns the start of the paths about trades. A merchant's own account is reached in partner mode.
fn trades_path(account: Option<&str>) -> &'static str {
    if account.is_some() { "pay/partner/transactions" } else { "pay/transactions" }
}

fn cannot(code: &str, detail: &str) -> ProviderError {
    ProviderError::Refused { code: code.to_owned(), detail: detail.to_owned() }
}

impl WechatPay {
    /// Returns the parameters that say whose trade is meant.
    fn owner<'a>(&'a self, account: Option<&'a str>) -> Vec<(&'static str, &'a str)> {
        match account {
            Some(account) => vec![("sp_mchid", self.mch_id()), ("sub_mchid", account)],
            None => vec![("mchid", self.mch_id())],
        }
    }

    /// Returns the parameters that every method has. They do not depend on the time of the request, because WeChat Pay
    /// refuses a repeated request that differs from the first.
    fn trade_parameters(&self, checkout: &Checkout, app_id: &str, account: Option<&str>) -> Value {
        let Checkout { order_id, payment_id, title, price, started_at, pay_by } = checkout;
        let expires_at = *started_at + (*pay_by - *started_at).clamp(SHORTEST_TRADE, LONGEST_TRADE);
        let mut body = Value::from_iter(self.owner(account));
        body[if account.is_some() { "sp_appid" } else { "appid" }] = json!(app_id);
        body["out_trade_no"] = json!(number(payment_id.0));
        body["description"] = json!(description(title).unwrap_or_else(|| order_id.to_string()));
        body["amount"] = json!({"total": price.amount, "currency": "CNY"});
        body["time_expire"] = json!(china::in_beijing(expires_at).to_rfc3339_opts(SecondsFormat::Secs, false));
        body["notify_url"] = json!(self.notify_url);
        body["attach"] = json!(china::site_mark(self.site));
        if account.is_some() {
            body["settle_info"] = json!({"profit_sharing": true});
        }
        body
    }

    pub(super) async fn open_trade(&self, checkout: &Checkout, payer: &Payer) -> Result<Opened, ProviderError> {
        if checkout.price.currency != Currency::CNY {
            return Err(cannot("currency_not_possible", "WeChat Pay takes only CNY"));
        }
        let account = payer.account.as_deref();
        let app_id = match payer.method {
            Method::MiniProgram => self.mini_app_id.as_ref(),
            _ => Some(&self.app_id),
        };
        let app_id = app_id.ok_or_else(|| cannot("method_not_possible", "the site has no mini-program"))?;
        let mut body = self.trade_parameters(checkout, app_id, account);
        let kind = match payer.method {
            Method::Native => "native",
            Method::H5 => {
                let address = payer.address.to_canonical().to_string();
                body["scene_info"] = json!({"payer_client_ip": address, "h5_info": {"type": "Wap"}});
                "h5"
            }
            Method::Jsapi | Method::MiniProgram => {
                let open_id = payer.open_id.as_ref();
                let open_id = open_id.ok_or_else(|| cannot("open_id_missing", "the buyer's openid is not known"))?;
                body["payer"][if account.is_some() { "sp_openid" } else { "openid" }] = json!(open_id);
                "jsapi"
            }
            Method::Page | Method::Wap => return Err(cannot("method_not_possible", "WeChat Pay has no such method")),
        };
        let call = self.client.call_in_turn(Endpoint::Checkout, Urgency::Awaited);
        let back = self.return_url.replace("{order_id}", &checkout.order_id.to_string());
        let reference = Some(number(checkout.payment_id.0));
        let Prepared { value } = match call.post(&format!("{}/{kind}", trades_path(account)), &body).await {
            // This repeats a request that succeeded, so it succeeds too. The buyer has nothing left to do but go back.
            Err(ProviderError::Refused { code, .. }) if TRADE_IS_OVER_CODES.contains(&&*code) => {
                return Ok(Opened { prompt: Prompt::Page(back), reference });
            }
            prepared => prepared?,
        };
        let prompt = match payer.method {
            Method::Native => Prompt::QrCode(value),
            Method::H5 => {
                let back = String::from_iter(form_urlencoded::byte_serialize(back.as_bytes()));
                Prompt::Page(format!("{value}{}redirect_url={back}", if value.contains('?') { '&' } else { '?' }))
            }
            _ => Prompt::Bridge(self.client.keys.bridge(app_id, &value, self.client.clock.now())),
        };
        Ok(Opened { prompt, reference })
    }

    pub(super) async fn find_trade(
        &self,
        number: &str,
        account: Option<&str>,
        urgency: Urgency,
    ) -> Result<Option<Trade>, ProviderError> {
        let path = format!("{}/out-trade-no/{number}", trades_path(account));
        let call = self.client.call(Endpoint::Query, urgency).await?;
        match call.find::<Trade>(&path, &self.owner(account)).await? {
            Some(trade) if trade.out_trade_no != number => Err(super::about_another("trade")),
            found => Ok(found),
        }
    }

    /// Returns the status of a payment, without its refunds. A trade that WeChat Pay does not know has not been paid.
    pub(super) async fn trade_status(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let account = payment.account.as_deref();
        let number = number(payment.id.0);
        let mut trade = self.find_trade(&number, account, urgency).await?;
        if close && trade.as_ref().is_none_or(|trade| trade.status() == PaymentStatus::Open) {
            let path = format!("{}/out-trade-no/{number}/close", trades_path(account));
            let call = self.client.call(Endpoint::Close, urgency).await?;
            match call.post::<IgnoredAny>(&path, &Value::from_iter(self.owner(account))).await {
                // An accepted request has no body, so its signature does not show which trade it is about. A refusal
                // usually means that the buyer was quicker. In both cases the trade itself tells the truth.
                Ok(_) | Err(ProviderError::Refused { .. }) => {
                    trade = self.find_trade(&number, account, urgency).await?
                }
                Err(error) => return Err(error),
            }
        }
        match trade {
            Some(trade) => trade.report(payment.id, account).map_err(|why| ProviderError::Unavailable(why.to_owned())),
            None => Ok(report(payment.id, account, if close { PaymentStatus::Closed } else { PaymentStatus::Open })),
        }
    }
}
