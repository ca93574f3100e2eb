//! The counts of a set of clicks on one link. Adding two tallies gives the tally of both sets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Visitors;

/// The number of names is limited because a client can send any number of invented referrers.
const MAX_NAMES: usize = 500;
const OTHER: &str = "other";

/// People's clicks, by name. Past 500 names, new ones count as `other`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Counts(pub BTreeMap<String, u64>);

impl Counts {
    pub fn add(&mut self, name: &str, count: u64) {
        let is_full = self.0.len() >= MAX_NAMES;
        match self.0.get_mut(name) {
            Some(sum) => *sum = sum.saturating_add(count),
            None if is_full && name != OTHER => self.add(OTHER, count),
            None => drop(self.0.insert(name.to_owned(), count)),
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// With sampling, the counts by name add up to less than `clicks`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    /// Of people.
    pub clicks: u64,
    pub bots: u64,
    pub visitors: Visitors,
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub referrers: Counts,
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub devices: Counts,
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub browsers: Counts,
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub systems: Counts,
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub regions: Counts,
}

impl Tally {
    pub fn details(&self) -> [&Counts; 5] {
        [&self.referrers, &self.devices, &self.browsers, &self.systems, &self.regions]
    }

    pub fn details_mut(&mut self) -> [&mut Counts; 5] {
        [&mut self.referrers, &mut self.devices, &mut self.browsers, &mut self.systems, &mut self.regions]
    }

    pub fn add(&mut self, other: &Self) {
        self.clicks = self.clicks.saturating_add(other.clicks);
        self.bots = self.bots.saturating_add(other.bots);
        self.visitors.add(&other.visitors);
        for (own, other) in self.details_mut().into_iter().zip(other.details()) {
            other.0.iter().for_each(|(name, count)| own.add(name, *count));
        }
    }

    /// Returns an upper bound of the tally's size as JSON, including its link's id. It assumes that no name needs
    /// escaping.
    pub fn bytes(&self) -> usize {
        let names = self.details().into_iter().flat_map(|counts| counts.0.keys());
        220 + self.visitors.bytes() + names.map(|name| name.len() + 16).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invented_names_fill_no_more_than_their_room_and_lose_no_click() {
        let mut counts = Counts::default();
        (0..2000).for_each(|number| counts.add(&format!("{}.example", number % 1000), 1));

        assert_eq!((counts.0.len(), counts.0["0.example"], counts.0[OTHER]), (501, 2, 1000));
    }
}
