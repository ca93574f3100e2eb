//! A webhook, as it appears in the answers of both routers.

use plaza_domain::time::Time;
use plaza_messaging::webhooks;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, ToSchema)]
pub struct Webhook {
    pub id: Uuid,
    pub url: String,
    pub event_types: Vec<String>,
    pub place_id: Option<Uuid>,
    /// Signs its messages, by the Standard Webhooks specification.
    pub secret: String,
    pub enabled: bool,
    /// Why it is not.
    pub disabled_because: Option<String>,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    /// Every event up to here has been queued for it, or passed over.
    pub position: i64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub succeeded_at: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Webhook {
    pub(crate) fn version_of(webhook: &webhooks::Webhook) -> i64 {
        plaza_domain::version::of(&(&webhook.url, &webhook.event_types, webhook.disabled.is_none()))
    }
}

impl From<webhooks::Webhook> for Webhook {
    fn from(webhook: webhooks::Webhook) -> Self {
        let version = Self::version_of(&webhook);
        let webhooks::Webhook {
            id,
            url,
            event_types,
            place_id,
            secret,
            disabled,
            position,
            succeeded_at,
            created_at,
            ..
        } = webhook;
        Self {
            id,
            url,
            event_types,
            place_id,
            secret,
            enabled: disabled.is_none(),
            disabled_because: disabled,
            version,
            position,
            succeeded_at,
            created_at,
        }
    }
}
