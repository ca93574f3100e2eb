//! One account's objects, and what buyers, banks and its owner can do to them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Ids sort in the order in which they were made.
#[derive(Default)]
pub struct Account {
    pub now: i64,
    pub sessions: BTreeMap<String, Value>,
    /// By id: its status, its session and its refunds.
    pub(super) intents: BTreeMap<String, (&'static str, String, Vec<String>)>,
    pub refunds: BTreeMap<String, Value>,
    pub events: Vec<Value>,
    /// Whether a new refund is `pending`, where a card's would have succeeded.
    pub refunds_are_slow: bool,
    pub is_live: bool,
    /// The `failure_reason` of a refund that fails. Without one, the card has expired.
    pub refunds_fail_for: Option<&'static str>,
    /// By intent.
    disputes: BTreeMap<String, Value>,
    made: u64,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn amount(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

impl Account {
    pub(super) fn id(&mut self, prefix: &str) -> String {
        self.made += 1;
        format!("{prefix}_{:012}", self.made)
    }

    fn emit(&mut self, kind: &str, object: Value) -> Value {
        let event = json!({"id": self.id("evt"), "object": "event", "type": kind, "created": self.now, "livemode": self.is_live, "data": {"object": object}});
        self.events.push(event.clone());
        event
    }

    /// As it is now, since one that was open runs out by itself.
    pub(super) fn session(&mut self, id: &str) -> Option<Value> {
        if amount(&self.sessions.get(id)?["expires_at"]) <= self.now {
            self.expire(id);
        }
        self.sessions.get(id).cloned()
    }

    pub(super) fn expire(&mut self, id: &str) -> Option<Value> {
        let session = self.sessions.get_mut(id).filter(|session| session["status"] == "open")?;
        session["status"] = json!("expired");
        session["url"] = Value::Null;
        let session = session.clone();
        Some(self.emit("checkout.session.expired", session))
    }

    /// The buyer fills in the form. Like all that follows, it gives its event, or `None` if it cannot happen.
    pub fn complete(&mut self, id: &str, is_delayed: bool) -> Option<Value> {
        let mut session = self.session(id).filter(|session| session["status"] == "open")?;
        let intent = self.id("pi");
        session["status"] = json!("complete");
        session["url"] = Value::Null;
        session["payment_intent"] = json!(intent);
        session["payment_status"] = json!(if is_delayed { "unpaid" } else { "paid" });
        self.intents.insert(intent, (if is_delayed { "processing" } else { "succeeded" }, id.to_owned(), Vec::new()));
        self.sessions.insert(id.to_owned(), session.clone());
        Some(self.emit("checkout.session.completed", session))
    }

    /// The buyer's bank answers a delayed payment.
    pub fn clear(&mut self, id: &str, succeeds: bool) -> Option<Value> {
        let session = self.sessions.get_mut(id)?;
        let (status, ..) =
            self.intents.get_mut(text(&session["payment_intent"])).filter(|intent| intent.0 == "processing")?;
        *status = if succeeds { "succeeded" } else { "requires_payment_method" };
        session["payment_status"] = json!(if succeeds { "paid" } else { "unpaid" });
        let session = session.clone();
        Some(self.emit(
            if succeeds { "checkout.session.async_payment_succeeded" } else { "checkout.session.async_payment_failed" },
            session,
        ))
    }

    pub(super) fn refunds_of(&self, intent: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.intents.get(intent).into_iter().flat_map(|(.., refunds)| refunds).map(|id| &self.refunds[id])
    }

    /// The error is a code.
    pub(super) fn make_refund(
        &mut self,
        intent: &str,
        asked: Option<i64>,
        metadata: Value,
    ) -> Result<Value, &'static str> {
        let (_, session, _) =
            self.intents.get(intent).filter(|intent| intent.0 == "succeeded").ok_or("resource_missing")?;
        let taken: i64 = self
            .refunds_of(intent)
            .filter(|refund| refund["status"] != "failed")
            .map(|refund| amount(&refund["amount"]))
            .sum();
        let left = amount(&self.sessions[session]["amount_total"]) - taken;
        let currency = self.sessions[session]["currency"].clone();
        match asked.unwrap_or(left) {
            _ if left == 0 => return Err("charge_already_refunded"),
            asked if !(1..=left).contains(&asked) => return Err("amount_too_large"),
            _ => {}
        }
        let id = self.id("re");
        let status = if self.refunds_are_slow { "pending" } else { "succeeded" };
        let refund = json!({
            "id": id, "object": "refund", "amount": asked.unwrap_or(left), "currency": currency, "payment_intent": intent,
            "status": status, "metadata": metadata, "created": self.now,
        });
        self.intents.entry(intent.to_owned()).and_modify(|intent| intent.2.push(id.clone()));
        self.refunds.insert(id, refund.clone());
        Ok(self.emit("refund.created", refund))
    }

    /// The owner refunds in the dashboard.
    pub fn refund(&mut self, session: &str, amount: i64) -> Option<Value> {
        let intent = text(&self.sessions.get(session)?["payment_intent"]).to_owned();
        self.make_refund(&intent, Some(amount), json!({})).ok()
    }

    /// The buyer's bank disputes all of a payment, or moves its dispute on to this status.
    pub fn dispute(&mut self, session: &str, status: &str) -> Option<Value> {
        let session = self.sessions.get(session).filter(|session| session["payment_status"] == "paid")?.clone();
        let intent = text(&session["payment_intent"]).to_owned();
        let kind = match status {
            _ if !self.disputes.contains_key(&intent) => "charge.dispute.created",
            "won" | "lost" | "warning_closed" => "charge.dispute.closed",
            _ => "charge.dispute.updated",
        };
        let new = json!({
            "id": self.id("du"), "object": "dispute", "amount": session["amount_total"], "currency": session["currency"],
            "payment_intent": intent,
        });
        let dispute = self.disputes.entry(intent).or_insert(new);
        dispute["status"] = json!(status);
        let dispute = dispute.clone();
        Some(self.emit(kind, dispute))
    }

    /// The bank answers a refund. It can also turn down one that had succeeded.
    pub fn clear_refund(&mut self, id: &str, succeeds: bool) -> Option<Value> {
        let refund = self
            .refunds
            .get_mut(id)
            .filter(|it| it["status"] == "pending" || it["status"] == "succeeded" && !succeeds)?;
        refund["status"] = json!(if succeeds { "succeeded" } else { "failed" });
        refund["failure_reason"] =
            json!((!succeeds).then_some(self.refunds_fail_for.unwrap_or("expired_or_canceled_card")));
        let refund = refund.clone();
        Some(self.emit(if succeeds { "refund.updated" } else { "refund.failed" }, refund))
    }

    /// By `client_reference_id` and currency: what was paid, and what has gone back.
    pub fn ledger(&self) -> BTreeMap<(String, String), [i64; 2]> {
        let mut ledger = BTreeMap::<_, [i64; 2]>::new();
        for session in self.sessions.values().filter(|session| session["payment_status"] == "paid") {
            let refunds =
                self.refunds_of(text(&session["payment_intent"])).filter(|refund| refund["status"] == "succeeded");
            let sums = ledger
                .entry((text(&session["client_reference_id"]).into(), text(&session["currency"]).to_uppercase()))
                .or_default();
            *sums = [
                sums[0] + amount(&session["amount_total"]),
                sums[1] + refunds.map(|refund| amount(&refund["amount"])).sum::<i64>(),
            ];
        }
        ledger
    }
}
