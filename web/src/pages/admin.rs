//! What operators look after.

use askama::Template;
use plaza_domain::time::Time;
use serde::Deserialize;
use uuid::Uuid;

use crate::failure::{Page, show};
use crate::order::Order;
use crate::views::{List, Person, Post};
use crate::visit::{Admin, Id, Visit};

#[derive(Deserialize)]
struct Rebuild {
    asked_at: Time,
    ended_at: Option<Time>,
    error: Option<String>,
}

impl Rebuild {
    fn secs(&self) -> f64 {
        self.ended_at.map_or(0.0, |ended| (ended - self.asked_at).as_seconds_f64())
    }
}

#[derive(Deserialize)]
struct Projection {
    name: String,
    node: Option<String>,
    position: Option<i64>,
    lag: Option<i64>,
    rebuilt_to: Option<i64>,
    error: Option<String>,
    rebuild: Option<Rebuild>,
}

impl Projection {
    fn is_asked_for(&self) -> bool {
        self.rebuild.as_ref().is_some_and(|rebuild| rebuild.ended_at.is_none())
    }
}

#[derive(Template)]
#[template(path = "admin/projections.html")]
struct ProjectionsPage {
    v: Visit,
    projections: Vec<Projection>,
    head: i64,
}

pub(super) async fn projections(Admin(v): Admin) -> Page {
    let projections: Vec<Projection> = v.api.get::<List<_>>("/v1/admin/projections").await?.items;
    let head = projections.iter().find_map(|it| Some(it.position? + it.lag?)).unwrap_or(0);
    show(ProjectionsPage { v, projections, head })
}

#[derive(Deserialize)]
struct DeadLetter {
    id: Uuid,
    reactor: String,
    position: i64,
    aggregate_type: String,
    aggregate_id: Uuid,
    event_type: String,
    attempts: i64,
    error: String,
    parked_at: Time,
    waiting_behind: i64,
}

#[derive(Template)]
#[template(path = "admin/dead_letters.html")]
struct DeadLettersPage {
    v: Visit,
    letters: List<DeadLetter>,
}

pub(super) async fn dead_letters(Admin(v): Admin) -> Page {
    show(DeadLettersPage { letters: v.api.get(v.passing("/v1/admin/dead-letters", &["cursor"])).await?, v })
}

#[derive(Template)]
#[template(path = "admin/owed.html")]
struct OwedPage {
    v: Visit,
    orders: List<Order>,
}

pub(super) async fn owed(Admin(v): Admin) -> Page {
    show(OwedPage { orders: v.api.orders(v.passing("/v1/admin/orders/owed", &["cursor"])).await?, v })
}

#[derive(Template)]
#[template(path = "admin/import.html")]
struct ImportPage {
    v: Visit,
}

pub(super) async fn import(Admin(v): Admin) -> Page {
    show(ImportPage { v })
}

#[derive(Deserialize)]
struct Report {
    reason: String,
    note: Option<String>,
    created_at: Time,
}

#[derive(Deserialize)]
struct Case {
    id: Uuid,
    user: Person,
    post: Option<Post>,
    count: i64,
    reports: Vec<Report>,
}

#[derive(Template)]
#[template(path = "admin/reports.html")]
struct ReportsPage {
    v: Visit,
    cases: List<Case>,
}

pub(super) async fn reports(Admin(v): Admin) -> Page {
    show(ReportsPage { cases: v.api.get(v.passing("/v1/admin/reports", &["cursor"])).await?, v })
}

#[derive(Deserialize)]
struct Document {
    id: Uuid,
    title: String,
    body: String,
    created_at: Time,
}

#[derive(Template)]
#[template(path = "admin/knowledge.html")]
struct KnowledgePage {
    v: Visit,
    documents: List<Document>,
}

pub(super) async fn knowledge(Admin(v): Admin) -> Page {
    show(KnowledgePage { documents: v.api.get(v.passing("/v1/knowledge", &["cursor"])).await?, v })
}

#[derive(Deserialize)]
struct Webhook {
    id: Uuid,
    url: String,
    event_types: Vec<String>,
    enabled: bool,
    disabled_because: Option<String>,
    secret: String,
    succeeded_at: Option<Time>,
}

#[derive(Template)]
#[template(path = "admin/webhooks.html")]
struct WebhooksPage {
    v: Visit,
    webhooks: List<Webhook>,
}

pub(super) async fn webhooks(Admin(v): Admin) -> Page {
    show(WebhooksPage { webhooks: v.api.get(v.passing("/v1/admin/webhooks", &["cursor"])).await?, v })
}

#[derive(Deserialize)]
struct Attempt {
    at: Time,
    status: Option<u16>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Delivery {
    id: Uuid,
    position: i64,
    event_type: String,
    status: String,
    attempts: Vec<Attempt>,
}

#[derive(Template)]
#[template(path = "admin/webhook.html")]
struct WebhookPage {
    v: Visit,
    webhook: Webhook,
    deliveries: List<Delivery>,
}

pub(super) async fn webhook(Admin(v): Admin, Id(id): Id) -> Page {
    let (webhook, deliveries) = futures_util::try_join!(
        v.api.get(format!("/v1/admin/webhooks/{id}")),
        v.api.get(v.passing(format!("/v1/admin/webhooks/{id}/deliveries"), &["cursor"])),
    )?;
    show(WebhookPage { v, webhook, deliveries })
}
