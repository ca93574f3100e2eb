//! A checkout is a signed address. Alipay first hears of it when the buyer opens it.

use std::sync::PoisonError;

use chrono::TimeDelta;
use plaza_domain::Currency;
use plaza_domain::order::PaymentMode;
use plaza_domain::time::Time;
use reqwest::Url;
use serde_json::json;

use super::Alipay;
use super::client::{Parameters, format_time};
use crate::{Checkout, Method, Opened, Payer, Prompt, ProviderError, Urgency, china};

/// Alipay accepts from 1 minute to 15 days, counted from when the buyer arrives.
const SHORTEST_CHECKOUT: TimeDelta = TimeDelta::minutes(2);
const LONGEST_CHECKOUT: TimeDelta = TimeDelta::days(14);
const MAX_FEN: i64 = 100_000_000 * 100;
/// A subject may have 256 bytes, and a Chinese character takes three.
const MAX_SUBJECT_CHARS: usize = 85;

/// Returns the time from which Alipay no longer takes the payment.
pub(super) fn expiry(started_at: Time, pay_by: Time) -> Time {
    started_at + (pay_by - started_at).clamp(SHORTEST_CHECKOUT, LONGEST_CHECKOUT)
}

/// Alipay refuses special characters such as `/`, `=` and `&`, without a full list. A comma would also shift the
/// columns of the bill. So only letters, digits and harmless punctuation are kept.
fn subject(title: &str) -> String {
    let is_harmless = |letter: char| {
        letter.is_alphanumeric() && letter.len_utf8() < 4 || "-_.()·，。、：！？（）【】《》".contains(letter)
    };
    let words = Vec::from_iter(title.split(|letter| !is_harmless(letter)).filter(|word| !word.is_empty()));
    let subject = format!("{:.MAX_SUBJECT_CHARS$}", words.join(" "));
    if subject.is_empty() { "订单".to_owned() } else { subject.trim_end().to_owned() }
}

pub(super) fn mode_of(gateway: &Url) -> PaymentMode {
    let is_sandbox = gateway.domain().is_some_and(|domain| domain.ends_with(".alipaydev.com"));
    if is_sandbox { PaymentMode::Test } else { PaymentMode::Live }
}

fn reference(gateway: &Url, number: &str) -> String {
    let prefix = if mode_of(gateway) == PaymentMode::Test { PaymentMode::TEST_PREFIX } else { "" };
    format!("{prefix}{number}")
}

fn refused(code: &str, detail: &str) -> ProviderError {
    ProviderError::Refused { code: code.to_owned(), detail: detail.to_owned() }
}

impl Alipay {
    pub(super) async fn open_checkout(&self, checkout: &Checkout, payer: &Payer) -> Result<Opened, ProviderError> {
        let Checkout { order_id, payment_id, title, price, started_at, pay_by } = checkout;
        if price.currency != Currency::CNY || !(1..=MAX_FEN).contains(&price.amount) {
            return Err(refused("amount_not_possible", "Alipay takes from 0.01 to 100,000,000 CNY"));
        }
        let number = china::number(*payment_id);
        let return_url = self.return_url.replace("{order_id}", &order_id.to_string());
        let mut content = json!({
            "out_trade_no": number,
            "total_amount": price.decimal(),
            "subject": subject(title),
            // Alipay repeats this field in notifications and in the bill.
            "body": china::site_mark(self.site),
            "time_expire": format_time(expiry(*started_at, *pay_by)),
        });
        let (method, product) = match payer.method {
            Method::Page => ("alipay.trade.page.pay", "FAST_INSTANT_TRADE_PAY"),
            Method::Wap => {
                content["quit_url"] = json!(return_url);
                ("alipay.trade.wap.pay", "QUICK_WAP_WAY")
            }
            _ => return Err(refused("method_not_possible", "Alipay's methods are page and wap")),
        };
        content["product_code"] = json!(product);
        let mut parameters = Parameters::from([("notify_url", self.notify_url.clone()), ("return_url", return_url)]);
        if let Some(account) = &payer.account {
            content["extend_params"] = json!({"royalty_freeze": "true"});
            // The protocol shows this token to the buyer. It is of no use without the app's private key.
            parameters.insert("app_auth_token", self.confirmed_token(account).await?);
        }
        let address = self.client.address(&self.client.sign(method, &content, *started_at, parameters));
        Ok(Opened { prompt: Prompt::Page(address.into()), reference: Some(reference(&self.client.url, &number)) })
    }

    /// Returns the token of a merchant's account. The token alone decides who is paid, so Alipay is asked once whether
    /// it belongs to that account.
    async fn confirmed_token(&self, account: &str) -> Result<String, ProviderError> {
        if account == self.seller_id {
            return Err(refused("account_is_sites_own", "the place's Alipay account is the site's own"));
        }
        let token = self.authorizations.token(Self::NAME, account).await?;
        let token = token.ok_or_else(|| refused("token_missing", "the place's Alipay account has no token"))?;
        let confirmed = || self.confirmed_tokens.lock().unwrap_or_else(PoisonError::into_inner);
        if confirmed().get(account) == Some(&token) {
            return Ok(token);
        }
        let site = self.client.seller(None, Urgency::Awaited);
        let grant = site.call("alipay.open.auth.token.app.query", json!({"app_auth_token": token})).await?;
        if grant.required("user_id")? != account || grant.text("status") == Some("invalid") {
            return Err(refused("token_invalid", "the place's token is not valid for its Alipay account"));
        }
        confirmed().insert(account.to_owned(), token.clone());
        Ok(token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_is_a_test_mode_and_its_references_say_so() {
        let sandbox = "https://openapi-sandbox.dl.alipaydev.com/gateway.do";
        for (gateway, mode) in [(sandbox, PaymentMode::Test), (Alipay::URL, PaymentMode::Live)] {
            let gateway = gateway.parse().unwrap();
            assert_eq!((mode_of(&gateway), PaymentMode::of_reference(&reference(&gateway, "1"))), (mode, mode));
        }
    }
}
