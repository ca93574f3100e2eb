//! The tokens of API keys. A key is read from the log on every request, so it is refused as soon as it is revoked.

use cqrs_es::Aggregate;
use plaza_domain::ApiKeyId;
use plaza_domain::api_key::{ApiKey, Grant};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Error, Result, Site, Timed, decode};
use uuid::Uuid;

pub const PREFIX: &str = "plk_";

/// Derives an API key's token. The same seed gives the same token, so a repeated request can be answered although the
/// token is not stored.
pub fn token(site: &Site, id: ApiKeyId, seed: Uuid) -> String {
    let [first, second] = [0, 1].map(|half| site.digest("api key", &[id.0.as_bytes(), seed.as_bytes(), &[half]]));
    format!("{PREFIX}{}_{first:032x}{second:032x}", id.0.simple())
}

pub fn hash(token: &[u8]) -> String {
    blake3::hash(token).to_hex().to_string()
}

/// Returns the API key that a token belongs to, unless the key is revoked. A key does not work while the person who
/// created it is suspended, because that person may have its token.
pub async fn find(pool: &Pool, token: &[u8]) -> Result<Option<(ApiKeyId, Grant)>> {
    let Some(id) = token.get(PREFIX.len()..PREFIX.len() + 32).and_then(|id| Uuid::try_parse_ascii(id).ok()) else {
        return Ok(None);
    };
    let select = sqlx::query_as(
        "SELECT event_type, event_version, payload::text FROM events_of_aggregate($1, $2)
         WHERE sequence > 1 OR NOT EXISTS (
             SELECT FROM accounts WHERE suspended AND id = substring(metadata->>'actor' FROM '^user:(.{36})$')::uuid
         )
         ORDER BY sequence",
    );
    let events: Vec<(String, String, String)> = select.bind(ApiKey::TYPE).bind(id).fetch_all(pool).timed().await?;
    let mut key = ApiKey::default();
    for (event_type, version, payload) in events {
        key.apply(
            decode::<ApiKey>(&event_type, &version, &payload).map_err(|error| Error::Unusable(error.to_string()))?,
        );
    }
    Ok(key.grant().filter(|grant| grant.token_hash == hash(token)).map(|grant| (id.into(), grant.clone())))
}
