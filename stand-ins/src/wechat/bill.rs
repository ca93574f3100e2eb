//! The daily trade bill. A payment is in the bill of the day on which it was paid, and a refund in that of the day on
//! which it was accepted.

use chrono::{Months, NaiveDate, Timelike};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::account::{Account, in_beijing};
use super::keys::random_text;
use super::routes::{Failure, Given, bad_parameter, failure, invalid};
use super::{APP_ID, MCH_ID, Refund, RefundState, Trade};

pub(super) const DOWNLOAD_PATH: &str = "/v3/billdownload/file";
const DOWNLOAD_WITHIN_SECS: i64 = 5 * 60;
const HEADER: &str = "交易时间,公众账号ID,商户号,特约商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类,\
                      应结订单金额,代金券金额,微信退款单号,商户退款单号,退款金额,充值券退款金额,退款类型,退款状态,商品名称,商户数据包,\
                      手续费,费率,订单金额,申请退款金额,费率备注";
const TOTALS_HEADER: &str =
    "总交易单数,应结订单总金额,退款总金额,充值券退款总金额,手续费总金额,订单总金额,申请退款总金额";

/// One line of a bill. Amounts are in fen.
#[derive(Clone, Debug, Default)]
pub struct BillEntry {
    /// In seconds since 1970.
    pub at: i64,
    pub sub_merchant: Option<String>,
    pub transaction_id: String,
    /// The `out_trade_no`.
    pub trade: String,
    pub kind: &'static str,
    pub description: String,
    pub attach: String,
    /// The `out_refund_no`, if the line is a refund.
    pub refund: Option<String>,
    pub refund_id: Option<String>,
    pub refund_state: &'static str,
    pub amount: i64,
    /// It is negative for a refund.
    pub fee: i64,
}

fn yuan(fen: i64) -> String {
    format!("{}{}.{:02}", if fen < 0 { "-" } else { "" }, fen.abs() / 100, fen.abs() % 100)
}

fn row(fields: &[&str]) -> String {
    format!("`{}\r\n", fields.join(",`"))
}

/// Whether the bill of a day has been made, which happens at 10:00 on the next day.
fn is_made(day: NaiveDate, now: i64) -> bool {
    let now = in_beijing(now);
    ((now.date_naive() - day).num_days(), now.hour()) >= (1, 10)
}

impl BillEntry {
    pub(super) fn of(trade: &Trade, at: i64) -> Self {
        Self {
            at,
            sub_merchant: trade.sub_merchant.clone(),
            transaction_id: trade.transaction_id.clone(),
            trade: trade.text("out_trade_no").to_owned(),
            kind: trade.kind,
            description: trade.text("description").to_owned(),
            attach: trade.text("attach").to_owned(),
            amount: trade.total,
            fee: trade.fee,
            ..Self::default()
        }
    }

    pub(super) fn for_refund(self, number: &str, refund: &Refund) -> Self {
        Self {
            refund: Some(number.to_owned()),
            refund_id: Some(refund.id.clone()),
            refund_state: "PROCESSING",
            amount: refund.amount,
            fee: -refund.fee,
            ..self
        }
    }

    /// Returns the day in Beijing whose bill has this line.
    pub fn day(&self) -> NaiveDate {
        in_beijing(self.at).date_naive()
    }

    fn paid(&self) -> i64 {
        if self.refund.is_some() { 0 } else { self.amount }
    }

    fn row(&self) -> String {
        let time = in_beijing(self.at).format("%F %T").to_string();
        let (paid, refunded) = (yuan(self.paid()), yuan(self.amount - self.paid()));
        let (state, channel) = if self.refund.is_some() { ("REFUND", "ORIGINAL") } else { ("SUCCESS", "") };
        let [merchant, refund_id, refund] =
            [&self.sub_merchant, &self.refund_id, &self.refund].map(|it| it.as_deref().unwrap_or("0"));
        let fee = format!("{}000", yuan(self.fee));
        let trade = [&time, APP_ID, MCH_ID, merchant, "", &self.transaction_id, &self.trade, "oBuyer", self.kind];
        let payment = [state, "OTHERS", "CNY", &paid, "0.00"];
        let refund = [refund_id, refund, &refunded, "0.00", channel, self.refund_state];
        let rest = [&self.description, &self.attach, &fee, "0.60%", &paid, &refunded, ""];
        row(&[&trade[..], &payment, &refund, &rest].concat())
    }
}

impl Account {
    /// A bill that has been made never changes, so it keeps the state that a refund had at that time.
    pub(super) fn note_refund_in_bill(&mut self, number: &str, state: RefundState) {
        let entry = self.bill.iter_mut().rfind(|entry| entry.refund.as_deref() == Some(number));
        if let Some(entry) = entry.filter(|entry| !is_made(entry.day(), self.now)) {
            entry.refund_state = match state {
                RefundState::Processing => "PROCESSING",
                RefundState::Success => "SUCCESS",
                RefundState::Closed => "FAIL",
                RefundState::Abnormal => "CHANGE",
            };
        }
    }

    /// Offers a text as the file of a bill, and returns the answer that names it.
    pub fn offer_file(&mut self, file: String) -> Value {
        let token = random_text::<16>();
        let url = format!("{}{DOWNLOAD_PATH}?token={token}", self.download_from);
        let answer = json!({"hash_type": "SHA1", "hash_value": hex::encode(Sha1::digest(&file)), "download_url": url});
        self.downloads.retain(|_, (_, requested_at)| self.now < *requested_at + DOWNLOAD_WITHIN_SECS);
        self.downloads.insert(token, (file, self.now));
        answer
    }

    /// The file is never compressed, and always has both payments and refunds.
    pub(super) fn request_bill(&mut self, given: &Given) -> Result<Value, Failure> {
        given.only("bill_date sub_mchid bill_type tar_type")?;
        let day: NaiveDate = given.text("bill_date", 10)?.parse().map_err(|_| bad_parameter("bill_date"))?;
        if given.optional("bill_type").is_some_and(|kind| kind != "ALL") {
            return Err(bad_parameter("bill_type"));
        }
        if Some(day) < in_beijing(self.now).date_naive().checked_sub_months(Months::new(3)) {
            return Err(invalid("仅支持三个月内的账单下载申请"));
        }
        let is_asked = |entry: &&BillEntry| {
            entry.day() == day && given.optional("sub_mchid").is_none_or(|id| entry.sub_merchant.as_deref() == Some(id))
        };
        let entries = Vec::from_iter(self.bill.iter().filter(is_asked));
        if entries.is_empty() {
            return Err(failure(400, "NO_STATEMENT_EXIST", "账单文件不存在"));
        }
        if !is_made(day, self.now) {
            return Err(failure(400, "STATEMENT_CREATING", "账单生成中"));
        }
        let sum = |part: fn(&BillEntry) -> i64| yuan(entries.iter().copied().map(part).sum());
        let (paid, refunded) = (sum(BillEntry::paid), sum(|entry| entry.amount - entry.paid()));
        let fees = format!("{}000", sum(|entry| entry.fee));
        let totals = row(&[&entries.len().to_string(), &paid, &refunded, "0.00", &fees, &paid, &refunded]);
        let rows = String::from_iter(entries.iter().map(|entry| entry.row()));
        Ok(self.offer_file(format!("\u{feff}{HEADER}\r\n{rows}{TOTALS_HEADER}\r\n{totals}")))
    }

    pub(super) fn download(&self, query: Option<&str>) -> Result<String, Failure> {
        let found = query.and_then(|query| self.downloads.get(query.strip_prefix("token=")?));
        let found = found.filter(|(_, requested_at)| self.now < requested_at + DOWNLOAD_WITHIN_SECS);
        found.map(|(file, _)| file.clone()).ok_or(invalid("请重新获取账单地址后再请求"))
    }
}
