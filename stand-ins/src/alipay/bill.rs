//! A seller's daily bill of trades: a zip file with a list and a summary, both in GBK.

use std::io::{Cursor, Write};
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use chrono::{NaiveDate, TimeDelta};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use super::Alipay;
use super::account::{Account, Code, Trade, fee_on};
use super::gateway::Request;
use super::signing::{in_beijing, time, yuan};

const HEADER: &str = "支付宝交易号,商户订单号,业务类型,商品名称,创建时间,完成时间,门店编号,门店名称,操作员,终端号,对方账户,\
    订单金额（元）,商家实收（元）,支付宝红包（元）,集分宝（元）,支付宝优惠（元）,商家优惠（元）,券核销金额（元）,券名称,\
    商家红包消费金额（元）,卡消费金额（元）,退款批次号/请求号,服务费（元）,分润（元）,备注";
/// A bill is ready at nine on the next morning.
const READY_AFTER: TimeDelta = TimeDelta::hours(24 + 9);
const ADDRESS_LASTS_SECS: i64 = 30;

/// One line of the list. Money that leaves the seller is negative.
struct Line<'a> {
    trade: &'a Trade,
    at: i64,
    amount: i64,
    fee: i64,
    refund_number: Option<&'a str>,
    remark: &'a str,
}

impl Line<'_> {
    fn text(&self) -> String {
        let Trade { trade_no, number, subject, created_at, .. } = self.trade;
        let kind = if self.refund_number.is_some() { "退款" } else { "交易" };
        let [created, ended] = [*created_at, self.at].map(time);
        let [amount, fee] = [self.amount, self.fee].map(yuan);
        format!(
            "{trade_no}\t,{number}\t,{kind}\t,{subject},{created},{ended},\t,\t,\t,\t,*家(138****0000)\t,{amount},\
             {amount},0.00,0.00,0.00,0.00,0.00,,0.00\t,0.00,{}\t,{fee},0.00,{}\r\n",
            self.refund_number.unwrap_or_default(),
            self.remark,
        )
    }
}

fn lines_of(trade: &Trade) -> impl Iterator<Item = Line<'_>> {
    let fee = -fee_on(trade.amount);
    let payment =
        trade.paid_at.map(|at| Line { trade, at, amount: trade.amount, fee, refund_number: None, remark: &trade.body });
    payment.into_iter().chain(trade.refunds.iter().map(move |refund| Line {
        trade,
        at: refund.at,
        amount: -refund.amount,
        fee: refund.returned_fee,
        refund_number: Some(&refund.number),
        remark: &refund.reason,
    }))
}

pub(super) fn address(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("bill_type bill_date secure")?;
    let now = in_beijing(account.now);
    let day = request.content.needed("bill_date")?.parse::<NaiveDate>().ok();
    let day = day.filter(|day| *day < now.date() && request.content.get("bill_type") == Some("trade"));
    let day = day.ok_or("invalid_arguments")?;
    let trades = account.trades.values().filter(|trade| trade.seller_id == request.seller_id);
    let mut lines = Vec::from_iter(trades.flat_map(lines_of).filter(|line| in_beijing(line.at).date() == day));
    if lines.is_empty() || now < day.and_time(chrono::NaiveTime::MIN) + READY_AFTER {
        return Err("isp.bill_not_exist");
    }
    lines.sort_by_key(|line| line.at);
    let file = zipped(&request.seller_id, day, &lines).map_err(|_| "isp.unknown_error")?;
    account.bill_files.push((file, account.now));
    Ok(json!({"bill_download_url": format!("{}/bills/{}", account.url, account.bill_files.len() - 1)}))
}

fn zipped(seller_id: &str, day: NaiveDate, lines: &[Line]) -> zip::result::ZipResult<Vec<u8>> {
    let about = format!("#账号：[{seller_id}0156]\r\n#起始日期：[{}]\r\n", day.format("%Y年%m月%d日 00:00:00"));
    let total = yuan(lines.iter().map(|line| line.amount).sum());
    let rows = String::from_iter(lines.iter().map(Line::text));
    let summary = format!("#支付宝业务汇总查询\r\n{about}门店编号,门店名称,订单金额（元）\r\n合计,,{total}\r\n");
    let list = format!("#支付宝业务明细查询\r\n{about}{HEADER}\r\n{rows}#-----业务明细列表结束-----\r\n");
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("业务明细(汇总)", summary), ("业务明细", list)] {
        zip.start_file(format!("{seller_id}0156_{}_{name}.csv", day.format("%Y%m%d")), SimpleFileOptions::default())?;
        zip.write_all(&encoding_rs::GBK.encode(&text).0)?;
    }
    Ok(zip.finish()?.into_inner())
}

pub(super) async fn download(
    State(alipay): State<Arc<Alipay>>,
    Path(index): Path<usize>,
) -> Result<Vec<u8>, StatusCode> {
    let account = alipay.account();
    let file = account.bill_files.get(index).filter(|(_, asked_at)| account.now - asked_at <= ADDRESS_LASTS_SECS);
    file.map(|(file, _)| file.clone()).ok_or(StatusCode::NOT_FOUND)
}
