//! Making and revoking a place's API keys.

use plaza_domain::api_key::{ApiKey, ApiKeyCommand, Grant, Scope};
use plaza_domain::place::Place;
use plaza_domain::staff::StaffRole;
use plaza_domain::{ApiKeyId, Caller, PlaceId};
use plaza_eventsourcing::Site;
use plaza_identity::api_keys::{hash, token};
use uuid::Uuid;

use crate::{CommandResult, Context, Engine, UseCases, staff};

#[derive(Clone)]
pub struct ApiKeys {
    engine: Engine,
    site: Site,
}

impl UseCases {
    pub fn api_keys(&self) -> &ApiKeys {
        self.shared(|with| ApiKeys { engine: with.engine.clone(), site: with.site.clone() })
    }
}

impl ApiKeys {
    /// Creates an API key, and returns its id and its secret token.
    pub async fn create(
        &self,
        context: Context,
        caller: Caller,
        place_id: PlaceId,
        name: String,
        scopes: Vec<Scope>,
    ) -> CommandResult<(ApiKeyId, String)> {
        let id = ApiKeyId(Uuid::now_v7());
        let seed = context.idempotency.map_or_else(Uuid::new_v4, |sent| sent.key);
        let grant = Grant { place_id, name, scopes, token_hash: hash(token(&self.site, id, seed).as_bytes()) };
        let created = self.engine.run(context, move |work| {
            staff::require(work, caller, place_id, StaffRole::Owner)?;
            work.read::<Place>(place_id)?.open()?;
            work.create::<ApiKey>(id, ApiKeyCommand::Create(grant.clone())).map(|()| id)
        });
        Ok(created.await?.map(|id| (id, token(&self.site, id, seed))))
    }

    pub async fn revoke(
        &self,
        context: Context,
        caller: Caller,
        place_id: PlaceId,
        id: ApiKeyId,
    ) -> CommandResult<bool> {
        self.engine
            .run(context, move |work| {
                staff::require(work, caller, place_id, StaffRole::Owner)?;
                work.execute::<ApiKey>(id, ApiKeyCommand::Revoke(place_id))
            })
            .await
    }
}
