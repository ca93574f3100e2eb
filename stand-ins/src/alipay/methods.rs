//! The methods of the gateway that a server calls.

use serde_json::{Value, json};

use super::account::{Account, Code, Refund, Trade};
use super::gateway::{Content, Request};
use super::signing::{time, yuan};
use super::{SELLER_ID, bill, splits};

const SECS_BETWEEN_REFUNDS: i64 = 3;

pub(super) fn call(account: &mut Account, request: &Request) -> Result<Value, Code> {
    match request.common("method") {
        "alipay.trade.query" => query(account, request),
        "alipay.trade.close" => close(account, request),
        "alipay.trade.refund" => refund(account, request),
        "alipay.trade.fastpay.refund.query" => query_refund(account, request),
        "alipay.trade.order.settle" => splits::settle(account, request),
        "alipay.trade.order.settle.query" => splits::query(account, request),
        "alipay.trade.royalty.relation.bind" => splits::bind(account, request),
        "alipay.data.dataservice.bill.downloadurl.query" => bill::address(account, request),
        "alipay.open.auth.token.app.query" => {
            let seller_id = account.tokens.get(request.content.needed("app_auth_token")?);
            Ok(json!({"user_id": seller_id.ok_or("AUTH_TOKEN_NOT_EXISTED")?, "status": "valid"}))
        }
        _ => Err("isv.invalid-method"),
    }
}

/// Finds the trade that a request names. A seller sees only its own.
pub(super) fn trade<'a>(account: &'a mut Account, request: &Request) -> Result<&'a mut Trade, Code> {
    let trade = match request.content.get("trade_no") {
        Some(trade_no) => account.trades.values_mut().find(|trade| trade.trade_no == trade_no),
        None => account.trades.get_mut(request.content.needed("out_trade_no")?),
    };
    trade.filter(|trade| trade.seller_id == request.seller_id).ok_or("ACQ.TRADE_NOT_EXIST")
}

fn numbers(trade: &Trade) -> Value {
    json!({"trade_no": trade.trade_no, "out_trade_no": trade.number})
}

fn query(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("trade_no out_trade_no")?;
    let trade = trade(account, request)?;
    let mut answer = numbers(trade);
    answer["trade_status"] = json!(trade.status);
    answer["total_amount"] = json!(yuan(trade.amount));
    answer["buyer_logon_id"] = json!("买家***@example.com");
    if let Some(paid_at) = trade.paid_at {
        answer["send_pay_date"] = json!(time(paid_at));
    }
    Ok(answer)
}

fn close(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("trade_no out_trade_no")?;
    let trade = trade(account, request)?;
    if trade.status != "WAIT_BUYER_PAY" {
        return Err("ACQ.TRADE_STATUS_ERROR");
    }
    trade.status = "TRADE_CLOSED";
    Ok(numbers(trade))
}

fn refund(account: &mut Account, request: &Request) -> Result<Value, Code> {
    let content = &request.content;
    content.only("trade_no out_trade_no out_request_no refund_amount refund_reason refund_royalty_parameters")?;
    let now = account.now;
    let trade = trade(account, request)?.clone();
    let amount = content.amount("refund_amount")?;
    let number = match content.get("out_request_no") {
        Some(_) => content.number("out_request_no", 64)?.to_owned(),
        None if amount == trade.amount => trade.number.clone(),
        None => return Err("ACQ.REFUND_AMT_NOT_EQUAL_TOTAL"),
    };
    let mut reversed = 0;
    for entry in content.0["refund_royalty_parameters"].as_array().into_iter().flatten().cloned().map(Content) {
        entry.only("royalty_type trans_out trans_out_type amount")?;
        if entry.needed("trans_out")? != SELLER_ID {
            return Err("ACQ.REFUND_ACCOUNT_NOT_EXIST");
        }
        reversed += entry.amount("amount")?;
    }
    let fund_change = match trade.refunds.iter().find(|earlier| earlier.number == number) {
        Some(earlier) if (earlier.amount, earlier.reversed) == (amount, reversed) => "N",
        Some(_) => return Err("ACQ.DISCORDANT_REPEAT_REQUEST"),
        None if trade.refunds.last().is_some_and(|last| now - last.at < SECS_BETWEEN_REFUNDS) => {
            return Err("ACQ.SYSTEM_ERROR");
        }
        None => {
            let reason = content.get("refund_reason").unwrap_or_default().to_owned();
            account.refund(&trade.number, Refund { number, amount, reversed, reason, ..Refund::default() })?;
            "Y"
        }
    };
    let mut answer = numbers(&trade);
    answer["fund_change"] = json!(fund_change);
    answer["refund_fee"] = json!(yuan(account.trades[&trade.number].refunded()));
    Ok(answer)
}

/// A refund that was not made is answered with success, and nothing more.
fn query_refund(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("trade_no out_trade_no out_request_no")?;
    let number = request.content.needed("out_request_no")?;
    let trade = trade(account, request)?;
    let Some(refund) = trade.refunds.iter().find(|refund| refund.number == number) else { return Ok(json!({})) };
    let mut answer = numbers(trade);
    answer["out_request_no"] = json!(number);
    answer["total_amount"] = json!(yuan(trade.amount));
    answer["refund_amount"] = json!(yuan(refund.amount));
    answer["refund_status"] = json!("REFUND_SUCCESS");
    Ok(answer)
}
