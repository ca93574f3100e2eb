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
    Set { name: String, outline: Outline },
    Remove { name: String },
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

    pub fn count(&self) -> usize {
        self.by_name.len()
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
        Ok(Vec::from_iter(match command {
            DistrictsCommand::Set { name, .. } if self.outline(&name).is_none() && self.count() >= MAX_DISTRICTS => {
                return Err(too_many());
            }
            DistrictsCommand::Set { name, outline } => {
                (self.outline(&name) != Some(&outline)).then_some(DistrictsEvent::DistrictOutlined { name, outline })
            }
            DistrictsCommand::Remove { name } => self.outline(&name).map(|_| DistrictsEvent::DistrictRemoved { name }),
        }))
    }
}

pub fn too_many() -> Refusal {
    Refusal::Rule { code: "too_many_districts", detail: format!("a site may have {MAX_DISTRICTS} districts") }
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
            execute(&mut districts, DistrictsCommand::Set { name: number.to_string(), outline: Outline::new(&[], 10) })
        };

        (0..500).for_each(|number| drop(set(number).unwrap()));
        assert_eq!(set(500).unwrap_err(), too_many());
        set(7).unwrap();
    }
}
