//! The routes of Stripe's API that Plaza calls. A parameter that is not known here is refused, as Stripe refuses one.

use serde_json::{Value, json};

use super::account::{Account, text};

pub(super) type Reply = (u16, Value);

pub(super) struct Parameters(pub Vec<(String, String)>);

const SESSION: [&str; 14] = [
    "mode",
    "line_items[0][quantity]",
    "line_items[0][price_data][currency]",
    "line_items[0][price_data][unit_amount]",
    "line_items[0][price_data][product_data][name]",
    "adaptive_pricing[enabled]",
    "automatic_tax[enabled]",
    "managed_payments[enabled]",
    "expires_at",
    "success_url",
    "cancel_url",
    "client_reference_id",
    "metadata[",
    "payment_intent_data[metadata][",
];

pub(super) fn error(status: u16, kind: &str, code: Option<&str>, message: &str) -> Reply {
    (status, json!({"error": {"type": kind, "code": code, "message": message}}))
}

fn invalid(code: Option<&str>, message: &str) -> Reply {
    error(if code == Some("resource_missing") { 404 } else { 400 }, "invalid_request_error", code, message)
}

impl Parameters {
    fn only(&self, known: &[&str]) -> Result<(), Reply> {
        let is_known =
            |name: &str| known.iter().any(|known| name == *known || known.ends_with('[') && name.starts_with(known));
        self.0
            .iter()
            .find(|(name, _)| !is_known(name))
            .map_or(Ok(()), |(name, _)| Err(invalid(Some("parameter_unknown"), name)))
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    fn needed(&self, name: &str) -> Result<&str, Reply> {
        self.get(name).filter(|value| !value.is_empty()).ok_or_else(|| invalid(Some("parameter_missing"), name))
    }

    fn number(&self, name: &str) -> Result<Option<i64>, Reply> {
        self.get(name).map(str::parse).transpose().map_err(|_| invalid(Some("parameter_invalid_integer"), name))
    }

    fn metadata(&self) -> Value {
        self.0
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix("metadata[")?.strip_suffix(']')?, &**value)))
            .collect()
    }

    /// Of objects that come newest first.
    fn page<'a>(&self, objects: impl Iterator<Item = &'a Value>) -> Result<Value, Reply> {
        let limit = self
            .number("limit")?
            .or(Some(10))
            .filter(|limit| (1..=100).contains(limit))
            .ok_or_else(|| invalid(None, "limit"))?;
        let after = self.get("starting_after");
        let mut rest = objects.filter(|object| after.is_none_or(|after| text(&object["id"]) < after));
        let data = Vec::from_iter(rest.by_ref().take(limit as usize));
        Ok(json!({"object": "list", "data": data, "has_more": rest.next().is_some()}))
    }
}

pub(super) fn call(account: &mut Account, method: &str, path: &str, given: &Parameters) -> Result<Value, Reply> {
    let missing = || invalid(Some("resource_missing"), path);
    match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("POST", ["v1", "checkout", "sessions"]) => create_session(account, given),
        ("GET", ["v1", "checkout", "sessions"]) => {
            given.only(&["payment_intent"])?;
            given.page(
                account
                    .intents
                    .get(given.needed("payment_intent")?)
                    .map(|intent| &account.sessions[&intent.1])
                    .into_iter(),
            )
        }
        ("GET", ["v1", "checkout", "sessions", id]) => {
            given.only(&["expand[0]"])?;
            let mut session = account.session(id).ok_or_else(missing)?;
            let intent = account.intents.get_key_value(text(&session["payment_intent"]));
            if let Some((id, (status, ..))) = intent.filter(|_| given.get("expand[0]") == Some("payment_intent")) {
                session["payment_intent"] = json!({"id": id, "object": "payment_intent", "status": status});
            }
            Ok(session)
        }
        ("POST", ["v1", "checkout", "sessions", id, "expire"]) => {
            account.session(id).ok_or_else(missing)?;
            Ok(account.expire(id).ok_or_else(|| invalid(None, "it is not open"))?["data"]["object"].take())
        }
        ("POST", ["v1", "refunds"]) => {
            given.only(&["payment_intent", "amount", "metadata["])?;
            let made = account.make_refund(given.needed("payment_intent")?, given.number("amount")?, given.metadata());
            Ok(made.map_err(|code| invalid(Some(code), "it cannot be refunded"))?["data"]["object"].take())
        }
        ("GET", ["v1", "refunds"]) => {
            given.only(&["payment_intent", "limit", "starting_after"])?;
            given.page(account.refunds_of(given.needed("payment_intent")?).rev())
        }
        ("GET", ["v1", "events"]) => {
            given.only(&["types[", "created[gte]", "limit", "starting_after"])?;
            let since = given.number("created[gte]")?.max(Some(account.now - 30 * 86_400));
            let after = given.get("starting_after");
            let before = &account.events
                [..account.events.partition_point(|event| after.is_none_or(|after| text(&event["id"]) < after))];
            let is_asked = |event: &&Value| {
                given.0.iter().any(|(name, kind)| name.starts_with("types[") && event["type"] == **kind)
            };
            given.page(before.iter().rev().take_while(|event| event["created"].as_i64() >= since).filter(is_asked))
        }
        _ => Err(error(404, "invalid_request_error", None, "there is no such route")),
    }
}

fn create_session(account: &mut Account, given: &Parameters) -> Result<Value, Reply> {
    given.only(&SESSION)?;
    for name in &SESSION[..5] {
        given.needed(name)?;
    }
    let currency = given.needed(SESSION[2])?;
    let expires_at = given.number("expires_at")?.unwrap_or(account.now + 86_400);
    let total = given.number(SESSION[3])?.unwrap_or(0) * given.number(SESSION[1])?.unwrap_or(0);
    if !(1800..=86_400).contains(&(expires_at - account.now)) {
        return Err(invalid(None, "expires_at must be 30 minutes to 24 hours from now"));
    }
    if total < if currency == "gbp" { 30 } else { 50 } {
        return Err(invalid(Some("amount_too_small"), "the total is below the currency's minimum"));
    }
    if currency != currency.to_lowercase()
        || currency == "isk" && total % 100 != 0
        || !given.needed("success_url")?.contains("://")
    {
        return Err(invalid(None, "the currency, the amount or success_url is not valid"));
    }
    // This account has both on by default.
    if given.get("managed_payments[enabled]") != Some("false") {
        return Err(invalid(None, "Managed Payments needs a tax code for each product"));
    }
    let total = if given.get("automatic_tax[enabled]") == Some("false") { total } else { total * 120 / 100 };
    let id = account.id(if account.is_live { "cs_live" } else { "cs_test" });
    let session = json!({
        "id": id, "object": "checkout.session", "url": format!("https://checkout.example/{id}"), "status": "open",
        "payment_status": "unpaid", "amount_total": total, "currency": currency, "payment_intent": null, "livemode": account.is_live,
        "client_reference_id": given.get("client_reference_id"), "metadata": given.metadata(), "expires_at": expires_at,
    });
    account.sessions.insert(id, session.clone());
    Ok(session)
}
