//! How far each consumer of the log has come.

use plaza_infra::{Result, faults, lease, reactor};
use serde::Serialize;

use crate::{ReadModels, Stores};

#[derive(Debug, Serialize)]
pub struct Status {
    pub head: i64,
    /// Without a worker, nothing below moves.
    pub has_worker: bool,
    pub projections: Vec<Consumer>,
    pub reactors: Vec<Consumer>,
}

#[derive(Debug, Serialize)]
pub struct Consumer {
    pub name: String,
    /// `None` for a read model that has no live generation, or whose store does not answer.
    pub position: Option<i64>,
    /// In events.
    pub lag: Option<i64>,
    /// The position of a rebuild that has begun and not yet taken over.
    pub rebuilt_to: Option<i64>,
    pub error: Option<String>,
}

impl Status {
    pub async fn read(stores: &Stores) -> Result<Self> {
        let mut generations = Vec::new();
        for model in ReadModels::new(stores).all() {
            generations.push((model.projection().spec().name, model.projection().generations().await));
        }
        let (reactors, faults) = (reactor::positions(&stores.pool).await?, faults::current(&stores.pool).await?);
        // Read last, so that nothing is ahead of it.
        let head = stores.log.head().await?.position;

        let consumer = |name: &str, position: Option<i64>| Consumer {
            name: name.to_owned(),
            position,
            lag: position.map(|position| head - position),
            rebuilt_to: None,
            error: faults.get(name).cloned(),
        };
        let projections = generations.into_iter().map(|(name, generations)| match generations {
            Ok(generations) => Consumer {
                rebuilt_to: generations.next.map(|next| next.checkpoint.position),
                ..consumer(name, generations.live.map(|live| live.checkpoint.position))
            },
            Err(error) => Consumer { error: Some(error.to_string()), ..consumer(name, None) },
        });
        Ok(Self {
            head,
            has_worker: lease::any_held(&stores.pool).await?,
            projections: projections.collect(),
            reactors: reactors.iter().map(|(name, position)| consumer(name, Some(*position))).collect(),
        })
    }
}
