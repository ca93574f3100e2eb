//! Merges the results of keyword search and vector search into one ranking.
//!
//! Scores are added, not ranks. With ranks, a passage that has every word of the question would count no more than the
//! best of many poor vector matches.

use foldhash::HashMap;
use uuid::Uuid;

/// An item's id, and the number of one of the item's passages.
pub type Hit = (Uuid, u32);
pub(super) type Scores = Vec<(Hit, f32)>;

/// How many results of keyword search, and how many of vector search, go into the merged ranking.
pub(super) const CANDIDATES: usize = 200;
/// The score of a perfect vector match, where a passage that has all of the question's words scores 1.
const VECTOR_WEIGHT: f32 = 0.4;
const COMMON: f32 = 0.02;
/// A match by keywords alone is dropped if it scores less than this share of the best keyword score.
const LEAST_SHARE: f32 = 0.3;

/// Returns the `count` highest scores, best first. Equal scores are ordered by id, so that every node gives the same
/// order.
pub(super) fn best(mut scores: Scores, count: usize) -> Scores {
    let order = |left: &(Hit, f32), right: &(Hit, f32)| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0));
    if scores.len() > count {
        scores.select_nth_unstable_by(count, order);
        scores.truncate(count);
    }
    scores.sort_unstable_by(order);
    scores
}

/// Merges the two rankings. A cosine up to `floor` counts as no similarity. The best keyword match is always among the
/// hits.
pub(super) fn fuse(keywords: Scores, cosines: Scores, floor: f32, limit: usize) -> Vec<Hit> {
    let keywords = best(keywords, CANDIDATES);
    let mut sums = HashMap::<Hit, f32>::default();
    // The better one passage matches the question's exact words, the less weight the vectors get.
    let weight = VECTOR_WEIGHT * (1.0 - 0.9 * keywords.first().map_or(0.0, |(_, score)| score.min(1.0)));
    // Equal cosines come from the same text, such as the name of a dish. The more places have that text, the more
    // likely it is what the user meant.
    for same in best(cosines, CANDIDATES).chunk_by(|left, right| left.1 == right.1).filter(|same| same[0].1 > floor) {
        let likeness = (same[0].1 + COMMON * (same.len() as f32).ln() - floor) / (1.0 - floor) * weight;
        for (hit, _) in same {
            sums.entry(*hit).and_modify(|other| *other = other.max(likeness)).or_insert(likeness);
        }
    }
    let least = keywords.first().map_or(0.0, |(_, score)| score * LEAST_SHARE);
    for (hit, score) in &keywords {
        if *score >= least || sums.contains_key(hit) {
            *sums.entry(*hit).or_default() += score;
        }
    }
    let mut hits = Vec::from_iter(best(sums.into_iter().collect(), limit).into_iter().map(|(hit, _)| hit));
    if let Some((exact, _)) = keywords.first().filter(|(exact, _)| !hits.contains(exact)) {
        hits.truncate(limit.saturating_sub(1));
        hits.push(*exact);
    }
    hits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_exact_match_outlasts_any_number_of_strong_vectors_and_a_weak_vector_is_no_hit() {
        let hit = |number| (Uuid::from_u128(number), 0);
        let alike = Vec::from_iter((1..50).map(|number| (hit(number), 0.99)));

        assert_eq!(fuse(vec![(hit(99), 0.01)], alike, 0.4, 3), [hit(1), hit(2), hit(99)]);
        assert_eq!(fuse(vec![(hit(99), 2.0)], vec![(hit(1), 0.9)], 0.4, 3), [hit(99), hit(1)]);
        assert_eq!(fuse(Vec::new(), vec![(hit(1), 0.39)], 0.4, 3), []);
    }
}
