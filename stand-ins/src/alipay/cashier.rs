//! The page on which a buyer pays. Opening it creates the trade.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, Redirect};

use super::Alipay;
use super::account::{Account, Code, DAY, Trade};
use super::gateway::Request;
use super::signing::{parse_time, yuan};

const FIELDS: &str = "out_trade_no total_amount subject body product_code time_expire extend_params quit_url";

pub(super) fn create_trade(account: &mut Account, request: &Request) -> Result<String, Code> {
    let content = &request.content;
    let product = match request.common("method") {
        "alipay.trade.page.pay" => "FAST_INSTANT_TRADE_PAY",
        "alipay.trade.wap.pay" => "QUICK_WAP_WAY",
        _ => return Err("isv.invalid-method"),
    };
    content.only(FIELDS)?;
    let number = content.number("out_trade_no", 64)?.to_owned();
    let amount = content.amount("total_amount")?;
    let subject = content.needed("subject")?;
    let is_special = |letter: char| "/=&".contains(letter) || letter.is_control() || letter.len_utf8() == 4;
    if content.get("product_code") != Some(product)
        || amount == 0
        || subject.len() > 256
        || subject.contains(is_special)
    {
        return Err("ACQ.INVALID_PARAMETER");
    }
    if let Some(trade) = account.trades.get(&number) {
        let is_same = (trade.amount, &*trade.subject, &trade.seller_id) == (amount, subject, &request.seller_id);
        return if is_same { Ok(number) } else { Err("ACQ.CONTEXT_INCONSISTENT") };
    }
    let expires_at = content.get("time_expire").map_or(Some(account.now + 15 * DAY), parse_time);
    let expires_at = expires_at.filter(|at| (60..=15 * DAY).contains(&(at - account.now)));
    let trade = Trade {
        number: number.clone(),
        trade_no: format!("2027010122001{:015}", account.trades.len() + 1),
        seller_id: request.seller_id.clone(),
        amount,
        subject: subject.to_owned(),
        body: content.get("body").unwrap_or_default().to_owned(),
        status: "WAIT_BUYER_PAY",
        is_to_freeze: content.0["extend_params"]["royalty_freeze"] == "true",
        created_at: account.now,
        expires_at: expires_at.ok_or("ACQ.INVALID_PARAMETER")?,
        notify_url: request.common("notify_url").to_owned(),
        return_url: request.common("return_url").to_owned(),
        ..Trade::default()
    };
    account.trades.insert(number.clone(), trade);
    Ok(number)
}

pub(super) async fn show(State(alipay): State<Arc<Alipay>>, uri: Uri) -> Result<Html<String>, (StatusCode, Code)> {
    let number = alipay.open(&uri.to_string()).map_err(|code| (StatusCode::BAD_REQUEST, code))?;
    let amount = yuan(alipay.account().trades[&number].amount);
    Ok(Html(format!(
        r#"<!doctype html><html lang="en"><title>Alipay</title><h1>{amount} CNY</h1>
<form method="post" action="/pay/{number}"><button>Pay</button></form>"#
    )))
}

/// Pays, and sends the buyer back with some of the parameters that Alipay adds to the address.
pub(super) async fn pay(
    State(alipay): State<Arc<Alipay>>,
    Path(number): Path<String>,
) -> Result<Redirect, (StatusCode, Code)> {
    let mut account = alipay.account();
    account.pay(&number).map_err(|code| (StatusCode::CONFLICT, code))?;
    let Trade { return_url, trade_no, .. } = &account.trades[&number];
    let separator = if return_url.contains('?') { '&' } else { '?' };
    Ok(Redirect::to(&format!("{return_url}{separator}charset=utf-8&out_trade_no={number}&trade_no={trade_no}")))
}
