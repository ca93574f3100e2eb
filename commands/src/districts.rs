//! Setting the boundaries of districts, and keeping every place in the district that it lies in.

use futures_util::future::try_join_all;
use plaza_domain::PlaceId;
use plaza_domain::district::{Districts, DistrictsCommand, Outline};
use plaza_domain::place::{Place, PlaceCommand, PlaceDetails};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::{Decide, Timed};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Abort, CommandError, CommandResult, Committed, Context, Engine, UnitOfWork, UseCases};

const PLACES_AT_ONCE: i64 = 1000;

#[derive(Clone)]
pub struct Boundaries {
    pub engine: Engine,
    pub log: Log,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BoundaryCounts {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// How many places now show another district than before.
    pub moved_places: u64,
}

impl UseCases {
    pub fn boundaries(&self) -> &Boundaries {
        self.shared(|with| Boundaries { engine: with.engine.clone(), log: with.log.clone() })
    }
}

/// Returns a place's details with the district that it lies in. Every command that writes a place calls this.
pub fn located(work: &mut UnitOfWork<'_>, details: PlaceDetails) -> Result<PlaceDetails, Abort> {
    Ok(work.read::<Districts>(Districts::ID)?.locate(details))
}

/// Brings an open place up to date with the boundaries. Returns whether it now shows another district.
fn relocate(work: &mut UnitOfWork<'_>, id: PlaceId) -> Result<bool, Abort> {
    let Ok(old) = work.read::<Place>(id)?.open().cloned() else { return Ok(false) };
    let new = located(work, old.clone())?;
    let has_moved = new.known_district() != old.known_district();
    work.execute::<Place>(id, PlaceCommand::Import(new))?;
    Ok(has_moved)
}

impl Boundaries {
    /// Stores all of these boundaries in one commit, and then updates the places. If that is interrupted, the same call
    /// finishes it. A dry run only counts the districts.
    pub async fn set(
        &self,
        context: Context,
        outlines: Vec<(String, Outline)>,
        dry_run: bool,
    ) -> CommandResult<BoundaryCounts> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let mut counts = BoundaryCounts::default();
            let districts = work.read::<Districts>(Districts::ID)?;
            for (name, outline) in &outlines {
                match districts.outline(name) {
                    None => counts.created += 1,
                    Some(old) if old == outline => counts.unchanged += 1,
                    Some(_) => counts.updated += 1,
                }
            }
            let events = districts.decide(DistrictsCommand::Set(outlines.clone()))?;
            if !dry_run {
                work.record::<Districts>(Districts::ID, events)?;
            }
            Ok(counts)
        };
        let set = self.engine.run(context.metadata.into(), unit).await?;
        if dry_run {
            return Ok(set);
        }
        Ok(self
            .relocate_all(context, set.position)
            .await?
            .map(|moved_places| BoundaryCounts { moved_places, ..set.value }))
    }

    /// Removes a district's boundary, and updates the places. Removing it again changes nothing.
    pub async fn remove(&self, context: Context, name: String) -> CommandResult<u64> {
        let remove = DistrictsCommand::Remove { name };
        let unit = move |work: &mut UnitOfWork<'_>| work.execute::<Districts>(Districts::ID, remove.clone());
        self.relocate_all(context, self.engine.run(context, unit).await?.position).await
    }

    /// The ids come from the log, so no place is missed. One that is created from now on has seen the new boundaries.
    async fn relocate_all(&self, context: Context, position: i64) -> CommandResult<u64> {
        let select = "SELECT aggregate_id::uuid FROM events_of_type('place')
                      WHERE sequence = 1 AND aggregate_id > $1::text ORDER BY events_of_type.aggregate_id LIMIT $2";
        let mut moved = Committed { value: 0, position };
        let mut after = Uuid::nil();
        loop {
            let query = sqlx::query_scalar(select).bind(after).bind(PLACES_AT_ONCE);
            let ids: Vec<Uuid> = query.fetch_all(self.log.pool()).timed().await.map_err(CommandError::from)?;
            let Some(last) = ids.last() else { return Ok(moved) };
            after = *last;
            let each = ids
                .into_iter()
                .map(|id| self.engine.run(context.metadata.into(), move |work| relocate(work, id.into())));
            for Committed { value, position } in try_join_all(each).await? {
                moved = Committed { value: moved.value + u64::from(value), position: moved.position.max(position) };
            }
        }
    }
}
