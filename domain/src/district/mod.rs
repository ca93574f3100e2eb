//! The boundaries of the city's districts. The site has one such set.

mod address;
mod outline;

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use address::district_in;
pub use outline::Outline;

use crate::Refusal;
use crate::place::PlaceDetails;
use outline::Bounds;

pub const MAX_DISTRICTS: usize = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Districts {
    by_name: OrdMap<String, (Bounds, Outline)>,
}

#[derive(Clone, Debug)]
pub enum DistrictsCommand {
    /// Adds or replaces districts, each with its name.
    Set(Vec<(String, Outline)>),
    Remove {
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum DistrictsEvent {
    /// An admin imported a district's boundary, which replaces any earlier one of that name.
    DistrictOutlined { name: String, outline: Outline },
    /// An admin removed a district's boundary.
    DistrictRemoved { name: String },
}

domain_event!(DistrictsEvent);

impl Districts {
    pub const ID: Uuid = Uuid::max();

    pub fn outline(&self, name: &str) -> Option<&Outline> {
        self.by_name.get(name).map(|(_, outline)| outline)
    }

    /// Sets a place's `located_in` to the smallest district that contains its point, or else to a district that its
    /// address names.
    pub fn locate(&self, place: PlaceDetails) -> PlaceDetails {
        let by_point = place.point.and_then(|point| {
            let around =
                self.by_name.iter().filter(|(_, (bounds, outline))| bounds.contain(point) && outline.contains(point));
            around.min_by_key(|(_, (bounds, _))| bounds.area()).map(|(name, _)| name)
        });
        let by_address = || address::named_in(place.address.as_deref()?, self.by_name.keys());
        PlaceDetails { located_in: by_point.or_else(by_address).cloned(), ..place }
    }
}

impl Decide for Districts {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: DistrictsCommand) -> Result<Vec<DistrictsEvent>, Refusal> {
        match command {
            DistrictsCommand::Set(outlines) => {
                let new = outlines.iter().filter(|(name, _)| self.outline(name).is_none());
                if self.by_name.len() + new.count() > MAX_DISTRICTS {
                    let detail = format!("a site may have {MAX_DISTRICTS} districts");
                    return Err(Refusal::Rule { code: "too_many_districts", detail });
                }
                let changed = outlines.into_iter().filter(|(name, outline)| self.outline(name) != Some(outline));
                Ok(changed.map(|(name, outline)| DistrictsEvent::DistrictOutlined { name, outline }).collect())
            }
            DistrictsCommand::Remove { name } => {
                Ok(Vec::from_iter(self.outline(&name).map(|_| DistrictsEvent::DistrictRemoved { name })))
            }
        }
    }
}

impl Aggregate for Districts {
    const TYPE: &'static str = "districts";
    type Command = DistrictsCommand;
    type Event = DistrictsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: DistrictsEvent) {
        match event {
            DistrictsEvent::DistrictOutlined { name, outline } => {
                self.by_name.insert(name, (outline.bounds(), outline))
            }
            DistrictsEvent::DistrictRemoved { name } => self.by_name.remove(&name),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::execute;

    #[test]
    fn a_site_has_500_districts() {
        let mut districts = Districts::default();
        let mut set = |number: usize| {
            execute(&mut districts, DistrictsCommand::Set(vec![(number.to_string(), Outline::new(&[], 10))]))
        };

        (0..500).for_each(|number| drop(set(number).unwrap()));
        assert!(matches!(set(500), Err(Refusal::Rule { code: "too_many_districts", .. })));
        set(7).unwrap();
    }
}
