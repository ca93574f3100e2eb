//! A key with which a place's own systems call Plaza. The log has only a hash of its 256 secret bits.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::text::line;
use crate::{ApiKeyId, Invalid, PlaceId, Refusal};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Scope {
    Books,
    Challenges,
    Orders,
    Redemptions,
    Refunds,
    Vouchers,
}

impl Scope {
    pub fn parse_all(typed: &[String]) -> Result<Vec<Self>, Invalid> {
        let scopes =
            typed.iter().map(|scope| scope.trim().parse().ok()).collect::<Option<std::collections::BTreeSet<_>>>();
        let scopes = scopes.filter(|scopes| !scopes.is_empty()).map(Vec::from_iter);
        scopes.ok_or_else(|| Invalid::new("scopes", format!("must be one or more of {}", Self::VARIANTS.join(", "))))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub place_id: PlaceId,
    pub name: String,
    pub scopes: Vec<Scope>,
    /// BLAKE3 of the token, in hexadecimal.
    pub token_hash: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApiKey {
    grant: Option<Grant>,
    is_revoked: bool,
}

#[derive(Clone, Debug)]
pub enum ApiKeyCommand {
    Create(Grant),
    Revoke(PlaceId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ApiKeyEvent {
    /// A place's owner made a key.
    ApiKeyCreated(Grant),
    /// The API key no longer works.
    ApiKeyRevoked { place_id: PlaceId },
}

domain_event!(ApiKeyEvent);

impl ApiKey {
    pub fn grant(&self) -> Option<&Grant> {
        self.grant.as_ref().filter(|_| !self.is_revoked)
    }
}

impl Decide for ApiKey {
    type Id = ApiKeyId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: ApiKeyCommand) -> Result<Vec<ApiKeyEvent>, Refusal> {
        match (&self.grant, command) {
            (None, ApiKeyCommand::Create(grant)) => {
                Ok(vec![ApiKeyEvent::ApiKeyCreated(Grant { name: line("name", &grant.name, 100)?, ..grant })])
            }
            (Some(grant), ApiKeyCommand::Revoke(place_id)) if grant.place_id == place_id => {
                Ok(Vec::from_iter((!self.is_revoked).then_some(ApiKeyEvent::ApiKeyRevoked { place_id })))
            }
            _ => Err(Refusal::NotFound("key")),
        }
    }
}

impl Aggregate for ApiKey {
    const TYPE: &'static str = "api_key";
    type Command = ApiKeyCommand;
    type Event = ApiKeyEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ApiKeyEvent) {
        match event {
            ApiKeyEvent::ApiKeyCreated(grant) => self.grant = Some(grant),
            ApiKeyEvent::ApiKeyRevoked { .. } => self.is_revoked = true,
        }
    }
}
