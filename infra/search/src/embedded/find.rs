//! One search: a single pass over the matching documents counts them, counts their facets and keeps the best.

use plaza_geo::{LatLon, METRES_PER_DEGREE, distance_m};
use tantivy::Result;

use super::matching::{Bits, Matcher};
use super::segment::{NOWHERE, Segment};
use crate::document::last_order;
use crate::plan::{Clause, filters};
use crate::{Found, Probe, Probed, Query, Rank, Request, Sort};

/// A sort key. A hit with a lower key comes earlier.
type Key = (u64, u64, i64);

struct Candidate {
    key: Key,
    rank: Rank,
    name_key: Option<i64>,
    segment: usize,
    document: u32,
}

struct Best<'a> {
    request: &'a Request,
    after: Option<Key>,
    /// The best hits so far, sorted by key.
    kept: Vec<Candidate>,
}

fn key(sort: Sort, rank: Rank) -> Key {
    // The bit patterns of non-negative floats sort in the same order as the floats.
    let worse = u64::from(!rank.score);
    let distance = rank.distance_m.unwrap_or(f64::INFINITY).to_bits();
    match sort {
        Sort::Relevance => (worse, distance, rank.order),
        Sort::Distance => (distance, worse, rank.order),
        Sort::Rating => (0, 0, rank.order),
    }
}

pub(super) fn find(segments: &[Segment], query: &Query) -> Result<Found> {
    let request = &query.request;
    let mut best = Best { request, after: request.after.map(|after| key(request.sort, after)), kept: Vec::new() };
    let mut found = Found::default();
    for (index, segment) in segments.iter().enumerate() {
        let mut matcher = Matcher { segment, known: Default::default() };
        let documents = passing(segment, &matcher.bits(&query.must)?, request);
        if documents.is_empty() {
            continue;
        }
        let scores = query.scores.iter().map(|(score, clause)| Ok((*score, matcher.bits(clause)?)));
        let mut scores = scores.collect::<Result<Vec<_>>>()?;
        scores.retain(|(_, bits)| !bits.is_empty());
        documents.iter().for_each(|document| best.offer(segment, index, *document, &scores));
        found.total += documents.len() as u64;
        for (facet, found) in segment.kept.facets.iter().zip(&mut found.facets).filter(|_| !request.is_suggestion) {
            let Some(facet) = facet else { continue };
            let mut counts = vec![0; facet.values.len()];
            let mut values = [0; 512];
            if let [only] = &mut counts[..] {
                *only = documents.len() as u64;
            }
            for documents in documents.chunks(values.len()).take_while(|_| facet.values.len() > 1) {
                let values = &mut values[..documents.len()];
                facet.column.values.get_vals(documents, values);
                values.iter().for_each(|value| counts[*value as usize] += 1);
            }
            let counted = facet.values.iter().zip(counts).filter(|(value, count)| *count > 0 && !value.text.is_empty());
            found.extend(counted.map(|(value, count)| (value.clone(), count)));
        }
    }
    let hits = best.kept.iter().map(|hit| Ok((hit.rank, segments[hit.segment].document(hit.document)?)));
    Ok(Found { hits: hits.collect::<Result<_>>()?, ..found })
}

pub(super) fn probe(segments: &[Segment], probe: &Probe) -> Result<Vec<Probed>> {
    let filters = filters(&probe.request);
    let filtered = |clause: &Clause| match &filters {
        Clause::All(none) if none.is_empty() => clause.clone(),
        filters => Clause::All(vec![clause.clone(), filters.clone()]),
    };
    let clauses = Vec::from_iter(probe.clauses.iter().map(filtered));
    let mut matchers = Vec::from_iter(segments.iter().map(|segment| Matcher { segment, known: Default::default() }));
    let mut answers = Vec::new();
    for clause in &clauses {
        let mut count = 0;
        let mut first = Vec::new();
        for (index, matcher) in matchers.iter_mut().enumerate() {
            let segment = matcher.segment;
            let documents = passing(segment, &matcher.bits(clause)?, &probe.request);
            count += documents.len() as u64;
            for document in documents.into_iter().take_while(|_| probe.examples > 0) {
                let candidate = (segment.numbers[0].get_val(document), index, document);
                if first.get(probe.examples - 1).is_none_or(|last| candidate < *last) {
                    first.insert(first.partition_point(|other| *other < candidate), candidate);
                    first.truncate(probe.examples);
                }
            }
        }
        let examples = first.into_iter().map(|(_, index, document)| segments[index].document(document));
        answers.push(Probed { count, examples: examples.collect::<Result<_>>()? });
    }
    Ok(answers)
}

/// Returns the matching documents that are not deleted, and that pass the filters on time, rating and distance.
fn passing(segment: &Segment, bits: &Bits, request: &Request) -> Vec<u32> {
    let mut documents = Vec::with_capacity(bits.iter().map(|word| word.count_ones() as usize).sum());
    for (mut word, first) in bits.iter().copied().zip((0..).step_by(64)) {
        while word != 0 {
            documents.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    if let Some(alive) = segment.reader.alive_bitset() {
        documents.retain(|document| alive.is_alive(*document));
    }
    if segment.numbers[4].max_value() > 0 {
        let ended = 1..=request.now.utc.timestamp_millis();
        documents.retain(|document| !ended.contains(&segment.numbers[4].get_val(*document)));
    }
    if request.is_open {
        segment.keep_open(&mut documents, request.now);
    }
    if let Some(last) = request.min_rating.map(last_order) {
        documents.retain(|document| segment.numbers[0].get_val(*document) <= last);
    }
    if let Some((from, radius_m)) = request.near.zip(request.radius_m) {
        documents
            .retain(|document| distance_within(segment, *document, from, radius_m).is_some_and(|it| it <= radius_m));
    }
    documents
}

/// Returns the distance to a document, or `None` if it has no point. If the latitude alone puts the document beyond
/// `within_m`, the result is only a lower bound, which is also beyond `within_m`.
fn distance_within(segment: &Segment, document: u32, from: LatLon, within_m: f64) -> Option<f64> {
    let lat = Some(segment.numbers[2].get_val(document)).filter(|lat| *lat != NOWHERE)? as f64 / 1e7;
    match (lat - from.lat).abs() * METRES_PER_DEGREE {
        north_m if north_m > within_m + 1.0 => Some(north_m),
        _ => Some(distance_m(from, LatLon { lat, lon: segment.numbers[3].get_val(document) as f64 / 1e7 })),
    }
}

impl Best<'_> {
    fn offer(&mut self, segment: &Segment, index: usize, document: u32, scores: &[(u16, Bits)]) {
        let Request { sort, near, limit, is_suggestion, .. } = *self.request;
        let word = document as usize / 64;
        let bit = document % 64;
        let score = scores.iter().map(|(score, bits)| score * (bits[word] >> bit & 1) as u16).sum();
        let worst = self.kept.get(limit);
        if sort == Sort::Relevance && worst.is_some_and(|worst| score < worst.rank.score) {
            return;
        }
        let within_m =
            worst.filter(|_| sort == Sort::Distance).and_then(|worst| worst.rank.distance_m).unwrap_or(f64::INFINITY);
        let distance_m =
            near.filter(|_| sort != Sort::Rating).and_then(|from| distance_within(segment, document, from, within_m));
        let rank = Rank { score, distance_m, order: segment.numbers[0].get_val(document) };
        let key = key(sort, rank);
        if Some(key) <= self.after || worst.is_some_and(|worst| key >= worst.key) {
            return;
        }
        let name_key = is_suggestion.then(|| segment.numbers[1].get_val(document));
        match self.kept.iter().position(|kept| is_suggestion && kept.name_key == name_key) {
            Some(same) if self.kept[same].key < key => return,
            Some(same) => _ = self.kept.remove(same),
            None => {}
        }
        let at = self.kept.partition_point(|kept| kept.key < key);
        self.kept.insert(at, Candidate { key, rank, name_key, segment: index, document });
        self.kept.truncate(limit + 1);
    }
}
