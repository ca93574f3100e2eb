//! Splits of a merchant's trade. The site's account is the only one that can receive them here.

use serde_json::{Value, json};

use super::SELLER_ID;
use super::account::{Account, Code, Split};
use super::gateway::{Content, Request};
use super::methods::trade;
use super::signing::yuan;

const MAX_PERCENT: i64 = 30;

pub(super) fn bind(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("out_request_no receiver_list")?;
    request.content.number("out_request_no", 32)?;
    let receivers = request.content.0["receiver_list"].as_array().filter(|list| !list.is_empty());
    for receiver in receivers.ok_or("RECEIVER_LIST_EMPTY")? {
        if receiver["type"] != "userId" || receiver["account"] != SELLER_ID {
            return Err("USER_NOT_EXIST");
        }
        account.relations.insert((request.seller_id.clone(), SELLER_ID.to_owned()));
    }
    Ok(json!({"result_code": "SUCCESS"}))
}

pub(super) fn settle(account: &mut Account, request: &Request) -> Result<Value, Code> {
    let content = &request.content;
    content.only("trade_no out_request_no royalty_parameters extend_params")?;
    content.needed("trade_no")?;
    let mut split = Split {
        number: content.number("out_request_no", 64)?.to_owned(),
        amount: 0,
        is_final: content.0["extend_params"]["royalty_finish"] == "true",
    };
    for entry in content.0["royalty_parameters"].as_array().into_iter().flatten().cloned().map(Content) {
        entry.only("royalty_type trans_in trans_in_type amount royalty_scene")?;
        if !account.relations.contains(&(request.seller_id.clone(), entry.needed("trans_in")?.to_owned())) {
            return Err("ACQ.ROYALTY_RECEIVER_INVALID");
        }
        split.amount += Some(entry.amount("amount")?).filter(|amount| *amount > 0).ok_or("ACQ.INVALID_PARAMETER")?;
    }
    let available = account.balance(&request.seller_id).available;
    let trade = trade(account, request)?;
    let answer = json!({"trade_no": trade.trade_no, "settle_no": format!("{}{}", trade.trade_no, split.number)});
    if let Some(earlier) = trade.splits.iter().find(|earlier| earlier.number == split.number) {
        return if *earlier == split { Ok(answer) } else { Err("ACQ.DISCORDANT_REPEAT_REQUEST") };
    }
    let moved: i64 = trade.splits.iter().map(|split| split.amount).sum();
    let rules = [
        (split.amount > 0 || split.is_final, "ACQ.INVALID_PARAMETER"),
        (trade.kept() > 0, "ACQ.TRADE_STATUS_ERROR"),
        (!trade.is_released, "ACQ.ALREADY_FINISH_ALLOC"),
        ((moved + split.amount) * 100 <= trade.amount * MAX_PERCENT, "ACQ.ALLOC_AMOUNT_VALIDATE_ERROR"),
        (split.amount <= trade.frozen + available, "ACQ.TXN_RESULT_ACCOUNT_BALANCE_NOT_ENOUGH"),
    ];
    if let Some((_, code)) = rules.into_iter().find(|(holds, _)| !holds) {
        return Err(code);
    }
    trade.is_released = split.is_final && trade.is_to_freeze;
    trade.frozen = if split.is_final { 0 } else { (trade.frozen - split.amount).max(0) };
    trade.splits.push(split);
    Ok(answer)
}

pub(super) fn query(account: &mut Account, request: &Request) -> Result<Value, Code> {
    request.content.only("trade_no out_request_no")?;
    let number = request.content.needed("out_request_no")?;
    let trade = trade(account, request).map_err(|_| "MERCHANT_TRADE_NOT_MATCH")?;
    let splits = trade.splits.iter().map(|split| (&split.number, "transfer", split.amount));
    let reversals = trade.refunds.iter().map(|refund| (&refund.number, "transfer_refund", refund.reversed));
    let found = splits.chain(reversals).filter(|(its_number, _, amount)| *its_number == number && *amount > 0);
    let entries =
        found.map(|(_, kind, amount)| json!({"operation_type": kind, "amount": yuan(amount), "state": "SUCCESS"}));
    Ok(json!({"out_request_no": number, "royalty_detail_list": Vec::from_iter(entries)}))
}
