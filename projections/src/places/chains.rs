//! Chains and their branches.

use plaza_domain::ChainId;
use plaza_domain::chain::{Chains, ChainsEvent};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{PlaceView, Places};
use crate::{Page, PageRequest, Seen};

#[derive(sqlx::FromRow)]
pub struct ChainView {
    pub id: Uuid,
    pub name: String,
    pub head_id: Uuid,
}

impl Places {
    pub async fn chain(&self, seen: Seen, id: ChainId) -> Result<Option<ChainView>> {
        let query = |pool| sqlx::query_as("SELECT * FROM chains WHERE id = $1").bind(id.0).fetch_optional(pool).timed();
        self.model.find(seen, query).await
    }

    /// Lists a chain's open places, oldest first.
    pub async fn branches(&self, seen: Seen, id: ChainId, page: PageRequest) -> Result<Page<PlaceView>> {
        let select = "SELECT * FROM places WHERE chain_id = $1 AND details IS NOT NULL AND position > $2 ORDER BY position LIMIT $3";
        let query = || sqlx::query_as(select).bind(id.0).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |place: &PlaceView| place.position))
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        let Some((_, event)) = recorded.event.of::<Chains>() else { continue };
        let set_chain = |place: Uuid, chain: Option<Uuid>| {
            let update = "UPDATE places SET chain_id = $2, changed = greatest(changed, $3), updated_at = greatest(updated_at, $4) WHERE id = $1";
            sqlx::query(update).bind(place).bind(chain).bind(recorded.position).bind(recorded.recorded_at)
        };
        let write = match event {
            ChainsEvent::ChainNamed { chain_id, name, head_id } => {
                let set =
                    sqlx::query("INSERT INTO chains VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET name = $2");
                set.bind(chain_id.0).bind(name).bind(head_id.0)
            }
            ChainsEvent::BranchJoined { chain_id, place_id } => set_chain(place_id.0, Some(chain_id.0)),
            ChainsEvent::BranchLeft { place_id, .. } => set_chain(place_id.0, None),
            ChainsEvent::ChainDissolved { chain_id } => {
                sqlx::query("DELETE FROM chains WHERE id = $1").bind(chain_id.0)
            }
        };
        write.execute(&mut *connection).await?;
    }
    Ok(())
}
