//! One search index in memory. It holds each passage's terms, the fields that filters use, and the vectors (unless
//! Postgres searches the vectors). It holds no text.

use std::sync::Arc;

use foldhash::HashMap;
use plaza_clock::SiteTime;
use plaza_clock::hours::OpeningHours;
use plaza_domain::category::Category;
use plaza_domain::place::PlaceDetails;
use plaza_geo::{LatLon, distance_m};
use plaza_projections::passages::{Entry, Item, Passage};
use plaza_projections::places::lat_lon;
use plaza_search::fold;
use uuid::Uuid;

use super::fusion::Scores;
use super::terms::{self, Asked, Strength, Term};
use crate::embedding::{Vector, dot};

/// A longer question is searched by only this many of its terms, the rarest ones.
const MAX_QUERY_TERMS: usize = 256;
/// The parameters of BM25: how fast repeats of a term stop counting, and how much a passage's length lowers its score.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.5;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub subject: Option<Uuid>,
    /// Text that the district or the address must contain.
    pub area: Option<String>,
    /// In the currency's major units, such as yuan or pounds.
    pub max_price: Option<f64>,
    pub min_rating: Option<f64>,
    pub within: Option<(LatLon, f64)>,
    /// The codes of categories. A place must have each of them, as its category or as a keyword.
    pub kinds: Vec<&'static str>,
    pub never_closes: bool,
    pub open_at: Option<SiteTime>,
}

struct Slot {
    id: Uuid,
    passage: u32,
    terms: u32,
    is_document: bool,
    subject: Option<Uuid>,
    area: Box<str>,
    price: Option<f64>,
    rating: Option<f64>,
    point: Option<LatLon>,
    kinds: Box<[&'static str]>,
    hours: Option<Arc<OpeningHours>>,
}

#[derive(Default)]
pub(super) struct KeywordIndex {
    slots: Vec<Option<Slot>>,
    of_item: HashMap<Uuid, Vec<u32>>,
    /// For each term, the slots that contain it and how often. An emptied slot stays in these lists until the next
    /// sweep.
    postings: HashMap<Term, Vec<(u32, u16)>>,
    emptied: Vec<u32>,
    swept: Vec<u32>,
    total_terms: u64,
    vectors: HashMap<Uuid, Vec<(u32, Vector)>>,
}

impl Filter {
    fn admits(&self, slot: &Slot) -> bool {
        self.subject.is_none_or(|subject| slot.subject == Some(subject))
            && self.area.as_ref().is_none_or(|area| slot.area.contains(area))
            && self.max_price.is_none_or(|most| slot.price.is_some_and(|price| price <= most))
            && self.min_rating.is_none_or(|least| slot.rating >= Some(least))
            && self.within.is_none_or(|(from, radius_m)| slot.point.is_some_and(|to| distance_m(from, to) <= radius_m))
            && self.kinds.iter().all(|kind| slot.kinds.contains(kind))
            && (!self.never_closes || slot.hours.as_ref().is_some_and(|hours| hours.never_closes()))
            && self.open_at.is_none_or(|at| slot.hours.as_ref().and_then(|hours| hours.is_open(at)) == Some(true))
    }
}

/// A place whose category is a cuisine, or fast food, counts as a restaurant too.
fn kinds_of(place: &PlaceDetails) -> Box<[&'static str]> {
    let category = Category::find(&place.category);
    let serves_meals = category.is_some_and(|it| it.is_food || ["fast_food", "food_court"].contains(&it.code));
    let known = category.into_iter().chain(place.keywords.iter().filter_map(|keyword| Category::find(keyword)));
    known.map(|kind| kind.code).chain(serves_meals.then_some("restaurant")).collect()
}

impl KeywordIndex {
    /// Adds, replaces or removes an item. A changed item keeps its old vectors until new vectors arrive.
    pub fn put(&mut self, Entry { id, item, .. }: &Entry) {
        for number in self.of_item.remove(id).unwrap_or_default() {
            self.total_terms -= self.slots[number as usize].take().map_or(0, |slot| u64::from(slot.terms));
            self.emptied.push(number);
        }
        if self.emptied.len() > 100 + self.slots.len() / 4 {
            let is_filled = |(number, _): &(u32, u16)| self.slots[*number as usize].is_some();
            self.postings.values_mut().for_each(|postings| postings.retain(is_filled));
            self.postings.retain(|_, postings| !postings.is_empty());
            self.swept.append(&mut self.emptied);
        }
        let Some(item) = item else { return drop(self.vectors.remove(id)) };
        let numbers = (0..).zip(&item.passages).map(|(index, passage)| self.fill(*id, item, index, passage)).collect();
        self.of_item.insert(*id, numbers);
    }

    fn fill(&mut self, id: Uuid, item: &Item, passage: u32, Passage { text, .. }: &Passage) -> u32 {
        let terms = terms::of_passage(&format!("{}\n{text}", item.title));
        let place = item.place.as_ref();
        let number = self.swept.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        for same in terms.chunk_by(|left, right| left == right) {
            self.postings.entry(same[0]).or_default().push((number, same.len().min(u16::MAX.into()) as u16));
        }
        let area = place.into_iter().flat_map(|place| [place.known_district(), place.address.as_deref()]).flatten();
        self.total_terms += terms.len() as u64;
        self.slots[number as usize] = Some(Slot {
            id,
            passage,
            terms: terms.len() as u32,
            is_document: place.is_none() && item.subject.is_none(),
            subject: item.subject,
            area: String::from_iter(area.map(|text| fold(text) + "\n")).into(),
            price: place.and_then(|place| place.average_price?.decimal().parse().ok()),
            rating: item.rating,
            point: place.and_then(|place| place.point).map(lat_lon),
            kinds: place.map(kinds_of).unwrap_or_default(),
            hours: place.and_then(|place| OpeningHours::parse(place.opening_hours.as_deref()?)),
        });
        number
    }

    /// Stores one vector of an item. An item's parts arrive in order, and the first part replaces all of the item's old
    /// vectors.
    pub fn put_vector(&mut self, id: Uuid, part: i32, passage: u32, vector: Vector) {
        if self.of_item.contains_key(&id) {
            let vectors = self.vectors.entry(id).or_default();
            vectors.truncate(part as usize);
            vectors.push((passage, vector));
        }
    }

    /// Scores passages with BM25. A passage of average length that has each of the question's terms once scores 1.
    ///
    /// A word that no passage has counts as a fairly rare word. This lowers all keyword scores, so the vectors decide
    /// when the keywords cover little of the question.
    pub fn by_keywords(&self, asked: &[Asked], filter: &Filter) -> Scores {
        let count = (self.slots.len() - self.emptied.len() - self.swept.len()) as f32;
        let usual_terms = self.total_terms as f32 / count;
        let mut all = 0.0;
        let mut found = vec![(0.0, 0_u16); self.slots.len()];
        let mut known = Vec::from_iter(asked.iter().filter_map(|it| Some((self.postings.get(&it.term)?, it.strength))));
        known.sort_by_key(|(postings, _)| postings.len());
        for (postings, strength) in known.into_iter().take(MAX_QUERY_TERMS) {
            let having = (postings.len() as f32).min(count);
            let rarity = ((count - having + 0.5) / (having + 0.5)).ln_1p();
            all += rarity;
            for &(number, repeats) in postings {
                let Some(slot) = &self.slots[number as usize] else { continue };
                let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * slot.terms as f32 / usual_terms;
                let repeats = f32::from(repeats);
                let (score, reasons) = &mut found[number as usize];
                *score += rarity * repeats * (SATURATION + 1.0) / (repeats + SATURATION * length);
                // A partial match is enough for a document: the name of a rule must never be missed, and there are few
                // documents.
                let suffices = strength == Strength::Whole || (strength == Strength::Part && slot.is_document);
                *reasons += if suffices { 2 } else { 1 };
            }
        }
        let is_unknown = |it: &&Asked| it.strength == Strength::Whole && !self.postings.contains_key(&it.term);
        all += asked.iter().filter(is_unknown).count() as f32 * count.ln_1p() / 2.0;
        let found = self.slots.iter().zip(found).filter(|(_, (_, reasons))| *reasons >= 2);
        let admitted =
            found.filter_map(|(slot, (score, _))| Some((slot.as_ref().filter(|it| filter.admits(it))?, score)));
        admitted.map(|(slot, score)| ((slot.id, slot.passage), score / all)).collect()
    }

    /// Returns the cosine between the question's vector and each stored vector, without an approximate index.
    pub fn by_vector(&self, asked: &[f32], filter: &Filter) -> Scores {
        let admitted = self.vectors.iter().filter(|(id, _)| self.admits(**id, filter));
        let vectors = admitted.flat_map(|(id, vectors)| vectors.iter().map(move |vector| (*id, vector)));
        let comparable = vectors.filter(|(_, (_, vector))| vector.len() == asked.len());
        comparable.map(|(id, (passage, vector))| ((id, *passage), dot(asked, vector))).collect()
    }

    /// Scores passages for a search that has no words: by nearness if the filter has a radius, and else by rating.
    pub fn without_words(&self, filter: &Filter) -> Scores {
        let admitted = self.slots.iter().flatten().filter(|slot| filter.admits(slot));
        let score = |slot: &Slot| match filter.within.filter(|(_, radius_m)| radius_m.is_finite()).zip(slot.point) {
            Some(((from, _), to)) => 1.0 / (1.0 + distance_m(from, to)),
            None => slot.rating.unwrap_or(0.0),
        };
        admitted.map(|slot| ((slot.id, slot.passage), score(slot) as f32)).collect()
    }

    pub fn admits(&self, id: Uuid, filter: &Filter) -> bool {
        let slot = self.of_item.get(&id).and_then(|numbers| self.slots[*numbers.first()? as usize].as_ref());
        slot.is_some_and(|slot| filter.admits(slot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_is_used_again_has_none_of_its_old_terms() {
        let mut keywords = KeywordIndex::default();
        for round in 0..1000 {
            let passages = vec![Passage { text: format!("word{round}x"), gists: Vec::new() }];
            keywords.put(&Entry {
                id: Uuid::from_u128(round % 7),
                changed: 0,
                item: Some(Item { passages, ..Item::default() }),
            });
        }

        let is_found = |round: &u32| {
            !keywords.by_keywords(&terms::of_question(&format!("word{round}x")), &Filter::default()).is_empty()
        };
        assert!((0..1000).filter(is_found).eq(993..1000));
        assert!(keywords.slots.len() < 200);
    }
}
