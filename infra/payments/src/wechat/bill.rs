//! The daily trade bill. Its file is not signed, but the signed answer that names the file gives its hash.

use std::time::Duration;

use chrono::TimeDelta;
use plaza_domain::order::RefundStatus;
use plaza_domain::time::Day;
use reqwest::{Method, Url};
use serde::Deserialize;
use sha1::{Digest, Sha1};
use uuid::Uuid;

use super::WechatPay;
use super::client::Endpoint;
use super::refunds::can_be_followed;
use crate::provider::refund_id;
use crate::{BillLine, ProviderError, Urgency, china};

const HOSTS: [&str; 2] = ["https://api.mch.weixin.qq.com", "https://api2.mch.weixin.qq.com"];
/// A bill is ready at 10:00 on the next day.
const READY_AFTER: TimeDelta = TimeDelta::hours(24 + 10);
const DOWNLOAD_WITHIN: Duration = Duration::from_secs(10 * 60);
/// This is about five million lines. The file is read line by line, and is never held in memory.
const MAX_BILL_BYTES: usize = 2_000_000_000;
const MAX_LINE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct BillFile {
    download_url: String,
    /// The file's SHA-1, in hexadecimal.
    hash_value: String,
}

/// Whose bill it is.
pub(crate) struct Owner<'a> {
    pub site: Uuid,
    pub mch_id: &'a str,
}

/// The positions of the columns that Plaza reads.
struct Columns {
    count: usize,
    account: usize,
    transaction: usize,
    trade_number: usize,
    kind: usize,
    total: usize,
    refund_number: usize,
    refund_amount: usize,
    refund_status: usize,
    attach: usize,
    fee: usize,
}

fn unreadable(why: String) -> ProviderError {
    ProviderError::Refused { code: "unreadable".into(), detail: format!("WeChat Pay's bill cannot be read: {why}") }
}

impl Columns {
    /// A second name is the one in the bills of accounts that have no coupon columns.
    fn of(header: &str) -> Result<Self, String> {
        let names = Vec::from_iter(header.trim_start_matches('\u{feff}').split(',').map(str::trim));
        let column = |wanted: &[&str]| {
            let found = wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
            found.ok_or_else(|| format!("it has no column {}", wanted[0]))
        };
        Ok(Self {
            count: names.len(),
            account: column(&["特约商户号", "子商户号"])?,
            transaction: column(&["微信订单号"])?,
            trade_number: column(&["商户订单号"])?,
            kind: column(&["交易状态"])?,
            total: column(&["订单金额", "总金额"])?,
            refund_number: column(&["商户退款单号"])?,
            refund_amount: column(&["申请退款金额", "退款金额"])?,
            refund_status: column(&["退款状态"])?,
            attach: column(&["商户数据包"])?,
            fee: column(&["手续费"])?,
        })
    }

    /// Returns `None` for the totals at the end of the bill, and for the trades of other systems.
    fn read(&self, line: &str, owner: &Owner) -> Result<Option<BillLine>, String> {
        // Every field begins with a backtick. A comma without one is part of a field.
        let fields = Vec::from_iter(line.trim_start_matches('`').split(",`").map(str::trim));
        let Some(payment_id) = fields.get(self.trade_number).copied().and_then(china::payment_of) else {
            return Ok(None);
        };
        if fields.len() != self.count {
            return Err(format!("the line of payment {payment_id} has {} fields", fields.len()));
        }
        let fen = |column: usize| {
            china::parse_yuan(fields[column]).ok_or_else(|| format!("an amount of payment {payment_id} is not in fen"))
        };
        let (amount, refund) = match fields[self.kind] {
            "SUCCESS" => (fen(self.total)?, None),
            "REFUND" => {
                let refund_number = fields[self.refund_number];
                let status = match fields[self.refund_status] {
                    "SUCCESS" => RefundStatus::Confirmed,
                    "FAIL" | "CLOSED" => RefundStatus::Failed,
                    _ if can_be_followed(payment_id, refund_number) => RefundStatus::Requested,
                    // No later bill repeats the line, and the money has already left the account.
                    _ => RefundStatus::Confirmed,
                };
                (fen(self.refund_amount)?, Some((refund_id(payment_id, refund_number), status)))
            }
            other => return Err(format!("payment {payment_id} has the unknown state {other:.32}")),
        };
        let account = Some(fields[self.account]).filter(|account| !["", "0", owner.mch_id].contains(account));
        Ok(Some(BillLine {
            payment_id,
            refund,
            account: account.map(str::to_owned),
            transaction: china::transaction(fields[self.transaction]),
            money: china::fen(amount.abs()),
            fee: fen(self.fee)?,
            is_of_other_site: china::is_mark_of_other_site(fields[self.attach], owner.site),
        }))
    }
}

/// What has been read of a bill so far.
#[derive(Default)]
pub(crate) struct Reading {
    columns: Option<Columns>,
    pub lines: Vec<BillLine>,
    /// The first fault. It is reported only if the hash shows that the download was not damaged.
    fault: Option<String>,
}

impl Reading {
    pub fn take(&mut self, line: &[u8], owner: &Owner) {
        let line = String::from_utf8_lossy(line);
        let taken = match &self.columns {
            _ if self.fault.is_some() => return,
            Some(columns) => columns.read(&line, owner).map(|line| self.lines.extend(line)),
            None => Columns::of(&line).map(|columns| self.columns = Some(columns)),
        };
        self.fault = taken.err();
    }
}

impl WechatPay {
    pub(super) async fn fetch_bill(&self, day: Day) -> Result<Option<Vec<BillLine>>, ProviderError> {
        // Before this time, the answer that there is no bill would not prove that the day had no trades.
        if china::in_beijing(self.client.clock.now()).naive_local() - day.and_time(Default::default()) < READY_AFTER {
            return Ok(None);
        }
        let call = self.client.call(Endpoint::Query, Urgency::Tidying).await?;
        match call.get("bill/tradebill", &[("bill_date", &day.to_string()), ("bill_type", "ALL")]).await {
            Err(ProviderError::Refused { code, .. }) if code == "NO_STATEMENT_EXIST" => Ok(Some(Vec::new())),
            Err(ProviderError::Refused { code, .. }) if code == "STATEMENT_CREATING" => Ok(None),
            file => self.download(&file?).await.map(Some),
        }
    }

    async fn download(&self, file: &BillFile) -> Result<Vec<BillLine>, ProviderError> {
        let is_trusted = |url: &Url| {
            url.origin() == self.client.url.origin() || HOSTS.contains(&&*url.origin().ascii_serialization())
        };
        let url = Url::parse(&file.download_url).ok().filter(is_trusted);
        let url = url.ok_or_else(|| unreadable("its address is not at WeChat Pay".into()))?;
        let broken = |error| ProviderError::Unavailable(plaza_http::cause(error));
        let request = self.client.signed(Method::GET, &url, "").timeout(DOWNLOAD_WITHIN);
        let mut response = request.send().await.map_err(broken)?;
        if !response.status().is_success() {
            return Err(ProviderError::Unavailable(format!("the bill's download was answered {}", response.status())));
        }
        let owner = Owner { site: self.site, mch_id: self.mch_id() };
        let mut reading = Reading::default();
        let mut hash = Sha1::new();
        let mut size = 0;
        let mut line = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            hash.update(&chunk);
            size += chunk.len();
            for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if size > MAX_BILL_BYTES || line.len() > MAX_LINE_BYTES {
                    return Err(unreadable("it is too large".into()));
                }
                if line.ends_with(b"\n") {
                    reading.take(&line, &owner);
                    line.clear();
                }
            }
        }
        reading.take(&line, &owner);
        if !hex::encode(hash.finalize()).eq_ignore_ascii_case(&file.hash_value) {
            return Err(ProviderError::Unavailable("the bill's file does not have the signed hash".into()));
        }
        reading.fault.map_or(Ok(reading.lines), |why| Err(unreadable(why)))
    }
}
