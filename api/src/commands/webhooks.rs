//! Setting up webhooks.

use axum::extract::State;
use axum::http::StatusCode;
use plaza_commands::Committed;
use plaza_domain::{Invalid, Refusal, version};
use plaza_eventsourcing::log::idempotency::Settled;
use plaza_messaging::webhooks::{self, MAX_WEBHOOKS};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified, settled};
use super::request::Command;
use super::{CommandRoutes, CommandState, Commands};
use crate::access::Admin;
use crate::body::{Empty, nullable};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::version::IfMatch;
use crate::webhook::Webhook;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_webhook))
        .route(routes!(change_webhook, delete_webhook))
        .route(routes!(replace_secret))
        .route(routes!(redeliver))
}

const NOT_FOUND: Refusal = Refusal::NotFound("webhook");

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"url": "https://shop.example/plaza", "event_types": ["order.OrderPaid"]}))]
pub(super) struct NewWebhook {
    url: String,
    /// Each an event such as `order.OrderPaid`, all of one aggregate as `order.*`, or `*`, which is the default.
    event_types: Option<Vec<String>>,
    /// Only events that name this place.
    place_id: Option<Uuid>,
}

/// An absent field stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"enabled": true}))]
pub(super) struct WebhookChange {
    #[serde(default, deserialize_with = "nullable")]
    url: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    event_types: Option<Vec<String>>,
    /// One that is switched on again gets what it has missed.
    #[serde(default, deserialize_with = "nullable")]
    enabled: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({}))]
pub(super) struct Redelivery {
    /// Without it, all that have failed.
    delivery_id: Option<Uuid>,
}

impl CommandState {
    async fn webhook_url(&self, typed: &str) -> Result<String, Invalid> {
        self.webhook_guard.admit(typed).await.map(String::from).map_err(|reason| Invalid::new("url", reason))
    }

    async fn webhook(&self, outcome: Settled, refusal: Refusal) -> ApiResult<Committed<webhooks::Webhook>> {
        let done = settled(outcome, refusal)?;
        let webhook = self.webhooks.get(done.value).await?.ok_or_else(|| Problem::from(NOT_FOUND))?;
        Ok(done.map(|_| webhook))
    }
}

/// Have events sent to an address, from now on.
///
/// Refused with `too_many_webhooks`.
#[utoipa::path(post, path = "/v1/admin/webhooks", tag = "Webhooks", security(("bearer" = ["admin"])),
    request_body = NewWebhook, responses((status = 201, description = "The webhook, with its secret.", body = Webhook)))]
pub(super) async fn create_webhook(
    State(app): State<Commands>,
    command: Command<Admin, NewWebhook>,
) -> ApiResult<Answer<Webhook>> {
    let key = command.context().idempotency;
    let NewWebhook { url, event_types, place_id } = command.body;
    let event_types = app.catalogue.choice("event_types", &event_types.unwrap_or(vec!["*".into()]))?;
    let created = app.webhooks.create(key, &app.webhook_url(&url).await?, &event_types, place_id).await?;
    let too_many =
        Refusal::Rule { code: "too_many_webhooks", detail: format!("a site has at most {MAX_WEBHOOKS} webhooks") };
    Ok(Answer::created(app.webhook(created, too_many).await?))
}

/// Change a webhook, or switch it off or on.
#[utoipa::path(patch, path = "/v1/admin/webhooks/{id}", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")),
    request_body = WebhookChange, responses((status = 200, description = "Changed.", body = Webhook)))]
pub(super) async fn change_webhook(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    IfMatch(only_if): IfMatch,
    command: Command<Admin, WebhookChange>,
) -> ApiResult<Answer<Webhook>> {
    let key = command.context().idempotency;
    let WebhookChange { url, event_types, enabled } = command.body;
    let event_types = event_types.map(|typed| app.catalogue.choice("event_types", &typed)).transpose()?;
    let url = match url {
        Some(typed) => Some(app.webhook_url(&typed).await?),
        None => None,
    };
    let mut refusal = NOT_FOUND;
    let is_expected = |present: &webhooks::Webhook| {
        version::require(&only_if, "webhook", Webhook::version_of(present)).map_err(|changed| refusal = changed).is_ok()
    };
    let change = webhooks::WebhookChange { url, event_types, enabled };
    let changed = app.webhooks.change(key, id, change, is_expected).await?;
    Ok(Answer::ok(app.webhook(changed, refusal).await?))
}

/// Delete a webhook, with its deliveries.
#[utoipa::path(delete, path = "/v1/admin/webhooks/{id}", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "Deleted.")))]
pub(super) async fn delete_webhook(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(settled(app.webhooks.delete(command.context().idempotency, id).await?, NOT_FOUND)?))
}

/// Give a webhook a new secret.
///
/// For 24 hours its messages are signed with the old one too.
#[utoipa::path(post, path = "/v1/admin/webhooks/{id}/secret", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "The webhook, with its new secret.", body = Webhook)))]
pub(super) async fn replace_secret(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<Webhook>> {
    Ok(Answer::ok(app.webhook(app.webhooks.replace_secret(command.context().idempotency, id).await?, NOT_FOUND).await?))
}

/// Send one delivery again, or all that have failed or wait for their next attempt.
#[utoipa::path(post, path = "/v1/admin/webhooks/{id}/redeliveries", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), request_body = Redelivery, responses((status = 202, description = "Queued.", body = Identified)))]
pub(super) async fn redeliver(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Admin, Redelivery>,
) -> ApiResult<Answer<Identified>> {
    let queued = app.webhooks.redeliver(command.context().idempotency, id, command.body.delivery_id).await?;
    Ok(Answer::new(StatusCode::ACCEPTED, settled(queued, Refusal::NotFound("webhook or delivery"))?))
}
