//! Unique names, each held by one aggregate.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Result, Timed};

#[derive(Clone, Debug, PartialEq)]
pub struct ClaimHolder {
    pub namespace: &'static str,
    pub key: String,
    pub holder: Option<Uuid>,
}

/// Returns the holder of each `(namespace, key)`, in the order asked.
pub async fn holders(connection: &mut PgConnection, claims: Vec<(&str, &str)>) -> Result<Vec<Option<Uuid>>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let (namespaces, keys): (Vec<&str>, Vec<&str>) = claims.into_iter().unzip();
    let holders = sqlx::query_scalar(
        "SELECT (SELECT aggregate_id FROM claims WHERE namespace = asked.namespace AND key = asked.key)
         FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS asked (namespace, key, ordinal)
         ORDER BY ordinal",
    );
    holders.bind(namespaces).bind(keys).fetch_all(connection).timed().await
}
