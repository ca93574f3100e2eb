//! Making places, by hand or from a file.

use plaza_domain::PlaceId;
use plaza_domain::place::{Place, PlaceCommand, PlaceDetails};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{CommandResult, Context, Engine};

#[derive(Clone)]
pub struct Places {
    engine: Engine,
}

/// What importing one row did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Imported {
    Created,
    Updated,
    Unchanged,
}

impl Places {
    pub fn new(engine: Engine) -> Self {
        Self { engine }
    }

    pub async fn create(&self, context: Context, details: PlaceDetails) -> CommandResult<PlaceId> {
        let id = PlaceId(Uuid::now_v7());
        self.engine
            .run(context, move |work| {
                work.create::<Place>(
                    id,
                    PlaceCommand::Create { details: details.clone().cleaned()?, source_id: None },
                )?;
                Ok(id)
            })
            .await
    }

    /// Creates the place that has this id in its source, or brings it up to date.
    pub async fn import(
        &self,
        context: Context,
        source_id: String,
        details: PlaceDetails,
    ) -> CommandResult<(PlaceId, Imported)> {
        let new_id = PlaceId(Uuid::now_v7());
        self.engine
            .run(context, move |work| {
                let holder = work.holder(Place::source_claim(&source_id))?;
                let details = details.clone().cleaned()?;
                let Some(id) = holder.map(PlaceId) else {
                    work.create::<Place>(new_id, PlaceCommand::Create { details, source_id: Some(source_id.clone()) })?;
                    return Ok((new_id, Imported::Created));
                };
                let changed = work.execute::<Place>(id, PlaceCommand::Describe(details))?;
                Ok((id, if changed { Imported::Updated } else { Imported::Unchanged }))
            })
            .await
    }
}
